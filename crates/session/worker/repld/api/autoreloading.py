"""`%autoreload`: runs the project's changed modules again, and updates what they had defined."""

from __future__ import annotations

import contextlib
import importlib
import sys
import types
import weakref
from typing import Any

from repld.core import cells, project, tasks, wire

# Each earlier version of a module's function or class that something may still hold.
_earlier: dict[tuple[str, str], weakref.WeakSet[Any]] = {}
_FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__", "__doc__")


def set_enabled(is_enabled: bool) -> None:
    if reload_changed in cells.before_cell:
        cells.before_cell.remove(reload_changed)
    if is_enabled:
        cells.before_cell.append(reload_changed)


def reload_changed(task: tasks.Task) -> None:
    # A module is listed before those that it imports, and they must be current first.
    for path, loaded in reversed(list(project.by_path.items())):
        name = loaded.name
        module = sys.modules.get(name)
        if module is None or not _has_changed(path, loaded.stamp):
            continue
        try:
            stale = _reload(module)
            note = f"reloaded {name}"
            if stale:
                note += f"; names imported from it still have the old {', '.join(stale)}"
        except Exception as error:
            # So that it is tried, and told, before each cell until it works.
            project.by_path[path] = loaded
            note = f"{name} could not be reloaded, so its old code runs: {error!r}"
        wire.send("remark", task=task.number, text=note)


def _has_changed(path: str, stamp: tuple[int, int]) -> bool:
    try:
        return project.stamp(path) != stamp
    except OSError:
        return False


def _reload(module: types.ModuleType) -> list[str]:
    """Returns the names whose old definitions could not be updated."""
    before = dict(vars(module))
    try:
        importlib.reload(module)
    except BaseException:
        vars(module).update(before)
        raise
    stale = []
    for name, old in before.items():
        new = vars(module).get(name, old)
        if new is old or name.startswith("__"):
            continue
        if cells.namespace.get(name) is old:
            cells.namespace[name] = new
        is_definition = isinstance(old, (type, types.FunctionType))
        if is_definition and old.__module__ == module.__name__:
            versions = _earlier.setdefault((module.__name__, name), weakref.WeakSet())
            versions.add(old)
            if not all([_update(version, new) for version in list(versions)]):
                stale.append(name)
    return stale


def _update(old: Any, new: Any) -> bool:
    if isinstance(old, type) and isinstance(new, type):
        return _update_class(old, new)
    if not (isinstance(old, types.FunctionType) and isinstance(new, types.FunctionType)):
        return False
    if old.__code__.co_freevars != new.__code__.co_freevars:
        return False
    for part in _FUNCTION_PARTS:
        setattr(old, part, getattr(new, part))
    # A decorator's wrapper finds the function itself there.
    for old_cell, new_cell in zip(old.__closure__ or (), new.__closure__ or ()):
        with contextlib.suppress(ValueError):
            old_cell.cell_contents = new_cell.cell_contents
    return True


def _update_class(old: type, new: type) -> bool:
    """Its instances become the new class's, which also keeps `isinstance` and `super` right."""
    import gc

    try:
        for holder in gc.get_referrers(old):
            if type(holder) is old:
                object.__setattr__(holder, "__class__", new)
        for name, value in vars(new).items():
            if isinstance(value, (types.FunctionType, property, staticmethod, classmethod)):
                setattr(old, name, value)
    except (TypeError, AttributeError):
        return False
    return True
