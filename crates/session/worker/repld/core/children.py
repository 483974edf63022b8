"""Which task started each child process, so that a cancel stops that task's and no others.

Linux lists the children of each thread. Whenever a thread passes from one task to another, its new
children are put down to the task that had it. That sees every way to start a process, with no
patch to any.
"""

from __future__ import annotations

import _thread
import sys

from repld.core import tasks, wire
from repld.core.unmocked import os

_CAN_LIST = os.path.exists("/proc/thread-self/children")
# Task numbers, by process id and by the kernel's thread id.
_of_process: dict[int, int] = {}
_of_thread: dict[int, int] = {}


def hand_thread_to(task: tasks.Task | None) -> None:
    """This thread now works for `task`, or for none."""
    thread = _thread.get_native_id()
    if _CAN_LIST and tasks.has_children():
        _claim(thread)
    if task:
        _of_thread[thread] = task.number
    else:
        _of_thread.pop(thread, None)


def adopt_thread(thread: int, task: tasks.Task) -> None:
    """That thread has worked for `task` since it began."""
    _of_thread[thread] = task.number


def adopt_process(pid: int, task: tasks.Task) -> None:
    """For a process that a server has started on that task's behalf."""
    _forget_ended(keep={pid})
    _of_process[pid] = task.number


def forget_threads() -> None:
    _of_thread.clear()


def settle() -> None:
    """Before a new cell starts. Threads that we do not know have worked for the last one."""
    if _CAN_LIST and tasks.has_children():
        for thread in _threads():
            _claim(thread)


def report(number: int) -> None:
    """Tells the daemon which children are that task's."""
    pids = None
    servers = _servers()
    if _CAN_LIST:
        settle()
        pids = [pid for pid, owner in _of_process.copy().items() if owner == number]
        pids = [pid for pid in pids if pid not in servers]
    threads = set(_threads())
    live = [owner for thread, owner in _of_thread.copy().items() if thread in threads]
    others = {*tasks.running, *live} - {number}
    wire.send("children", task=number, pids=pids, servers=servers, is_alone=not others)


def _threads() -> list[int]:
    try:
        return list(map(int, os.listdir("/proc/self/task")))
    except OSError:
        # Descriptors have run out, which must not keep the next cell from freeing some.
        return []


def _claim(thread: int) -> None:
    # Read first: if the thread changes hands meanwhile, it claims its children itself.
    try:
        with open(f"/proc/self/task/{thread}/children", "rb", 0) as listing:
            pids = list(map(int, listing.readall().split()))
    except OSError:
        # The thread has just ended, or descriptors have run out.
        return
    owner = _of_thread.get(thread, tasks.latest.number)
    new = [pid for pid in pids if pid not in _of_process]
    if new:
        _forget_ended(keep=set(pids))
    for pid in new:
        _of_process.setdefault(pid, owner)


def _forget_ended(keep: set[int]) -> None:
    for pid in _of_process.copy().keys() - keep:
        if not os.path.exists(f"/proc/{pid}"):
            _of_process.pop(pid, None)


def _servers() -> list[int]:
    """multiprocessing starts these helpers once, for all later pools."""
    tracker = getattr(
        sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None
    )
    forker = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    pids = [getattr(tracker, "_pid", None), getattr(forker, "_forkserver_pid", None)]
    return [pid for pid in pids if pid]


def forget_all() -> None:
    """In a copy, whose threads have new ids and no children."""
    _of_process.clear()
    _of_thread.clear()
