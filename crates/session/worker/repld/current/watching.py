"""Finds the modules whose files have changed, with no edit missed however recent."""

from __future__ import annotations

import sys

from repld.core import locks
from repld.current import modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from repld.current.inotify import Notifier

# Looking at this many files takes less time than a cell's round trip.
_FEW = 16
_notifier: Notifier | None = None
# The modules that must be looked at each time.
_polled: list[modules.Module] = []
_has_changes = False
lock = locks.new_shared()


def has_changes() -> bool:
    """Whether any module's `file` has new text since `take_changes`."""
    global _has_changes
    with lock:
        for module in _suspects():
            if module.file.may_have_changed():
                earlier, module.file = module.file, modules.File(module.file.path)
                _has_changes |= module.file.text != earlier.text
        return _has_changes


def take_changes() -> bool:
    global _has_changes
    with lock:
        had_changes, _has_changes = has_changes(), False
        return had_changes


def own_descriptors() -> list[int]:
    return [_notifier.descriptor] if _notifier else []


def _suspects() -> list[modules.Module]:
    """A watch begins before the look at its file, so that no edit falls between the two."""
    global _notifier
    new = modules.unwatched[:]
    del modules.unwatched[: len(new)]
    if _notifier is None and len(modules.loaded) > _FEW and sys.platform == "linux":
        from repld.current import inotify

        _notifier = inotify.Notifier()
    if _notifier is None:
        return list(modules.loaded.values())
    if _notifier.has_news():
        new = list(modules.loaded.values())
        _polled.clear()
    suspects = _polled + new
    _polled.extend([module for module in new if not _notifier.watch(module.file.path)])
    return suspects
