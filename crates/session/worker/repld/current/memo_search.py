"""Finds the live caches, written by hand, whose work an edit has changed."""

from __future__ import annotations

import dis
import types
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from repld.core import sources
from repld.current import lookups, memos, modules, uses
from repld.current.heap import Heap
from repld.current.memos import Memo
from repld.current.modules import Module
from repld.current.outline import Chain

_NAMED_STORES = {dis.opmap["STORE_ATTR"], dis.opmap["STORE_GLOBAL"]}
_STORES = _NAMED_STORES | {dis.opmap["STORE_DEREF"], dis.opmap["STORE_SUBSCR"]}
_STORING_CALLS = {"setattr", *memos.FILLERS}


class Search:
    """`texts` has each module that has been edited, as it was."""

    def __init__(self, changed: set[str], texts: dict[Module, bytes], heap: Heap) -> None:
        self._uses = uses.Uses(changed, heap)
        self._texts = texts
        self._heap = heap
        self._affected = set(self._uses.affected())
        self._callees = set(self._uses.called_by_the_affected())
        # For each variable or attribute, the affected functions that set it.
        self._setters: dict[str, set[str]] = defaultdict(set)
        for function in filter(_may_store, self._affected):
            for name in _names_set_by(function.__code__):
                self._setters[name].add(function.__name__)

    def outdated(self) -> Iterator[tuple[str, types.FunctionType, Chain, list[Any]]]:
        """What a user would call each, its function, its place, and what that starts from."""
        candidates = filter(self._may_have_memos, self._uses.users)
        for function in sorted(candidates, key=lambda each: each.__code__.co_filename):
            for memo, is_edited in self._memos_of(function):
                label, roots = self._roots_of(function, memo)
                if roots and not (is_edited or self._work_has_changed(function, memo)):
                    roots = [root for root in roots if self._is_given_a_change(root, memo)]
                if roots:
                    yield label, function, memo.place, roots

    def _may_have_memos(self, function: types.FunctionType) -> bool:
        """Spares most modules from being parsed."""
        if function in self._affected:
            calls_a_setter = not self._setters.keys().isdisjoint(function.__code__.co_names)
            return calls_a_setter or _may_store(function)
        return _may_store(function) and (
            function in self._callees or self._uses.serves_a_change(function)
        )

    def _memos_of(self, function: types.FunctionType) -> Iterator[tuple[Memo, bool]]:
        """Each with whether its own text has been edited."""
        code = function.__code__
        module = modules.by_namespace.get(id(function.__globals__))
        text = module.text if module else sources.texts.get(code.co_filename, "")
        earlier = (
            memos.memos_in(self._texts[module], code.co_name) if module in self._texts else None
        )
        shapes = [memo.shape() for each in (earlier or {}).values() for memo in each]
        for memo in memos.memos_in(text, code.co_name).get(code.co_firstlineno, ()):
            setters = self._setters.get(memo.place[-1])
            if memo.fills_it or (setters and setters & memo.names):
                yield memo, earlier is not None and memo.shape() not in shapes

    def _work_has_changed(self, function: types.FunctionType, memo: Memo) -> bool:
        code = function.__code__
        parameters = {(name,) for name in code.co_varnames[: code.co_argcount]} - {("cls",)}
        is_handed_work = function in self._callees and bool(memo.callees & parameters)
        return is_handed_work or self._uses.leads_to_a_change(memo.names, function)

    def _is_given_a_change(self, root: Any, memo: Memo) -> bool:
        """As in `self.function(key)`, or by the class whose constructor made what it holds."""
        own = [chain for chain in memo.callees if chain[:1] == memo.place[:1]]
        callees = [lookups.value_at(root, chain) for chain in own]
        makes_objects = any(len(chain) <= 1 for chain in memo.callees)
        held = lookups.entries_at(root, memo.place) if makes_objects else []
        return self._uses.is_handed_a_change([*callees, *{type(value) for _, value in held}])

    def _roots_of(self, function: types.FunctionType, memo: Memo) -> tuple[str, list[Any]]:
        code = function.__code__
        start, *rest = memo.place
        owners = self._uses.owners_of(function)
        if owners and code.co_varnames[: code.co_argcount][:1] == (start,):
            base = min(owners, key=lambda kind: len(kind.__mro__))
            # An object's flag, such as `closed`, is its state.
            instances = [] if memo.only_sets_flags else self._heap.instances_of(set(owners))
            takes_classes = start == "cls" and not issubclass(base, type)
            return f"`{'.'.join([base.__name__, *rest])}`", owners if takes_classes else instances
        path = ".".join(memo.place)
        if lookups.is_local(function, start):
            value = lookups.value_at(function, memo.place)
            outlasts_a_call = value is not modules.MISSING and (
                rest or start in code.co_freevars or issubclass(type(value), dict)
            )
            return f"`{path}` of {function.__qualname__}", [function] if outlasts_a_call else []
        home = modules.by_namespace.get(id(function.__globals__))
        return f"`{home.name}.{path}`" if home else f"`{path}`", [function]


def _may_store(function: types.FunctionType) -> bool:
    code = function.__code__
    return not (_STORES.isdisjoint(code.co_code[::2]) and _STORING_CALLS.isdisjoint(code.co_names))


def _names_set_by(code: types.CodeType) -> set[str]:
    """Quicker than `dis`, which matters for thousands of functions."""
    names = set()
    high = 0
    for operation, low in zip(code.co_code[::2], code.co_code[1::2]):
        if operation in _NAMED_STORES:
            names.add(code.co_names[high | low])
        high = (high | low) << 8 if operation == dis.EXTENDED_ARG else 0
    return names
