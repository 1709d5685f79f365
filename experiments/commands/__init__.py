"""The commands. Each is a module with `define(flags)` and `run(flags)`, and its docstring is its help."""

from types import ModuleType

from pointasnl_tf.experiments.commands import demo, evaluate, explain, export, predict, prepare, six_fold, train

COMMANDS: dict[str, ModuleType] = {
    "demo": demo,
    "prepare": prepare,
    "train": train,
    "evaluate": evaluate,
    "predict": predict,
    "export": export,
    "explain": explain,
    "six_fold": six_fold,
}
