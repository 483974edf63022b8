"""What is left to do and say as a task ends."""

from __future__ import annotations

import sys

from repld.core import cells, streams, tasks
from repld.core.unmocked import os


def wrap_up(task: tasks.Task, error: BaseException | None) -> str:
    """Sends the task's figures and its traceback, and returns its outcome."""
    if error is not None and (task.code or task.cancelled) and os.getpid() == cells.worker_pid:
        _report_stop(task, error)
    if isinstance(error, SystemExit) and not task.cancelled:
        error = _exit_as_a_script(task, error)
    if os.getpid() == cells.worker_pid:
        steps = [*task.on_end, *cells.after_task]
        task.on_end = []
        for step in steps:
            try:
                step(task)
            except Exception as failure:
                error = error or failure
        if task.cancelled:
            _end_cancel(task)
    if task.unread_input:
        note = f"[input that nothing read, and that was not run: {task.unread_input!r}]"
        streams.emit_block(task, note)
    if error is None:
        return "ok"
    is_interrupt = not isinstance(error, Exception) or type(error).__name__ == "BdbQuit"
    stopped = task.cancelled and is_interrupt
    try:
        from repld.core import errors

        errors.report(task, error, stopped)
    except Exception as failure:
        note = f"{type(error).__name__} (its traceback could not be shown: {failure!r})"
        streams.emit_block(task, note)
    for step in cells.after_failure:
        step(task)
    return "cancelled" if stopped else "error"


def _report_stop(task: tasks.Task, error: BaseException) -> None:
    try:
        from repld.export import progress

        progress.report_stop(task, error)
    except Exception:
        # The cell may have broken imports. An export then takes it for one that did not run.
        return


def _exit_as_a_script(task: tasks.Task, leaving: SystemExit) -> SystemExit | None:
    """Returns it if it stands for a failure."""
    status = 0 if leaving.code is None else leaving.code
    if not isinstance(status, int):
        return leaving
    if os.getpid() != cells.worker_pid:
        streams.flush()
        os._exit(status & 0xFF)
    if status:
        return leaving
    streams.emit_block(task, "[SystemExit with status 0; the session goes on, with its variables]")
    return None


def _end_cancel(task: tasks.Task) -> None:
    from repld.core import children

    # The daemon has asked the control thread too, but must hear of them before the task's end.
    children.report(task.number)
    others = [other for other in list(tasks.running.values()) if other is not task]
    if sys.unraisablehook is tasks.on_unraisable and not any(other.cancelled for other in others):
        sys.unraisablehook = sys.__unraisablehook__
