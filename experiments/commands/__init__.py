"""The commands. Each is a module with `define(flags)` and `run(flags)`, and its docstring is its help."""

from types import ModuleType

from pointasnl_tf.experiments.commands import evaluate, export, predict, prepare, train

COMMANDS: dict[str, ModuleType] = {
    "prepare": prepare,
    "train": train,
    "evaluate": evaluate,
    "predict": predict,
    "export": export,
}
