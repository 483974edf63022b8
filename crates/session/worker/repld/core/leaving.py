"""Has the session's files closed in good order when Python exits.

Our modules tie `__main__` into a cycle. The collector finalizes a cycle in any order, so a
compressor could find its file closed before it had written its end.
"""

from __future__ import annotations

import os
import sys
import time

from repld.core import cells, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from repld.core.loop_runner import Runner

# Half of the time that the daemon gives an idle worker, so that exit handlers have the rest.
_TIME_TO_CLEAN_UP = 0.5


def end_background_work(runner: Runner | None) -> None:
    """Python would not wait for its `with` and `finally`, so its files would go unflushed."""
    if os.getpid() != cells.worker_pid:
        return
    work = [task for task in list(tasks.running.values()) if task.interrupt]
    for task in work:
        if not task.cancelled and (interrupt := task.interrupt):
            task.cancelled = True
            interrupt(None)
    if work and runner:
        runner.offer(after=0)
    deadline = time.monotonic() + _TIME_TO_CLEAN_UP
    while not all(task.done for task in work) and time.monotonic() < deadline:
        time.sleep(0.002)


def has_finalizer(thing: object) -> bool:
    return any("__del__" in vars(base) for base in type(thing).__mro__)


class _Release:
    def __del__(self) -> None:
        namespace = cells.namespace
        finalized = {name: type(it) for name, it in namespace.items() if has_finalizer(it)}
        # A finalizer of the user's may need the variables, and makes a cycle in a script too.
        if all(kind.__module__ != "__main__" for kind in finalized.values()):
            cells.underscores.clear()
            for name in finalized:
                namespace.pop(name, None)


def prepare() -> None:
    """Python clears this name after the exit handlers, and before it takes modules apart."""
    vars(sys)["last_value"] = _Release()
