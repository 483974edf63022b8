"""What is left to say of a task as it ends."""

from __future__ import annotations

import os
import sys

from repld.core import cells, streams, tasks


def wrap_up(task: tasks.Task, error: BaseException | None) -> str:
    """Sends the task's figures and its traceback, and returns its outcome."""
    try:
        _send_figures(task)
    except Exception as drawing_error:
        error = error or drawing_error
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
    return "cancelled" if stopped else "error"


def _send_figures(task: tasks.Task) -> None:
    is_forked_child = os.getpid() != cells.worker_pid
    if "matplotlib.pyplot" in sys.modules and not is_forked_child and not task.cancelled:
        from repld.adapters import images

        images.send_changed_figures()
