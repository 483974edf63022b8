"""Tasks that run beside the main thread, and can still be interrupted."""

from __future__ import annotations

import ctypes
import signal
import time
from collections.abc import Callable
from typing import Any

from repld.core import cells, sharing, tasks
from repld.core.waits import Wait

_interruptible: set[int] = set()
_real_sleep = time.sleep


class _InterruptibleSleep:
    """Signals reach only the main thread, so ours sleep on something that a cancel can release."""

    __name__ = __qualname__ = "sleep"
    __module__ = "time"
    __doc__ = _real_sleep.__doc__

    def __call__(self, seconds: float) -> None:
        if tasks.get_ident() in _interruptible and seconds > 0:
            Wait().block(seconds)
        else:
            _real_sleep(seconds)

    def __reduce__(self) -> tuple[object, ...]:
        import pkgutil

        return pkgutil.resolve_name, ("time:sleep",)


_sleep = _InterruptibleSleep()


def raise_in_thread(thread: int, error: type[BaseException]) -> None:
    """Takes effect when the thread next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))


def interrupt_thread(task: tasks.Task, thread: int, error: type[BaseException]) -> None:
    raise_in_thread(thread, error)
    for wait in list(task.waits):
        wait.resolve()


def attempt(task: tasks.Task, work: Callable[[], object]) -> BaseException | None:
    """Runs `work` on this thread as `task`, and returns what it raised."""
    thread = task.thread = tasks.get_ident()
    # The processes that it starts inherit the mask.
    tasks.set_signal_mask(signal.SIG_UNBLOCK, tasks.users_signals)
    sharing.begin()
    if time.sleep is _real_sleep:
        sharing.patches.set_with_aliases(time, "sleep", _sleep)
    sharing.hand_thread_to(task)
    tasks.of_context.set(task)
    _interruptible.add(thread)
    try:
        try:
            task.interrupt = lambda frame: interrupt_thread(task, thread, KeyboardInterrupt)
            if task.cancelled:
                raise KeyboardInterrupt
            work()
        finally:
            task.interrupt = None
    except BaseException as error:
        return error
    finally:
        task.thread = None
        _interruptible.discard(thread)
        sharing.hand_thread_to(None)
    return None


def run_cell(cell: cells.Cell) -> None:
    rest: list[Any] = []
    error = attempt(cell.task, lambda: rest.append(cell.run()))
    if rest and rest[0] and not error:
        from repld.core import event_loop

        event_loop.start_task(cell.task, rest[0])
    else:
        cells.finish(cell.task, error)
