"""Tasks that run beside the main thread, and can still be interrupted."""

from __future__ import annotations

import _thread
import ctypes  # noqa: F401  Interrupting needs it, and an import is slow once a thread is spinning.
import time

from repld.core import cells, children, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_interruptible: set[int] = set()
_real_sleep = time.sleep


class _InterruptibleSleep:
    """Signals reach only the main thread, so elsewhere `time.sleep` waits on something that cancel
    can release.
    """

    __name__ = __qualname__ = "sleep"
    __module__ = "time"
    __doc__ = _real_sleep.__doc__

    def __call__(self, seconds: float) -> None:
        if _thread.get_ident() in _interruptible and seconds > 0:
            tasks.Wait().block(seconds)
        else:
            _real_sleep(seconds)

    def __reduce__(self) -> str:
        return "sleep"


vars(time)["sleep"] = _InterruptibleSleep()
if cells.namespace.get("sleep") is _real_sleep:
    cells.namespace["sleep"] = time.sleep


def attempt(task: tasks.Task, work: Callable[[], object]) -> BaseException | None:
    """Runs `work` on this thread as `task`, and returns what it raised."""
    thread = _thread.get_ident()
    tasks.of_context.set(task)
    _interruptible.add(thread)
    children.hand_thread_to(task)
    try:
        try:
            task.interrupt = lambda frame: tasks.interrupt_thread(task, thread, KeyboardInterrupt)
            if task.cancelled:
                raise KeyboardInterrupt
            work()
        finally:
            task.interrupt = None
            _interruptible.discard(thread)
    except BaseException as error:
        return error
    finally:
        children.hand_thread_to(None)
    return None


def run_cell(cell: cells.Cell) -> None:
    rest: list[Any] = []
    error = attempt(cell.task, lambda: rest.append(cell.run()))
    if rest and rest[0] and not error:
        from repld.core import event_loop

        event_loop.start_task(cell.task, rest[0])
    else:
        cells.finish(cell.task, error)
