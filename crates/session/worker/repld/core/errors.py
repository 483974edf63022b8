"""Reports a task's failure, and failures in the background."""

from __future__ import annotations

import sys
import time
import traceback
from types import FrameType

from repld.core import advice, stacks, streams, tasks, tracebacks, wire

_IN_FULL = 5
_QUIET_AFTER = 10.0
# For each task's number, how many background errors it has had in a row, and when the last was.
_frequency: dict[int, tuple[int, float]] = {}


def report(task: tasks.Task, error: BaseException, stopped: bool) -> None:
    if stopped:
        _report_interrupt(task, error)
        return
    if type(error).__name__ == "BdbQuit":
        streams.emit_block(task, "BdbQuit: the debugger ended the cell")
        return
    vars(sys).update(
        last_type=type(error), last_value=error, last_exc=error, last_traceback=error.__traceback__
    )
    _call_users_excepthook(task, error)
    short, has_folded = tracebacks.short(error)
    streams.emit_block(task, short + advice.for_error(error))
    if has_folded:
        wire.send("traceback", task=task.number, short=short, full=tracebacks.full(error))


def _call_users_excepthook(task: tasks.Task, error: BaseException) -> None:
    """A library's hook is passed over, as most only print the traceback again, at length."""

    def interrupt(frame: FrameType | None) -> None:
        raise KeyboardInterrupt

    is_uncaught = tasks.get_ident() == tasks.MAIN_THREAD and not isinstance(error, SystemExit)
    hook = getattr(sys, "excepthook", None)
    if not is_uncaught or hook is None or not _is_users(hook):
        return
    trace = error.__traceback__
    while trace and stacks.is_hidden(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    try:
        try:
            task.interrupt = interrupt
            hook(type(error), error.with_traceback(trace), trace)
        finally:
            task.interrupt = None
    except BaseException as failure:
        streams.emit_block(task, f"[sys.excepthook raised {failure!r}]")


def _is_users(function: object) -> bool:
    # It may be a `functools.partial`, or an object that can be called.
    function = getattr(function, "func", function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code is not None and stacks.is_users(code.co_filename)


def _report_interrupt(task: tasks.Task, error: BaseException) -> None:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not stacks.is_hidden(frame.filename) and "/asyncio/" not in frame.filename
    ]
    in_cells = [frame for frame in frames if frame.filename.startswith("<cell")]
    if innermost := (in_cells or frames)[-1:]:
        streams.emit_block(task, "Interrupted at\n" + "".join(traceback.format_list(innermost)))
    if count := _busy_threads(task):
        note = f"[{count} thread(s) that it started still run; only a restart ends them]"
        streams.emit_block(task, note)


def _busy_threads(task: tasks.Task) -> int:
    def is_idle_in_a_pool(frame: FrameType) -> bool:
        code = frame.f_code
        return code.co_name == "_worker" and code.co_filename.endswith("futures/thread.py")

    own = {tasks.MAIN_THREAD, *tasks.own_threads}
    return sum(
        tasks.of_thread.get(thread) is task and not is_idle_in_a_pool(frame)
        for thread, frame in sys._current_frames().items()
        if thread not in own
    )


def report_background(owner: tasks.Task, what: str, error: BaseException | None) -> None:
    """An event has no longer form to go back to, so no frame is folded."""
    if error is not None:
        what = f"{what}\n{tracebacks.full(error)}{advice.for_error(error)}"
    wire.send("background_error", task=owner.number, text=what)


def report_unless_frequent(owner: tasks.Task, what: str, error: BaseException | None) -> None:
    """Of errors in quick succession, only the first few are told, and then only their number."""
    now = time.monotonic()
    count, last = _frequency.get(owner.number, (0, now))
    count = count + 1 if now - last < _QUIET_AFTER else 1
    _frequency[owner.number] = (count, now)
    if count <= _IN_FULL:
        report_background(owner, what, error)
    elif count == _IN_FULL + 1 or is_power_of_ten(count):
        counted = f"{count} errors in quick succession; more are only counted, at each power of 10."
        report_background(owner, f"{counted} The latest: {what} {error!r}", None)


def is_power_of_ten(count: int) -> bool:
    return str(count).rstrip("0") == "1"
