"""Empties the caches whose results may have come of code or values that have changed."""

from __future__ import annotations

import types

from repld.current import functions
from repld.current.heap import Heap
from repld.current.uses import Uses


def clear_those_using(changed: set[str], heap: Heap) -> None:
    if not changed:
        return
    uses = Uses(changed, heap)
    wrappers = heap.of_kinds(lambda kind: kind.__name__ == "_lru_cache_wrapper")
    # Those of cachetools are functions.
    every = heap.instances_of({types.FunctionType})
    wrappers += [each for each in every if hasattr(each, "cache_clear")]
    for wrapper in wrappers:
        if uses.reaches_a_change(functions.layers_of(wrapper)[-1]):
            wrapper.cache_clear()
    for cached in heap.of_kinds(_is_cached_property):
        parts = getattr(cached, "__dict__", {})
        getters = [*parts.values(), getattr(cached, "fget", None)]
        if getter := next(filter(uses.reaches_a_change, getters), None):
            _clear_property(
                cached, parts.get("attrname") or parts.get("name") or getter.__name__, heap
            )


def _is_cached_property(kind: type) -> bool:
    """Many libraries and projects have one of their own, which stores in the object."""
    getter = next((vars(base)["__get__"] for base in kind.__mro__ if "__get__" in vars(base)), None)
    names = getter.__code__.co_names if type(getter) is types.FunctionType else ()
    stores = "__dict__" in names or "setattr" in names
    # One that takes assignments may hold the user's own value.
    return kind.__name__ == "cached_property" or (stores and not hasattr(kind, "__set__"))


def _clear_property(cached: object, name: str, heap: Heap) -> None:
    def has_it(kind: type) -> bool:
        found = (vars(base)[name] for base in kind.__mro__ if name in vars(base))
        return next(found, None) is cached

    for instance in heap.of_kinds(has_it):
        vars(instance).pop(name, None)
