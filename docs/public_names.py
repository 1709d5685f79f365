"""The classes and functions that the package exports, by their paths below `pa`."""

import inspect

import pointasnl_tf as pa


def _members(module, prefix):
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from _members(member, f"{prefix}{name}.")
        elif inspect.isclass(member) or inspect.isfunction(member):
            yield prefix + name, member


PUBLIC_NAMES = dict([*_members(pa, ""), *_members(pa.data_prep, "data_prep.")])
