"""Which task the running code belongs to, and how a task is interrupted."""

from __future__ import annotations

import _thread
import os
import sys
from _contextvars import ContextVar

from repld.core import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

MAIN_THREAD = _thread.get_ident()
frame_magic = b""


class Task:
    def __init__(self, number: int, has_stdin: bool = False) -> None:
        self.number = number
        self.frame_prefix = frame_magic + number.to_bytes(8, "little")
        self.has_stdin = has_stdin
        self.unread_input: list[str] = []
        self.input_wait: Wait | None = None
        self.waits: set[Wait] = set()
        self.cancelled = False
        self.done = False
        self.result: str | None = None
        # Set only while the user's code runs, so that an interrupt never lands in our own
        # bookkeeping.
        self.interrupt: Callable[[FrameType | None], None] | None = None
        # An interrupt has not reached the code yet. The daemon's next signal tries again.
        self.interrupt_is_pending = False
        self.on_end: Callable[[], object] | None = None

    def renumber(self, number: int) -> None:
        running.pop(self.number, None)
        self.number = number
        self.frame_prefix = frame_magic + number.to_bytes(8, "little")
        self.cancelled |= begin(number, self.has_stdin).cancelled
        running[number] = self


class Wait:
    """Blocks a thread until another hands it a value, or its task is interrupted."""

    def __init__(self) -> None:
        self.value: Any = None
        self._lock = _thread.allocate_lock()
        self._lock.acquire()

    def resolve(self, value: object = None) -> None:
        self.value = value
        try:
            self._lock.release()
        except RuntimeError:
            # Another thread has resolved it already.
            return

    def block(self, seconds: float | None = None) -> Any:
        waits = current().waits
        waits.add(self)
        try:
            self._lock.acquire(timeout=-1 if seconds is None else seconds)
        finally:
            waits.discard(self)
        return self.value


running: dict[int, Task] = {}
of_context: ContextVar[Task] = ContextVar("repld_task")
of_thread: dict[int, Task] = {}
latest = Task(0)
_cancelled_before_start: set[int] = set()


def current() -> Task:
    return of_context.get(None) or of_thread.get(_thread.get_ident(), latest)


def begin(number: int, has_stdin: bool) -> Task:
    task = running[number] = Task(number, has_stdin)
    if number in _cancelled_before_start:
        _cancelled_before_start.discard(number)
        task.cancelled = True
    return task


def raise_here(frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def on_interrupt_signal(signal: int, frame: FrameType | None) -> None:
    """The daemon names tasks on a pipe and then signals, which works even while C code holds the
    GIL.
    """
    try:
        numbers = set(map(int, os.read(wire.INTERRUPTS, 65536).split()))
    except BlockingIOError:
        numbers = set()
    numbers.update([task.number for task in list(running.values()) if task.interrupt_is_pending])
    # Python cannot import asyncio again after an interrupted try, and the session would never await
    # again.
    must_wait = getattr(
        getattr(sys.modules.get("asyncio"), "__spec__", None), "_initializing", False
    )
    here = current().number
    # Interrupting the task that runs here raises, so it goes last.
    for number in sorted(numbers, key=lambda number: number == here):
        # Noted before the look-up, as another thread may begin the task in between.
        _cancelled_before_start.add(number)
        if task := running.get(number):
            _cancelled_before_start.discard(number)
            task.cancelled, task.interrupt_is_pending = True, must_wait
            if not must_wait and (interrupt := task.interrupt):
                interrupt(frame)


def on_unraisable(failure: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that lands in `__del__` or a weak reference's callback."""
    task = current()
    if task.cancelled and task.interrupt and not issubclass(failure.exc_type, Exception):
        task.interrupt_is_pending = True
    else:
        sys.__unraisablehook__(failure)


def raise_in_thread(thread: int, error: type[BaseException]) -> None:
    """Takes effect when the thread next runs Python code."""
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))


def interrupt_thread(task: Task, thread: int, error: type[BaseException]) -> None:
    raise_in_thread(thread, error)
    for wait in list(task.waits):
        wait.resolve()


def start_own_thread(target: Callable[[], object]) -> None:
    """Unknown to `threading`: it is not listed among the user's threads, and never delays exit."""
    _thread.start_new_thread(target, ())


def is_ours(filename: str) -> bool:
    return filename.startswith("<repld")


def flush_user_streams() -> None:
    """A stream that the user put in place of ours may buffer."""
    for stream, ours in ((sys.stdout, sys.__stdout__), (sys.stderr, sys.__stderr__)):
        if stream is not ours and hasattr(stream, "flush") and not getattr(stream, "closed", False):
            stream.flush()


def has_children() -> bool:
    """Whether the process has any. Several times quicker than listing them."""
    if sys.platform != "linux":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
