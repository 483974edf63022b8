"""From Python 3.12, `fork` warns if the process has threads. Ours are no reason to."""

from __future__ import annotations

import os
import re
import warnings
from typing import Any

from repld.core import cells, tasks


class _OnlyOurThreads:
    """Stands where a warning filter has its pattern. Python asks it after the fork."""

    pattern = "(?!)"

    def match(self, text: str) -> bool:
        if "is multi-threaded, use of fork" not in text:
            return False
        working = {task.thread for task in list(tasks.running.values())}
        idle = tasks.own_threads - working
        if _count_threads() - len(idle) > 1:
            return False
        _remove_filter()
        return True

    def __reduce__(self) -> tuple[object, ...]:
        """Some process pools send the filters to their workers."""
        return re.compile, (self.pattern,)


_FILTER = ("ignore", _OnlyOurThreads(), DeprecationWarning, None, 0)


def _filters() -> Any:
    return getattr(warnings, "_get_filters", lambda: warnings.filters)()


def _count_threads() -> int:
    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        import _thread

        return _thread._count() + 1


def spare_our_threads() -> None:
    if tasks.own_threads and _FILTER not in _filters():
        _filters().insert(0, _FILTER)


def _remove_filter(task: tasks.Task | None = None) -> None:
    if _FILTER in _filters():
        _filters().remove(_FILTER)


cells.after_task.append(_remove_filter)
os.register_at_fork(after_in_child=_remove_filter)
