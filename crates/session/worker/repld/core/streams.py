"""The standard streams. Writes are unbuffered frames on the output pipe, each naming its task."""

from __future__ import annotations

import _thread
import builtins
import io
import os
import sys

from repld.core import tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A frame is magic, task number, payload length and payload. It fits PIPE_BUF, so writers never
# interleave.
_MAX_PAYLOAD = (4096 if sys.platform == "linux" else 512) - 32
_LENGTHS = [length.to_bytes(2, "little") for length in range(256)]
_LONG_TEXT = 65536
# Our own copy of descriptor 1, which still works after the user closes or redirects that.
_pipe = os.dup(1)
_task_of_context = tasks.of_context.get
_write = os.write
_builtin_print = print
# The plain cell on the main thread. The daemon files unframed bytes under it.
plain_cell: tasks.Task | None = None


def emit(task: tasks.Task, data: bytes) -> None:
    if len(data) > _MAX_PAYLOAD and task is plain_cell and _thread.get_ident() == tasks.MAIN_THREAD:
        wire.write_all(_pipe, data)
        return
    for start in range(0, len(data), _MAX_PAYLOAD):
        payload = data[start : start + _MAX_PAYLOAD]
        _write(_pipe, task.frame_prefix + len(payload).to_bytes(2, "little") + payload)


def emit_block(task: tasks.Task, text: str) -> None:
    """Writes text on lines of its own, whatever `sys.stdout` has become.

    An empty frame asks for a fresh line.
    """
    fresh_line = task.frame_prefix + _LENGTHS[0]
    data = (text if text.endswith("\n") else text + "\n").encode(errors="backslashreplace")
    if len(data) < 256:
        _write(_pipe, fresh_line + task.frame_prefix + _LENGTHS[len(data)] + data)
    else:
        _write(_pipe, fresh_line)
        emit(task, data)


def emit_result(task: tasks.Task, text: str) -> None:
    """A short one goes with the news of the task's end, which saves waking the daemon twice."""
    if len(text) < _MAX_PAYLOAD:
        task.result = text.removesuffix("\n")
    else:
        emit_block(task, text)


class _Standard(io.RawIOBase):
    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self.name = name

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Stays open: a discarded wrapper or `exit()` would otherwise silence the whole session."""


class _OutputBytes(_Standard):
    mode = "wb"

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        payload = bytes(memoryview(data))
        emit(tasks.current(), payload)
        return len(payload)


class _OutputText(io.TextIOWrapper):
    mode = "w"

    def write(self, text: str) -> int:
        # `print` spends its time here, so the common case makes no further Python call.
        try:
            data = text.encode()
        except (UnicodeEncodeError, AttributeError):
            return super().write(text)
        task = _task_of_context(None) or tasks.current()
        size = len(data)
        if 0 < size < 256:
            _write(_pipe, task.frame_prefix + _LENGTHS[size] + data)
        else:
            emit(task, data)
        return len(text)


def _print(
    *args: object, sep: Any = " ", end: Any = "\n", file: Any = None, flush: bool = False
) -> None:
    # The built-in makes a write of each argument and separator, and each write here is a system
    # call.
    stream = sys.stdout if file is None else file
    if type(stream) is not _OutputText or type(sep) is not str or type(end) is not str:
        return _builtin_print(*args, sep=sep, end=end, file=file, flush=flush)
    text = str(args[0]) if len(args) == 1 else sep.join(map(str, args))
    if len(text) <= _LONG_TEXT:
        stream.write(text + end)
        return
    # In pieces, so that the daemon works on one while the next is encoded, and the whole is never
    # copied.
    for start in range(0, len(text), _LONG_TEXT):
        stream.write(text[start : start + _LONG_TEXT])
    stream.write(end)


def _read_line() -> str:
    from repld.core import prompts

    return prompts.read_line()


class _InputBytes(_Standard):
    mode = "rb"
    _rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        data = self._rest or _read_line().encode()
        size = min(len(data), len(target))
        target[:size], self._rest = data[:size], data[size:]
        return size


class _InputText(io.TextIOWrapper):
    mode = "r"

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        # Unbuffered, so that one task never reads what was meant for another.
        return _read_line()


def install() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        text_class, bytes_class = (
            (_OutputText, _OutputBytes) if descriptor else (_InputText, _InputBytes)
        )
        raw: Any = bytes_class(descriptor, f"<{name}>")
        stream = text_class(raw, encoding="utf-8", errors="backslashreplace", write_through=True)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    # Named as the built-in is, so that pickle and numba find it again.
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(_print, name, getattr(_builtin_print, name))
    vars(builtins)["print"] = _print
    os.register_at_fork(after_in_child=_leave_cell_to_parent)


def _leave_cell_to_parent() -> None:
    global plain_cell
    plain_cell = None
    tasks.current().has_stdin = False
