"""Finds the user's functions whose results may depend on what has changed."""

from __future__ import annotations

import functools
import gc
import types
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from repld.core import cells, sources
from repld.current import functions, modules, scopes
from repld.current.heap import Heap


class Uses:
    """Follows calls by name alone, so it errs towards a use."""

    def __init__(self, changed: set[str], heap: Heap) -> None:
        self._changed = changed
        self._heap = heap

    @functools.cached_property
    def _users(self) -> list[types.FunctionType]:
        return list(filter(_is_users, self._heap.instances_of({types.FunctionType})))

    @functools.cached_property
    def _spread(self) -> tuple[set[str], set[types.FunctionType]]:
        """The names that lead to a change, and the functions that mention one of those."""
        mentioning = defaultdict(list)
        for function in self._users:
            for name in _mentioned_by(function):
                mentioning[name].append(function)
        names, reached = list(self._changed), set()
        for name in names:
            for function in mentioning.pop(name, ()):
                reached.add(function)
                names.append(called_as(function.__qualname__))
        return set(names), reached

    def reaches_a_change(self, function: Any) -> bool:
        if not (isinstance(function, types.FunctionType) and _is_users(function)):
            return False
        return function.__code__.co_name in self._changed or function in self._spread[1]

    def leads_to_a_change(self, names: set[str], function: types.FunctionType) -> bool:
        """Of names in that function's text."""
        return not self._spread[0].isdisjoint(_with_aliases(names, function))

    def affected(self) -> list[types.FunctionType]:
        return list(filter(self.reaches_a_change, self._users))

    def called_by_the_affected(self) -> list[types.FunctionType]:
        """Each may have been handed a function that has changed."""
        names = {name for function in self._spread[1] for name in function.__code__.co_names}
        return [function for function in self._users if function.__name__ in names]


def called_as(qualified_name: str) -> str:
    """Whoever names a class may run its special methods."""
    *owners, name = qualified_name.split(".")
    return owners[-1] if owners and name.startswith("__") and name.endswith("__") else name


def _is_users(function: types.FunctionType) -> bool:
    return (
        id(function.__globals__) in modules.by_namespace or function.__globals__ is cells.namespace
    )


def _mentioned_by(function: types.FunctionType) -> set[str]:
    codes = sources.with_inner_code([function.__code__])
    names = {name for code in codes for name in code.co_names}
    return _with_aliases(names, function) | _own_names(functions.enclosed_by(function).values())


def _with_aliases(names: set[str], function: types.FunctionType) -> set[str]:
    """A function may have been imported under another name, or be in a closure or a table."""
    enclosed = functions.enclosed_by(function)
    values: list[Any] = [enclosed.get(name, function.__globals__.get(name)) for name in names]
    tables = [each for each in values if type(each) in (dict, list, tuple) and len(each) < 1000]
    return names | _own_names(values + gc.get_referents(*tables))


def _own_names(values: Iterable[Any]) -> set[str]:
    names = set()
    for value in values:
        if type(value) is types.FunctionType:
            names.add(value.__name__)
        elif scopes.is_class(value):
            names.update(base.__name__ for base in value.__mro__)
    return names
