"""Empties the caches whose results may have come of code or values that have changed."""

from __future__ import annotations

import gc
import types
from collections import defaultdict
from typing import Any

from repld.core import cells, sources
from repld.current import functions, modules, scopes
from repld.current.heap import Heap


def clear_those_using(changed: set[str], heap: Heap) -> None:
    if not changed:
        return
    uses = _Uses(changed, heap)
    for wrapper in heap.of_kinds(lambda kind: kind.__name__ == "_lru_cache_wrapper"):
        if uses.reaches_a_change(functions.layers_of(wrapper)[-1]):
            wrapper.cache_clear()
    for cached in heap.of_kinds(lambda kind: kind.__name__ == "cached_property"):
        parts = getattr(cached, "__dict__", {})
        name = parts.get("attrname") or parts.get("name")
        if name and uses.reaches_a_change(parts.get("func")):
            _clear_property(cached, name, heap)


def _clear_property(cached: object, name: str, heap: Heap) -> None:
    def has_it(kind: type) -> bool:
        found = (vars(base)[name] for base in kind.__mro__ if name in vars(base))
        return next(found, None) is cached

    for instance in heap.of_kinds(has_it):
        vars(instance).pop(name, None)


class _Uses:
    """Follows calls by name alone, so it errs towards emptying a cache."""

    def __init__(self, changed: set[str], heap: Heap) -> None:
        self._changed = changed
        self._heap = heap
        self._by_name: dict[str, list[types.FunctionType]] = defaultdict(list)

    def _named(self, name: str) -> list[types.FunctionType]:
        if not self._by_name:
            for function in filter(_is_users, self._heap.instances_of({types.FunctionType})):
                own_name = function.__code__.co_name
                self._by_name[own_name].append(function)
                # Whoever names a class may run these.
                if own_name.startswith("__") and "." in function.__qualname__:
                    self._by_name[function.__qualname__.split(".")[-2]].append(function)
        return self._by_name.get(name, [])

    def reaches_a_change(self, start: Any) -> bool:
        if not isinstance(start, types.FunctionType):
            return False
        if not _is_users(start):
            return False
        seen: set[str] = set()
        reached = [start]
        for function in reached:
            names = _mentioned_by(function) - seen
            if function.__code__.co_name in self._changed or names & self._changed:
                return True
            seen |= names
            reached += [other for name in names for other in self._named(name)]
        return False


def _is_users(function: types.FunctionType) -> bool:
    return (
        id(function.__globals__) in modules.by_namespace or function.__globals__ is cells.namespace
    )


def _mentioned_by(function: types.FunctionType) -> set[str]:
    codes = sources.with_inner_code([function.__code__])
    names = {name for code in codes for name in code.co_names}
    values: list[Any] = [function.__globals__.get(name) for name in names]
    tables = [each for each in values if type(each) in (dict, list, tuple) and len(each) < 1000]
    values += gc.get_referents(*tables)
    # It may have been imported under another name, or be in a table.
    renamed = [each for each in values if type(each) is types.FunctionType or scopes.is_class(each)]
    return names | {each.__name__ for each in renamed}
