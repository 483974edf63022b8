"""Keeps a fork from cleaning up what its parent still uses.

An object's `__del__` may remove a lock file, or write an index that is out of date by then.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import sys
import types

from repld.core import cells
from repld.core.leaving import has_finalizer

# The search from the session's variables must not slow a fork.
_DEPTH = 4
_MOST_OBJECTS = 5000
_LONGEST_CONTAINER = 100


def keep_for_ever(things: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(things))


def spare_all_variables() -> None:
    """For a scratch copy, which has no need to free anything."""
    keep_for_ever(dict(cells.namespace))
    gc.freeze()


def spare_inherited() -> None:
    """For a fork: both when it gives a variable another value, and when it exits."""
    keep_for_ever(_with_finalizers(list(cells.namespace.values())))
    # The collector passes over these from now on, which also leaves their memory shared.
    gc.freeze()
    atexit.register(_keep_the_frozen)


def _keep_the_frozen() -> None:
    own = set(map(id, gc.get_objects()))
    gc.unfreeze()
    keep_for_ever(
        [each for each in gc.get_objects() if id(each) not in own and has_finalizer(each)]
    )


def _with_finalizers(level: list[object]) -> list[object]:
    def is_worth_entering(thing: object) -> bool:
        if issubclass(type(thing), (type, types.ModuleType, types.FunctionType)):
            return False
        sized = (kind for kind in (list, tuple, dict, set) if issubclass(type(thing), kind))
        return all(kind.__len__(thing) <= _LONGEST_CONTAINER for kind in sized)  # type: ignore

    found: list[object] = []
    for _ in range(_DEPTH):
        level = list(filter(gc.is_tracked, level[:_MOST_OBJECTS]))
        found += filter(has_finalizer, level)
        level = gc.get_referents(*filter(is_worth_entering, level))
    return found


def drop_exit_handlers() -> None:
    atexit._clear()
    # These two see only to what the process itself has, or makes from now on.
    for module, name in (("logging", "shutdown"), ("multiprocessing.util", "_exit_function")):
        if function := getattr(sys.modules.get(module), name, None):
            atexit.register(function)
    if weakref := sys.modules.get("weakref"):
        weakref.finalize._registered_with_atexit = False
        for finalizer, details in list(weakref.finalize._registry.items()):
            details.atexit = False
            with contextlib.suppress(AttributeError):
                if details.func.__qualname__ == "TemporaryDirectory._cleanup":
                    finalizer.detach()
