"""The standard streams, and the frames in which output names its task.

`sys.stdout` and `sys.stderr` are Python's own line-buffered files. The daemon files what they write
under the latest cell, so frames are needed only for our own words and for background work.
"""

from __future__ import annotations

import io
import sys

from repld.core import tasks
from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A frame is magic, task number, payload length and payload. It fits PIPE_BUF, so writers never
# interleave.
MAX_PAYLOAD = (4096 if sys.platform == "linux" else 512) - 32
# Two lengths have a meaning of their own.
_BLOCK = b"\0\0"
_TO_FRONT = b"\xff\xff"
# The kinds of block: our own words, a value's `repr`, and a value in any other form.
NOTE, REPR, RENDERING = b"n", b"r", b"v"
# Our own copy of descriptor 1, which still works after the user closes or redirects that.
pipe = os.dup(1)
# By descriptor. A buffer is kept apart, as the user may detach it from its text stream.
outputs: dict[int, Any] = {}
buffers: dict[int, Any] = {}


def emit(task: tasks.Task, data: bytes) -> None:
    for start in range(0, len(data), MAX_PAYLOAD):
        payload = data[start : start + MAX_PAYLOAD]
        os.write(pipe, task.frame_prefix + len(payload).to_bytes(2, "little") + payload)


def emit_block(task: tasks.Task, text: str, kind: bytes = NOTE, tag: int = 0) -> None:
    """Writes text on lines of its own, whatever `sys.stdout` has become."""
    text = text.removesuffix("\n") + "\n"
    begin_block(task, kind, text.count("\n"), tag)
    emit(task, text.encode(errors="backslashreplace"))


def begin_block(task: tasks.Task, kind: bytes, lines: int, tag: int) -> None:
    """Marks this place in the output. An image or HTML that is sent with `tag` belongs here."""
    flush()
    numbers = lines.to_bytes(4, "little") + tag.to_bytes(4, "little")
    os.write(pipe, task.frame_prefix + _BLOCK + kind + numbers)


def emit_result(task: tasks.Task, text: str) -> None:
    """A short one goes with the news of the task's end, which saves waking the daemon twice."""
    if len(text) < MAX_PAYLOAD:
        task.result = text.removesuffix("\n").encode(errors="backslashreplace").decode()
    else:
        emit_block(task, text, REPR)


def bring_to_front(task: tasks.Task) -> None:
    os.write(pipe, task.frame_prefix + _TO_FRONT)


def flush(only_ours: bool = False) -> None:
    streams = [outputs[1], outputs[2]]
    if not only_ours and (sys.stdout is not streams[0] or sys.stderr is not streams[1]):
        streams[:0] = [sys.stdout, sys.stderr]
    for stream in streams:
        try:
            stream.flush()
        except Exception:
            # It is closed, or is some object of the user's. `reopen_if_closed` mends ours.
            continue


def reopen_if_closed() -> None:
    """A script that closes its output has ended. A session would be silent from then on."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        try:
            os.get_inheritable(descriptor)
        except OSError:
            os.dup2(pipe, descriptor)
        if descriptor in buffers and not buffers[descriptor].closed:
            continue
        stream: Any = open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        stream.buffer.raw.name = f"<{name}>"
        if descriptor not in buffers or getattr(getattr(sys, name), "closed", False):
            setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
        outputs[descriptor] = stream
        buffers[descriptor] = stream.buffer


def _read_line() -> str:
    from repld.core import prompts

    return prompts.read_line()


class _InputBytes(io.RawIOBase):
    name = "<stdin>"
    mode = "rb"
    _rest = b""

    def fileno(self) -> int:
        return 0

    def isatty(self) -> bool:
        return os.isatty(0)

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        data = self._rest or _read_line().encode()
        size = min(len(data), len(target))
        target[:size] = data[:size]
        self._rest = data[size:]
        return size

    def close(self) -> None:
        """Stays open: `exit()` closes it, and the session goes on."""


class _InputText(io.TextIOWrapper):
    mode = "r"

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        # Unbuffered, so that one task never reads what was meant for another.
        return _read_line()


def install() -> None:
    reopen_if_closed()
    stdin = _InputText(_InputBytes(), encoding="utf-8", errors="backslashreplace")
    vars(sys).update(stdin=stdin, __stdin__=stdin)
