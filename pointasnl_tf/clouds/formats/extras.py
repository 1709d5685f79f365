"""The libraries that only some formats need."""

import importlib
from types import ModuleType

from pointasnl_tf.errors import InputError


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f'reading it needs {error.name}: pip install "pointasnl-tf[formats]"') from error
