"""Pictures of what a model does, and the experiments behind them."""
