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

from repld.core import cells, imports, streams, tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from repld.core.event_loop import SessionLoop

loop: SessionLoop | None = None
_wake_reader, _wake_writer = os.pipe()
_inputs: list[tuple[str, wire.Message]] = []
# One context for all plain cells, so that decimal precision and the like last from cell to cell.
context = Context()
own_signal = 0


def main(settings_text: str) -> None:
    global own_signal
    settings = wire.decode(settings_text)
    own_signal = settings["signal"]
    for descriptor in (wire.CONTROL, wire.CELLS, wire.INTERRUPTS):
        os.set_inheritable(descriptor, False)
    os.set_blocking(wire.INTERRUPTS, False)
    tasks.frame_magic = bytes(settings["magic"])
    tasks.latest = tasks.Task(0)
    _signal.signal(own_signal, tasks.on_interrupt_signal)
    _signal.signal(_signal.SIGINT, _on_sigint)
    sys.unraisablehook = tasks.on_unraisable
    cells.can_exit = settings["can_exit"]
    sys.argv[:] = [""]
    cells.namespace["__getattr__"] = cells.offered
    streams.install()
    imports.install(wire.path(settings["project"]), list(map(wire.path, settings["gist_folders"])))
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
    wire.send(
        "ready", pid=os.getpid(), program=f"Python {sys.version.split()[0]} ({sys.executable})"
    )


def _on_sigint(signal: int, frame: object) -> None:
    if streams.plain_cell and streams.plain_cell.interrupt or os.getpid() != cells.worker_pid:
        raise KeyboardInterrupt


def adopt_loop(created: SessionLoop) -> None:
    global loop
    created.add_reader(wire.CELLS, _read_cells)
    loop = created
    if streams.plain_cell:
        created.offer()
    os.write(_wake_writer, b".")


def _read_cells() -> None:
    _inputs.extend(wire.receive(wire.CELLS))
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
                    from repld.core import orders

                    context.copy().run(orders.take_checkpoint, message["task"])
                else:
                    context.run(_start_cell, cells.Cell(message))
            elif loop:
                loop.run_until_stopped()
            elif select.select([wire.CELLS, _wake_reader], [], [])[0] == [wire.CELLS]:
                _read_cells()
        except Exception as error:
            # If the user's code has closed our descriptors, this raises too, and the session ends
            # with that reason.
            select.select([wire.CELLS, _wake_reader], [], [], 0)
            from repld.core import errors

            errors.report_background(
                tasks.latest, "A signal handler raised outside any cell:", error
            )


def _start_cell(cell: cells.Cell) -> None:
    if tasks.has_children():
        from repld.core import children

        children.settle()
    task = tasks.latest = streams.plain_cell = cell.task
    tasks.of_context.set(task)
    error = rest = None
    try:
        try:
            if loop:
                loop.offer()
            task.interrupt = tasks.raise_here
            if task.cancelled:
                raise KeyboardInterrupt
            rest = cell.run()
        finally:
            task.interrupt = None
    except BaseException as raised:
        error = raised
    streams.plain_cell = None
    if rest:
        from repld.core import event_loop

        event_loop.start_task(task, rest, keep_context=True)
    else:
        cells.finish(task, error)


def _serve_control() -> None:
    while True:
        # A thread that is blocked in `read` would be woken each time that the daemon reads the
        # other end.
        select.select([wire.CONTROL], [], [])
        for kind, message in wire.receive(wire.CONTROL):
            if kind == "exit":
                return
            _obey(kind, message)


def _obey(kind: str, message: wire.Message) -> None:
    if kind == "line":
        task = tasks.running.get(message["task"])
        if task and task.input_wait:
            task.input_wait.resolve(message["text"])
    elif kind == "respond":
        if on_response := wire.awaited_responses.pop(message["id"], None):
            on_response(message["response"])
    elif kind == "query" and "fire" in message["query"] and "repld.api.triggers" in sys.modules:
        # In place, so that calls begin in the order in which they were sent.
        sys.modules["repld.api.triggers"].fire(message["id"], **message["query"]["fire"])
    else:
        # Imports and the user's code can block, and this thread must not.
        _thread.start_new_thread(_serve_aside, (kind, message))


def _serve_aside(kind: str, message: wire.Message) -> None:
    from repld.core import orders

    orders.carry_out(kind, message)
