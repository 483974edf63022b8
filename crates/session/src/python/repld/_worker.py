"""The worker's two readers: cells on the main thread, and everything that must not wait on a
control thread.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import os
import select
import sys
from _contextvars import Context

from repld import _cells, _imports, _streams, _tasks, _wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from repld._loop import SessionLoop

loop: SessionLoop | None = None
_wake_reader, _wake_writer = os.pipe()
_inputs: list[tuple[str, _wire.Message]] = []
# One context for all plain cells, so that decimal precision and the like last from cell to cell.
context = Context()
own_signal = 0


def main(settings_text: str) -> None:
    global own_signal
    settings = _wire.decode(settings_text)
    own_signal = settings["signal"]
    for descriptor in (_wire.CONTROL, _wire.CELLS, _wire.INTERRUPTS):
        os.set_inheritable(descriptor, False)
    os.set_blocking(_wire.INTERRUPTS, False)
    _tasks.frame_magic = bytes(settings["magic"])
    _tasks.latest = _tasks.Task(0)
    _signal.signal(own_signal, _tasks.on_interrupt_signal)
    _signal.signal(_signal.SIGINT, _on_sigint)
    sys.unraisablehook = _tasks.on_unraisable
    _cells.can_exit = settings["can_exit"]
    sys.argv[:] = [""]
    _cells.namespace["__getattr__"] = _cells.offered
    _streams.install()
    _imports.install(
        _wire.path(settings["project"]), list(map(_wire.path, settings["gist_folders"]))
    )
    start_serving()
    try:
        _serve_cells()
    finally:
        # On its way out Python drops its handlers, and a late interrupt would then kill it with
        # files unflushed.
        _signal.signal(own_signal, _signal.SIG_IGN)


def start_serving() -> None:
    _inputs.clear()
    _thread.start_new_thread(_serve_control, ())
    _wire.send(
        "ready", pid=os.getpid(), program=f"Python {sys.version.split()[0]} ({sys.executable})"
    )


def _on_sigint(signal: int, frame: object) -> None:
    if _streams.plain_cell and _streams.plain_cell.interrupt or os.getpid() != _cells.worker_pid:
        raise KeyboardInterrupt


def adopt_loop(created: SessionLoop) -> None:
    global loop
    created.add_reader(_wire.CELLS, _read_cells)
    loop = created
    if _streams.plain_cell:
        created.offer()
    os.write(_wake_writer, b".")


def _read_cells() -> None:
    _inputs.extend(_wire.receive(_wire.CELLS))
    if loop and loop.is_running():
        loop.stop()


def _serve_cells() -> None:
    while True:
        try:
            if loop:
                loop.reclaim()
            if _inputs:
                kind, message = _inputs.pop(0)
                if kind == "exit":
                    return
                if "checkpoint" in message:
                    context.copy().run(
                        _take_checkpoint, _tasks.begin(message["task"], has_stdin=False)
                    )
                else:
                    context.run(_start_cell, _cells.Cell(message))
            elif loop:
                loop.run_until_stopped()
            elif select.select([_wire.CELLS, _wake_reader], [], [])[0] == [_wire.CELLS]:
                _read_cells()
        except Exception as error:
            # If the user's code has closed our descriptors, this raises too, and the session ends
            # with that reason.
            select.select([_wire.CELLS, _wake_reader], [], [], 0)
            from repld import _errors

            _errors.report_background(
                _tasks.latest, "A signal handler raised outside any cell:", error
            )


def _take_checkpoint(task: _tasks.Task) -> None:
    try:
        from repld import _checkpoints

        _checkpoints.take(task)
    except Exception as error:
        if _tasks.running.get(task.number) is not task:
            # A rollback's worker that could not resume. As a crash, that is reported and keeps the
            # checkpoints.
            _streams.emit_block(_tasks.latest, repr(error))
            os._exit(1)
        _cells.finish(task, error)


def _start_cell(cell: _cells.Cell) -> None:
    task = _tasks.latest = _streams.plain_cell = cell.task
    _tasks.of_context.set(task)
    error = rest = None
    try:
        try:
            if loop:
                loop.offer()
            task.interrupt = _tasks.raise_here
            if task.cancelled:
                raise KeyboardInterrupt
            rest = cell.run()
        finally:
            task.interrupt = None
    except BaseException as raised:
        error = raised
    _streams.plain_cell = None
    if rest:
        from repld import _loop

        _loop.start_task(task, rest, keep_context=True)
    else:
        _cells.finish(task, error)


def _serve_control() -> None:
    while True:
        # A thread that is blocked in `read` would be woken each time that the daemon reads the
        # other end.
        select.select([_wire.CONTROL], [], [])
        for kind, message in _wire.receive(_wire.CONTROL):
            if kind == "exit":
                return
            if kind == "line":
                task = _tasks.running.get(message["task"])
                if task and task.input_wait:
                    task.input_wait.resolve(message["text"])
            elif kind == "respond":
                if on_response := _wire.awaited_responses.pop(message["id"], None):
                    on_response(message["response"])
            elif kind == "query" and "fire" in message["query"]:
                fired, triggers = message["query"]["fire"], sys.modules.get("repld._triggers")
                _wire.send(
                    "answer",
                    id=message["id"],
                    value=triggers and triggers.fire(fired["task"], fired["payload"]),
                )
            else:
                # Imports and the user's code can block, and this thread must not.
                _thread.start_new_thread(_serve_aside, (kind, message))


def _serve_aside(kind: str, message: _wire.Message) -> None:
    if kind == "run":
        from repld import _side_threads

        context.copy().run(_side_threads.run_cell, _cells.Cell(message))
    elif kind == "query":
        from repld import _queries

        _wire.send("answer", id=message["id"], value=_queries.answer(message["query"]))
