"""What a fork or a scratch copy leaves to its parent: running tasks, triggers and cleaning up.

That work is stopped where it stands. Cancelling it would run its `finally` blocks, which may remove
what the parent still uses.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import sys
from typing import Any

from repld.core import tasks, wire, worker


class StandStill(BaseException):
    """Raised in a thread, it is never caught, as making it does not return."""

    def __init__(self, *arguments: object) -> None:
        release_shared_locks()
        never = tasks.allocate_lock()
        while True:
            never.acquire()


def release_shared_locks() -> None:
    """Those that this thread holds, and that the copy's cells will need."""
    locks: list[Any] = [wire.sending]
    for module, name in (
        ("repld.core.sharing", "_changing"),
        ("repld.current.watching", "lock"),
        ("logging", "_lock"),
    ):
        locks.append(getattr(sys.modules.get(module), name, None))
    handlers = getattr(sys.modules.get("logging"), "_handlerList", ())
    locks += [getattr(reference(), "lock", None) for reference in handlers]
    for lock in locks:
        while getattr(lock, "_is_owned", bool)():
            lock.release()


def threads_of(running: list[tasks.Task]) -> list[int]:
    return [task.thread for task in running if task.thread and task.thread != tasks.MAIN_THREAD]


def leave(running: list[tasks.Task]) -> None:
    for task in running:
        task.is_the_parents = True
        task.interrupt = None
        tasks.running.pop(task.number, None)
    if triggers := sys.modules.get("repld.api.trigger"):
        _keep_for_ever(list(triggers.live.values()))
        triggers.live.clear()
    if worker.runner and running:
        _keep_for_ever(list(sys.modules["asyncio"].all_tasks(worker.runner.loop)))
        worker.runner.tell_tasks_apart(True)
    _leave_cleaning_up()


def step_out_of_the_cell() -> None:
    """For a copy that was made in the middle of the parent's cell, and never returns to it."""
    release_shared_locks()
    tasks.plain_cell = None
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    if worker.runner and worker.runner.thread == tasks.MAIN_THREAD:
        worker.runner.retire()
    asyncio = sys.modules.get("asyncio")
    if asyncio and (loop := asyncio._get_running_loop()):
        if task := asyncio.current_task(loop):
            asyncio.tasks._leave_task(loop, task)
        asyncio._set_running_loop(None)


def _keep_for_ever(things: object) -> None:
    """A coroutine that is freed runs its `finally` blocks."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(things))


def _leave_cleaning_up() -> None:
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
