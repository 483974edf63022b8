"""Cancel is Ctrl-C: a SIGINT handler that the cell installed gets the first one."""

from __future__ import annotations

import signal
import sys
import time
import weakref
from typing import Any

from repld.core import stacks, tasks, wire, worker

# Most shutdowns are over by then, and need no remark.
_REMARK_AFTER = 0.4
_handled_at: weakref.WeakKeyDictionary[tasks.Task, float] = weakref.WeakKeyDictionary()


def takes_cancel(task: tasks.Task) -> bool:
    """Whether the cell's own handler has this cancel. If not, the caller interrupts the cell.

    The daemon repeats its signal while the task lives, so this is also called to follow up.
    """
    if task.cancels != 1:
        return False
    if task in _handled_at:
        return _follow_up(task)
    if not _has_own_handler(task):
        return False
    _handled_at[task] = time.monotonic()
    # The real signal, as event loops learn of it from a descriptor and not from their handler.
    signal.raise_signal(signal.SIGINT)
    task.interrupt_is_pending = True
    return True


def _follow_up(task: tasks.Task) -> bool:
    if _is_stuck_in_asyncio_run():
        return False
    if time.monotonic() - _handled_at[task] < _REMARK_AFTER:
        task.interrupt_is_pending = True
    else:
        text = "its own SIGINT handler got the cancel; a second cancel goes past the handler"
        wire.send("remark", task=task.number, text=text)
    return True


def _is_stuck_in_asyncio_run() -> bool:
    """Its handler cancels at the next `await`, which code that blocks does not reach."""
    handler = getattr(signal.getsignal(signal.SIGINT), "func", None)
    if getattr(handler, "__module__", "") != "asyncio.runners":
        return False
    asyncio = sys.modules["asyncio"]
    return bool(asyncio._get_running_loop() and asyncio.current_task() and _cancel_waits(asyncio))


def _cancel_waits(asyncio: Any) -> bool:
    return any(task._must_cancel for task in asyncio.all_tasks())


def _has_own_handler(task: tasks.Task) -> bool:
    handler: Any = signal.getsignal(signal.SIGINT)
    if handler in (None, signal.SIG_DFL, signal.default_int_handler, worker.on_stray_sigint):
        return False
    # pdb's would open a prompt, which a cancel is meant to leave.
    if getattr(handler, "__module__", "") == "pdb":
        return False
    # A cell that runs again may install the very handler that it left.
    is_new = handler is not task.earlier_sigint_handler or {"signal", "SIGINT"} <= _calls(task)
    if task is tasks.plain_cell:
        return bool(is_new)
    if tasks.plain_cell or task.on_loop is None:
        return False
    server = getattr(handler, "__self__", None)
    if server is not None and _runs_method_of(task.on_loop, server):
        return True
    return task is tasks.latest and is_new and not _is_hosted_servers(task, server)


def _calls(task: tasks.Task) -> set[str]:
    names = task.names()
    return set() if names & {"getsignal", "raise_signal", "kill", "send_signal"} else names


def _is_hosted_servers(task: tasks.Task, server: object) -> bool:
    """Whether another asyncio task has installed the handler, while the cell was suspended."""
    assert task.on_loop is not None
    loop: Any = task.on_loop.get_loop()
    if added := loop._signal_handlers.get(signal.SIGINT):
        return added._context.get(tasks.of_context) is not task
    everyone = sys.modules["asyncio"].all_tasks(loop)
    return server is not None and any(_runs_method_of(other, server) for other in everyone)


def _runs_method_of(asyncio_task: Any, server: object) -> bool:
    frames = stacks.of_coroutine(asyncio_task.get_coro())
    return any(frame.f_locals.get("self") is server for frame in frames)
