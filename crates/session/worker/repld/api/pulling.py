"""One session's value, in another. It goes through a pipe as a line of JSON and a pickle."""

from __future__ import annotations

import contextlib
import os
import pickle
from typing import Any, BinaryIO

from repld.core import calls, cells, handover, summaries, tasks, wire
from repld.export import literals, state


def pull(session: str, expression: str) -> Any:
    """The value of `expression` in that session, once it has run what it was sent earlier."""
    if not (isinstance(session, str) and isinstance(expression, str)):
        raise TypeError('write pull("SESSION", "EXPRESSION"), with both as text')
    tag = calls.call("pull", session=session, expression=expression)
    with open(_pipe(handover.PULLING, tag), "rb") as pipe:
        header = pipe.readline()
        said = wire.decode(header.decode()) if header.endswith(b"\n") else {}
        if "error" in said:
            raise RuntimeError(f"in session {session}: {said['error']}")
        parts = [bytearray(size) for size in said.get("sizes", ())]
        if not parts or any(pipe.readinto(part) < len(part) for part in parts):
            raise RuntimeError(f"session {session} was stopped before it had given the value")
    value = pickle.loads(parts[0], buffers=parts[1:])
    code = literals.of(expression, value) or literals.of_pickle(expression, parts)
    state.report_environment(tasks.current())
    tasks.current().record(pulled=code)
    return value


class Giving(cells.Cell):
    """The other session's part."""

    def __init__(self, message: wire.Message) -> None:
        super().__init__(message)
        self._expression: str = message["give"]
        self._pipe = handover.take(handover.GIVING, self.task.number)
        self.task.has_stdin = False
        self.task.on_end.append(lambda task: list(map(os.close, self._pipe)))

    def run(self) -> None:
        cells.prepare(self.task, cells.before_any_cell)
        buffers: list[pickle.PickleBuffer] = []
        try:
            self.task.code = [compile(self._expression.strip(), "<pull>", "eval")]
            cells.provide_for(self.task.code, self.task.names())
            value = eval(self.task.code[0], cells.namespace)
            pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
            parts = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
            header: dict[str, object] = {"sizes": [part.nbytes for part in parts]}
        except Exception as error:
            parts = []
            header = {"error": "".join(summaries.last_lines(error)).strip()}
        # The code that asked may have been cancelled.
        with contextlib.suppress(BrokenPipeError), self._open() as pipe:
            pipe.writelines([wire.encode(header).encode(errors="replace") + b"\n", *parts])

    def _open(self) -> BinaryIO:
        return open(self._pipe[0], "wb", closefd=False)


def _pipe(purpose: int, tag: int) -> int:
    for descriptor in handover.take(purpose, tag):
        return descriptor
    raise OSError("the pipe for the value did not arrive; the session may have too many open files")
