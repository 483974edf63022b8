"""Asks the client for a line of input."""

from __future__ import annotations

from repld.core import cells, streams, tasks, wire
from repld.core.unmocked import os
from repld.core.waits import Wait

_END_OF_FILE = "\x04"


def can_ask(task: tasks.Task) -> bool:
    return task.has_stdin and not task.done and os.getpid() == cells.worker_pid


def read_line(asking: str = "Question") -> str:
    if is_redirected():
        with open(0, "rb", buffering=0, closefd=False) as redirected:
            return redirected.readline().decode(errors="replace")
    task = tasks.current()
    # A debugger or menu that swallows the interrupt asks again, and leaves at end-of-file.
    if not can_ask(task) or task.cancelled:
        return ""
    streams.flush()
    if task.unread_input:
        streams.emit(task, b"\n")
    else:
        answer = _ask(task, asking).replace("\r\n", "\n")
        task.unread_input = answer.removesuffix("\n").split("\n")
    line = task.unread_input.pop(0)
    return "" if line == _END_OF_FILE else line + "\n"


def is_redirected() -> bool:
    """Whether the user's code has put a file, pipe or terminal of its own at descriptor 0."""
    try:
        return not os.path.samestat(os.fstat(0), os.stat(os.devnull))
    except OSError:
        return False


def _ask(task: tasks.Task, asking: str) -> str:
    task.input_wait = wait = Wait()
    try:
        wire.send("wants_input", task=task.number, asking=asking)
        answer: str | None = wait.block()
        # A cancel releases the wait with no answer.
        return _END_OF_FILE if answer is None else answer
    finally:
        task.input_wait = None
