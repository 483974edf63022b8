"""Finds what a cache that is written by hand holds, without running any of the user's code."""

from __future__ import annotations

import _thread
import inspect
import os
import sys
import types
from typing import Any

from repld.current import functions, modules, scopes
from repld.current.modules import MISSING
from repld.current.outline import Chain

_SIZED = (list, set, tuple)
_LOCAL: Any = _thread._local


def value_at(root: Any, chain: Chain) -> Any:
    """`root` is the function whose name starts the chain, or the object that this name means."""
    value = _variable(root, chain[0]) if type(root) is types.FunctionType else root
    for name in chain[1:]:
        value = _attribute(value, name)
    return value


def entries_at(root: Any, place: Chain) -> list[tuple[object, object]]:
    """Its keys and values. A single value has the key `None`."""
    value = value_at(root, place)
    if place[-1] == "__dict__" and type(value) is dict:
        constructor = value_at(root, (*place[:-1], "__init__"))
        own = constructor.__code__ if type(constructor) is types.FunctionType else None
        return [each for each in list(value.items()) if not (own and each[0] in own.co_names)]
    # Those two belong to the process.
    if value is os.environ or value is sys.modules or value is None or value is False:
        return []
    if issubclass(type(value), dict):
        return list(dict.items(value))
    if _is_a_table(type(value)):
        fields = _attribute(value, "__dict__")
        inner = fields.values() if type(fields) is dict else ()
        return list(dict.items(next((each for each in inner if issubclass(type(each), dict)), {})))
    is_empty = type(value) is object or (type(value) in _SIZED and not value)
    return [] if is_empty or _is_a_client(type(value)) else [(None, value)]


def is_local(function: types.FunctionType, name: str) -> bool:
    code = function.__code__
    return name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)


def _is_a_table(kind: type) -> bool:
    """Those of `weakref`, `collections`, cachetools and projects keep a dictionary inside."""
    is_projects = modules.of(sys.modules.get(kind.__module__)) or kind.__module__ == "__main__"
    is_mapping = hasattr(kind, "__setitem__") and hasattr(kind, "popitem")
    return kind.__dictoffset__ != 0 and (is_mapping or bool(is_projects and _is_a_client(kind)))


def _is_a_client(kind: type) -> bool:
    """What Redis and the like hold is the same for a new process."""
    return hasattr(kind, "get") and (hasattr(kind, "set") or hasattr(kind, "put"))


def _variable(function: types.FunctionType, name: str) -> object:
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(parameters), reversed(function.__defaults__ or ())))
    own = {**defaults, **(function.__kwdefaults__ or {}), **functions.enclosed_by(function)}
    return (own if is_local(function, name) else function.__globals__).get(name, MISSING)


def _attribute(holder: Any, name: str) -> Any:
    if name.startswith("__") and not name.endswith("__"):
        bases = (holder if scopes.is_class(holder) else type(holder)).__mro__
        found = (_attribute(holder, f"_{base.__name__.lstrip('_')}{name}") for base in bases)
        return next((each for each in found if each is not MISSING), MISSING)
    if issubclass(type(holder), _LOCAL):
        return _LOCAL.__getattribute__(holder, "__dict__").get(name, MISSING)
    value = inspect.getattr_static(holder, name, MISSING)
    if type(value) not in (types.MemberDescriptorType, types.GetSetDescriptorType):
        return value
    try:
        return value.__get__(holder)
    except (AttributeError, TypeError):
        return MISSING
