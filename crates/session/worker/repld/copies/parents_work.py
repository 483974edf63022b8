"""What a fork or a scratch copy leaves to its parent: running tasks and triggers.

That work is stopped where it stands. Cancelling it would run its `finally` blocks, which may remove
what the parent still uses.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from repld.copies import finalizers
from repld.core import imports, locks, stacks, tasks, worker


class StandStill(BaseException):
    """Raised in a thread, it is never caught, as making it does not return."""

    def __init__(self, *arguments: object) -> None:
        release_shared_locks()
        never = tasks.allocate_lock()
        while True:
            never.acquire()


def release_shared_locks() -> None:
    """Those that this thread holds, and that the copy's cells will need."""
    logging = sys.modules.get("logging")
    handlers = [reference() for reference in getattr(logging, "_handlerList", ())]
    of_logging = [
        getattr(logging, "_lock", None),
        *(getattr(each, "lock", None) for each in handlers),
    ]
    every: list[Any] = [*locks.shared, *of_logging]
    for lock in every:
        while getattr(lock, "_is_owned", bool)():
            lock.release()


def threads_of(running: list[tasks.Task]) -> list[int]:
    return [task.thread for task in running if task.thread and task.thread != tasks.MAIN_THREAD]


def threads_at_work() -> list[Any]:
    """The user's threads that will act unasked, and so in the copy as well as in the parent."""
    threading = sys.modules.get("threading")
    frames = sys._current_frames()
    return [
        thread
        for thread in (threading.enumerate() if threading else ())
        if thread.ident in frames.keys() - {tasks.MAIN_THREAD, *tasks.own_threads}
        and not _is_waiting_to_be_asked(frames[thread.ident])
    ]


def _is_waiting_to_be_asked(frame: FrameType) -> bool:
    code = frame.f_code
    if not imports.is_library(code.co_filename):
        return False
    # A library's timer, such as that of tqdm, does nothing that matters.
    is_users = any(stacks.is_users(each.f_code.co_filename) for each in stacks.of_thread(frame))
    return not is_users or (code.co_name == "wait" and frame.f_locals.get("timeout") is None)


def leave(running: list[tasks.Task], triggers: list[Any]) -> None:
    for task in running:
        task.is_the_parents = True
        task.interrupt = None
        tasks.running.pop(task.number, None)
    if triggers:
        finalizers.keep_for_ever(triggers)
        sys.modules["repld.api.trigger"].live.clear()
    if worker.runner and running:
        finalizers.keep_for_ever(list(sys.modules["asyncio"].all_tasks(worker.runner.loop)))
        worker.runner.tell_tasks_apart(True)
    finalizers.drop_exit_handlers()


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
