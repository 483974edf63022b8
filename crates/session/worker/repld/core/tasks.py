"""Which task the running code belongs to, and how a task is interrupted."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from _contextvars import ContextVar

# Bound now, and shared from here, as gevent replaces them with its own.
from _thread import allocate_lock as allocate_lock
from _thread import get_ident as get_ident
from _thread import start_new_thread
from time import time

from repld.core import wire
from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Task as AsyncioTask
    from types import CodeType, FrameType
    from typing import Any, Callable

    from repld.core.waits import Wait

MAIN_THREAD = get_ident()
set_signal_mask = _signal.pthread_sigmask
frame_magic = b""


class Task:
    # How many cancels have come for it.
    cancels = 0
    cancelled = False
    done = False
    # This process is a copy of the one that runs it.
    is_the_parents = False
    result: str | None = None
    # What it gave to `no_display`.
    unshown: object = None
    # The function or awaitable of a task that is no cell.
    work: object = None
    input_wait: Wait | None = None
    # Set only while the user's code runs, so that an interrupt never lands in our own bookkeeping.
    interrupt: Callable[[FrameType | None], None] | None = None
    # An interrupt has not reached the code yet. The daemon's next signal tries again.
    interrupt_is_pending = False
    # What SIGINT's handler was as the cell began. One that differs is the cell's own.
    earlier_sigint_handler: object = None
    # A trigger does nothing between two calls. This numbers those rests.
    rest: int | None = None
    # Where its code runs: on a thread, or on the loop.
    thread: int | None = None
    on_loop: AsyncioTask[Any] | None = None

    def __init__(self, number: int, has_stdin: bool = False) -> None:
        self.number = number
        # By the clock of files.
        self.began = time()
        self.frame_prefix = frame_magic + number.to_bytes(8, "little")
        self.has_stdin = has_stdin
        self.unread_input: list[str] = []
        self.waits: set[Wait] = set()
        self.code: list[CodeType] = []
        self.on_end: list[Callable[[Task], object]] = []

    def record(self, **fact: object) -> None:
        """Tells the daemon one thing that an export of this cell needs to know."""
        wire.send("fact", task=self.number, fact=fact)

    def names(self) -> set[str]:
        """The globals and attributes that its cell mentions."""
        return {name for code in self.code for name in code.co_names}


running: dict[int, Task] = {}
# Those that have ended since the last cell began: each one's function, and when it began.
ended_triggers: list[tuple[object, float]] = []
of_context: ContextVar[Task] = ContextVar("repld_task")
of_thread: dict[int, Task] = {}
# The latest cell, and the same while it has the main thread to itself.
latest = Task(0)
plain_cell: Task | None = None
# Whether more than one task may be at work. `sharing` keeps it.
is_shared = False
# The threads that we started: those that are alive, and all that there have been.
own_threads: set[int] = set()
own_threads_ever = {MAIN_THREAD}
_cancelled_before_start: set[int] = set()
# Our threads block these, or one that the user's code has blocked would be delivered to them.
users_signals: set[int] = _signal.valid_signals() - {
    getattr(_signal, f"SIG{fault}")
    for fault in ("ABRT", "BUS", "FPE", "ILL", "SEGV", "SYS", "TRAP")
}
# What other threads have for the main one to do when it is signalled.
on_signal: list[Callable[[], object]] = []


def current() -> Task:
    return of_context.get(None) or of_thread.get(get_ident(), latest)


def begin(number: int, has_stdin: bool) -> Task:
    task = running[number] = Task(number, has_stdin)
    if number in _cancelled_before_start:
        _cancelled_before_start.discard(number)
        task.cancelled = True
    return task


def on_interrupt_signal(signal: int, frame: FrameType | None) -> None:
    """The daemon names tasks on a pipe and then signals, which needs no thread of ours to run."""
    for serve in on_signal:
        serve()
    try:
        named = set(map(int, os.read(wire.INTERRUPTS, 65536).split()))
    except BlockingIOError:
        named = set()
    pending = {task.number for task in list(running.values()) if task.interrupt_is_pending}
    # Python cannot import asyncio again after an interrupted try, so no cell could await again.
    asyncio_spec = getattr(sys.modules.get("asyncio"), "__spec__", None)
    must_wait = getattr(asyncio_spec, "_initializing", False)
    here = current().number
    # Interrupting the task that runs here raises, so it goes last.
    for number in sorted(named | pending, key=lambda number: number == here):
        # Noted before the look-up, as another thread may begin the task in between.
        _cancelled_before_start.add(number)
        if task := running.get(number):
            _cancelled_before_start.discard(number)
            task.cancels += number in named
            task.cancelled = True
            task.interrupt_is_pending = must_wait
            if sys.unraisablehook is sys.__unraisablehook__:
                sys.unraisablehook = on_unraisable
            if not must_wait and (interrupt := task.interrupt):
                interrupt(frame)


def on_unraisable(failure: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that lands in `__del__` or a weak reference's callback."""
    task = current()
    if task.cancelled and task.interrupt and not issubclass(failure.exc_type, Exception):
        task.interrupt_is_pending = True
    else:
        sys.__unraisablehook__(failure)


def start_own_thread(target: Callable[..., object], *arguments: object) -> int:
    """Unknown to `threading`: it is not listed among the user's threads, and never delays exit."""

    def run() -> None:
        thread = get_ident()
        own_threads.add(thread)
        own_threads_ever.add(thread)
        try:
            target(*arguments)
        finally:
            own_threads.discard(thread)

    # It inherits the mask, and so has it from its first instruction.
    mask = set_signal_mask(_signal.SIG_BLOCK, users_signals)
    try:
        return start_new_thread(run, ())
    finally:
        set_signal_mask(_signal.SIG_SETMASK, mask)


def is_ours(filename: str) -> bool:
    return filename.startswith("<repld")


def has_children() -> bool:
    """Whether the process has any. Several times quicker than listing them."""
    if sys.platform != "linux":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
