"""Keeps track of what old code has left in caches that are written by hand.

These are named and not emptied, since one may as well hold a connection or the user's data.
"""

from __future__ import annotations

import dis
import gc
import inspect
import os
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from repld.core import sources
from repld.current import functions, memos, modules, scopes, uses
from repld.current.heap import Heap
from repld.current.memos import Memo
from repld.current.modules import MISSING, Module

_STORES = {dis.opmap[f"STORE_{kind}"] for kind in ("ATTR", "DEREF", "GLOBAL", "SUBSCR")}
_SIZED = (dict, list, set, tuple)


class _Results:
    """Some entries of one cache. `root` is the function, object or class that leads to it."""

    def __init__(self, root: Any, memo: Memo, texts: dict[Module, bytes]) -> None:
        self.root = _reference(root)
        self._memo = memo
        # The modules that have been edited since, as they were.
        self._texts = texts
        self.entries = {key: _reference(value) for key, value in _entries(root, memo).items()}

    def are_old(self) -> bool:
        return any(module.text != text for module, text in self._texts.items())

    def are_held(self) -> bool:
        return next(self.held(), MISSING) is not MISSING

    def held(self) -> Iterator[object]:
        """The keys of those that are still there."""
        root = self.root()
        now = {} if root is None else _entries(root, self._memo)
        return (key for key, value in self.entries.items() if now.get(key, MISSING) is value())


# By what the user would call the cache.
_kept: dict[str, list[_Results]] = defaultdict(list)


def note_edits(changed: set[str], texts: dict[Module, bytes], heap: Heap) -> None:
    """`texts` has each module that has been reloaded, as it was."""
    for function, memo in _outdated_memos(uses.Uses(changed, heap), texts):
        label, roots = _roots_of(function, memo, heap)
        known = {(id(each.root()), key) for each in _kept[label] for key in each.held()}
        for root in roots:
            results = _Results(root, memo, texts)
            results.entries = {
                key: value for key, value in results.entries.items() if (id(root), key) not in known
            }
            if results.entries:
                _kept[label].append(results)
    for kept in _kept.values():
        kept[:] = filter(_Results.are_old, kept)


def caches_with_any(after_edit: bool) -> list[str]:
    if after_edit and any(_kept.values()):
        gc.collect()
    for label, kept in list(_kept.items()):
        while kept and not kept[-1].are_held():
            kept.pop()
        if not kept:
            del _kept[label]
    return sorted(_kept)


def _outdated_memos(
    changes: uses.Uses, texts: dict[Module, bytes]
) -> Iterator[tuple[types.FunctionType, Memo]]:
    callees = set(changes.called_by_the_affected())
    for function in filter(_may_store, {*changes.affected(), *callees}):
        code = function.__code__
        module = modules.by_namespace.get(id(function.__globals__))
        text = module.text if module else sources.texts.get(code.co_filename, "")
        earlier = memos.memos_in(texts.get(module, text) if module else text, code.co_name)
        shapes = {memo.shape for each in earlier.values() for memo in each}
        parameters = {(name,) for name in code.co_varnames[: code.co_argcount]}
        for memo in memos.memos_in(text, code.co_name).get(code.co_firstlineno, ()):
            is_handed_work = function in callees and bool(memo.callees & parameters)
            is_edited = memo.shape not in shapes
            if is_edited or is_handed_work or changes.leads_to_a_change(memo.names, function):
                yield function, memo


def _may_store(function: types.FunctionType) -> bool:
    """Spares most modules from being parsed."""
    code = function.__code__
    calls_to_store = "setattr" in code.co_names or "setdefault" in code.co_names
    return calls_to_store or not _STORES.isdisjoint(code.co_code[::2])


def _roots_of(function: types.FunctionType, memo: Memo, heap: Heap) -> tuple[str, list[Any]]:
    code = function.__code__
    start, *rest = memo.place
    owner = function.__qualname__.rpartition(".")[0].removesuffix(".<locals>")
    if not (owner and code.co_varnames[: code.co_argcount][:1] == (start,)):
        path = ".".join(memo.place)
        if start in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            outlasts_a_call = memo.is_table or rest or start in code.co_freevars
            return f"`{path}` of {function.__qualname__}", [function] if outlasts_a_call else []
        home = modules.by_namespace.get(id(function.__globals__))
        return f"`{home.name}.{path}`" if home else f"`{path}`", [function]

    def inherits(kind: type) -> bool:
        names = ((vars(base).get("__module__"), base.__qualname__) for base in kind.__mro__)
        return (function.__module__, owner) in names

    if start == "cls":
        roots = list(filter(inherits, heap.of_kinds(lambda kind: issubclass(kind, type))))
    else:
        # An object's flag, such as `closed`, is its state.
        roots = [] if memo.is_flag else heap.of_kinds(inherits)
    return f"`{'.'.join([owner, *rest])}`", roots


def _entries(root: Any, memo: Memo) -> dict[object, object]:
    """Runs none of the user's code. A single value has the key `None`."""
    start, *rest = memo.place
    value: Any = _variable(root, start) if isinstance(root, types.FunctionType) else root
    for name in rest:
        holder, value = value, _attribute(value, name)
    if value is os.environ or value is sys.modules:
        return {}
    if not memo.is_table:
        is_empty = value is None or value is False or (type(value) in _SIZED and not value)
        return {} if is_empty or type(value) is object else {None: value}
    if rest[-1:] == ["__dict__"] and type(value) is dict:
        constructor = getattr(_attribute(holder, "__init__"), "__code__", None)
        own = getattr(constructor, "co_names", ())
        return {key: each for key, each in value.items() if key not in own}
    if not issubclass(type(value), dict):
        # The tables of `weakref`, `collections` and cachetools keep a dictionary inside.
        inner: Any = getattr(_attribute(value, "__dict__"), "values", tuple)()
        value = next((each for each in inner if type(each) is dict), {})
    return dict.copy(value)


def _variable(function: types.FunctionType, name: str) -> object:
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(parameters), reversed(function.__defaults__ or ())))
    own = {**defaults, **(function.__kwdefaults__ or {}), **functions.enclosed_by(function)}
    is_own = name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    return (own if is_own else function.__globals__).get(name, MISSING)


def _attribute(holder: Any, name: str) -> Any:
    if name.startswith("__") and not name.endswith("__"):
        bases = (holder if scopes.is_class(holder) else type(holder)).__mro__
        found = (_attribute(holder, f"_{base.__name__.lstrip('_')}{name}") for base in bases)
        return next((each for each in found if each is not MISSING), MISSING)
    value = inspect.getattr_static(holder, name, MISSING)
    if not isinstance(value, (types.MemberDescriptorType, types.GetSetDescriptorType)):
        return value
    try:
        return value.__get__(holder)
    except (AttributeError, TypeError):
        return MISSING


def _reference(value: object) -> Callable[[], Any]:
    """Weak if it can be, so that to be noted keeps nothing alive."""
    return weakref.ref(value) if type(value).__weakrefoffset__ else lambda: value
