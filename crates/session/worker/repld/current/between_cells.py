"""Reloads with no cell to prompt it, so that triggers and servers get the new code."""

from __future__ import annotations

import time

from repld.core import imports, tasks
from repld.current import modules, watching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

_PAUSE = 0.05
# An editor empties a file before it writes it, and often writes several.
_TIME_TO_SETTLE = 0.03
_sleep = time.sleep
_is_watching = False


def begin() -> None:
    global _is_watching
    if not _is_watching:
        _is_watching = True
        tasks.start_own_thread(_watch)


def _watch() -> None:
    global _is_watching
    try:
        while imports.reloads and tasks.is_shared:
            _sleep(_PAUSE)
            if _is_idle() and watching.has_changes():
                reload_once_saved(_is_idle)
    finally:
        _is_watching = False


def reload_once_saved(may_reload: Callable[[], bool]) -> None:
    if _has_settled():
        from repld.current import reloading

        with watching.lock:
            if may_reload():
                reloading.catch_up()


def _is_idle() -> bool:
    """A cell that is computing keeps the code that it began with."""
    return tasks.plain_cell is None


def _has_settled() -> bool:
    def texts() -> list[bytes | None]:
        watching.has_changes()
        return [each.file.text for each in list(modules.loaded.values()) if each.is_edited()]

    before = texts()
    _sleep(_TIME_TO_SETTLE)
    return all(before) and texts() == before
