"""Asks the client for a line of input."""

from __future__ import annotations

from repld.core import streams, tasks, wire

_END_OF_FILE = "\x04"


def read_line(asking: str = "Question") -> str:
    task = tasks.current()
    # A debugger or menu that swallows the interrupt asks again, and leaves at end-of-file.
    if not task.has_stdin or task.done or task.cancelled:
        return ""
    if not task.unread_input:
        tasks.flush_user_streams()
        task.input_wait = wait = tasks.Wait()
        wire.send("wants_input", task=task.number, asking=asking)
        try:
            answer: str = wait.block()
        finally:
            task.input_wait = None
        task.unread_input = answer.replace("\r\n", "\n").removesuffix("\n").split("\n")
    else:
        streams.emit(task, b"\n")
    line = task.unread_input.pop(0)
    return "" if line == _END_OF_FILE else line + "\n"
