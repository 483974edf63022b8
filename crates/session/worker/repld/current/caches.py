"""Empties the caches whose results may have come of code or values that have changed."""

from __future__ import annotations

import gc
import types
from typing import Any

from repld.current import functions, scopes
from repld.current.heap import Heap
from repld.current.modules import MISSING
from repld.current.uses import Uses, is_users


def clear_those_using(changed: set[str], heap: Heap) -> bool:
    """Returns whether there were any."""
    if not changed:
        return False
    uses = Uses(changed, heap)
    wrappers = heap.of_kinds(lambda kind: scopes.attribute_of(kind, "cache_clear") is not MISSING)
    every = heap.instances_of({types.FunctionType})
    wrappers += [each for each in every if hasattr(each, "cache_clear")]
    cleared = [_clear_function(wrapper, uses, heap) for wrapper in wrappers]
    properties = heap.of_kinds(_is_cached_property)
    return any(cleared + [_clear_property(cached, uses, heap) for cached in properties])


def _clear_function(wrapper: Any, uses: Uses, heap: Heap) -> bool:
    """For those of functools and cachetools, and any others that have `cache_clear`."""
    wrapped = functions.layers_of(wrapper)[-1]
    function = wrapped.__func__ if type(wrapped) is types.MethodType else wrapped
    if wrapped is wrapper or not is_users(function):
        return False
    if not (uses.reaches_a_change(function) or uses.is_handed_a_change(_keys_of(wrapper))):
        return False
    clear = wrapper.cache_clear
    if type(clear) is types.FunctionType and clear.__code__.co_argcount:
        # A method's cache is in each object.
        for instance in heap.instances_of(set(uses.owners_of(function))):
            clear(instance)
    else:
        clear()
    return True


def _keys_of(wrapper: object) -> list[Any]:
    """The arguments that a cache of functools has had. Only the collector lists them."""
    held = gc.get_referents(wrapper)
    keys = [key for each in held if type(each) is dict for key in each] + held
    return keys + gc.get_referents(*(key for key in keys if type(key) is tuple))


def _is_cached_property(kind: type) -> bool:
    """Many libraries and projects have one of their own, which stores in the object."""
    getter = scopes.attribute_of(kind, "__get__")
    names = getter.__code__.co_names if type(getter) is types.FunctionType else ()
    stores = "__dict__" in names or "setattr" in names
    # One that takes assignments may hold the user's own value.
    return kind.__name__ == "cached_property" or (stores and not hasattr(kind, "__set__"))


def _clear_property(cached: object, uses: Uses, heap: Heap) -> bool:
    parts = getattr(cached, "__dict__", {})
    getters = [*parts.values(), getattr(cached, "fget", None)]
    getter = next(filter(uses.reaches_a_change, getters), None)
    if getter is None:
        return False
    name = parts.get("attrname") or parts.get("name") or getter.__name__
    for instance in heap.of_kinds(lambda kind: scopes.attribute_of(kind, name) is cached):
        getattr(instance, "__dict__", {}).pop(name, None)
    return True
