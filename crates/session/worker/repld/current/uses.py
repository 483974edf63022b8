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
    def users(self) -> list[types.FunctionType]:
        return list(filter(is_users, self._heap.instances_of({types.FunctionType})))

    @functools.cached_property
    def _spread(self) -> tuple[set[str], set[types.FunctionType]]:
        """The names that lead to a change, and the functions that mention one of those."""
        mentioning = defaultdict(list)
        for function in self.users:
            for name in _mentioned_by(function):
                mentioning[name].append(function)
        names, reached = list(self._changed), set()
        for name in names:
            for function in mentioning.pop(name, ()):
                reached.add(function)
                names.append(called_as(function.__qualname__))
        return set(names), reached

    def reaches_a_change(self, function: Any) -> bool:
        if not is_users(function):
            return False
        return function.__code__.co_name in self._changed or function in self._spread[1]

    def is_handed_a_change(self, values: Iterable[Any]) -> bool:
        """Whether any of these functions or classes leads to one."""
        return not self._spread[0].isdisjoint(_own_names(values))

    def leads_to_a_change(self, names: set[str], function: types.FunctionType) -> bool:
        """Of names in that function's text."""
        return not self._spread[0].isdisjoint(_with_aliases(names, function))

    def serves_a_change(self, method: types.FunctionType) -> bool:
        """Whether it may be called on, or to make, something that leads to one."""
        name = method.__code__.co_name
        is_special = name in ("__call__", "__get__", "__new__")
        return is_special or self.is_handed_a_change(self.owners_of(method))

    def owners_of(self, function: Any) -> list[type]:
        """The classes that have it as a method or a property, their own or inherited."""
        return self._owners.get(id(function), [])

    @functools.cached_property
    def _owners(self) -> dict[int, list[type]]:
        homes = {"__main__", *(module.name for module in modules.loaded.values())}
        kinds = [
            kind for kind in self._heap.classes() if str(vars(kind).get("__module__")) in homes
        ]
        heirs: dict[int, list[type]] = {id(kind): [] for kind in kinds}
        for kind in kinds:
            for base in kind.__mro__:
                heirs.get(id(base), []).append(kind)
        owners: dict[int, list[type]] = defaultdict(list)
        for kind in kinds:
            for member in list(vars(kind).values()):
                for layer in functions.layers_of(member):
                    owners[id(layer)] += heirs[id(kind)]
        return owners

    def affected(self) -> list[types.FunctionType]:
        return list(filter(self.reaches_a_change, self.users))

    def called_by_the_affected(self) -> list[types.FunctionType]:
        """Each may have been handed a function that has changed."""
        names = {name for function in self._spread[1] for name in function.__code__.co_names}
        return [function for function in self.users if function.__name__ in names]


def called_as(qualified_name: str) -> str:
    """Whoever names a class may run its special methods."""
    *owners, name = qualified_name.split(".")
    return owners[-1] if owners and name.startswith("__") and name.endswith("__") else name


def is_users(function: Any) -> bool:
    namespace = function.__globals__ if type(function) is types.FunctionType else None
    return id(namespace) in modules.by_namespace or namespace is cells.namespace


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
        if type(value) is types.FunctionType or type(value) is types.MethodType:
            names.add(getattr(value, "__name__", ""))
        elif scopes.is_class(value):
            names.update(base.__name__ for base in value.__mro__)
    return names
