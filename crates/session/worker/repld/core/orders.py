"""The daemon's rarer orders, which start-up does not pay for."""

from __future__ import annotations

from repld.core import cells, sources, streams, tasks, wire, worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


def carry_out(kind: str, message: wire.Message) -> None:
    """Runs on a thread of its own."""
    if kind == "run":
        worker.context.copy().run(_run_beside, cells.Cell(message))
    elif kind == "children":
        from repld.core import children

        children.report(message["task"])
    elif kind == "free_results":
        from repld.core import results

        results.free_all()
    elif "fire" in message["query"]:
        # The control thread fires triggers itself, so this session has none.
        wire.send("answer", id=message["id"], value=False)
    elif "where" in message["query"]:
        from repld.core import whereabouts

        place = whereabouts.of_task(message["query"]["where"])
        wire.send("answer", id=message["id"], value={"place": place})
    else:
        from repld.core import queries

        wire.send("answer", id=message["id"], value=queries.answer(message["query"]))


def _run_beside(cell: cells.Cell) -> None:
    try:
        from repld.core import side_threads

        side_threads.run_cell(cell)
    except Exception as error:
        # Our own part failed, as when no descriptor is left to import with. The task must end.
        if not cell.task.done:
            cells.finish(cell.task, error)


def compile_file(path: str) -> list[CodeType]:
    import tokenize

    try:
        with tokenize.open(path) as stream:
            text = stream.read()
    except (SyntaxError, UnicodeError):
        raise UnicodeError(f"{path} is not UTF-8; save it as UTF-8") from None
    cells.namespace["__file__"] = path
    return sources.statements(text, path, show_last=False)


def take_step(step: str, number: int) -> None:
    """Makes a checkpoint, or ends the task that stands for this copy's start."""
    if step == "arrive":
        text, worker.on_arrival = worker.on_arrival, ""
        cells.finish_with_text(number, text)
        return
    from repld.core import handover

    pid = cells.worker_pid
    try:
        from repld.copies import checkpoints

        checkpoints.take(number)
    except Exception as error:
        if pid != cells.worker_pid:
            raise
        streams.emit_block(
            tasks.Task(number), f"No checkpoint was made: {handover.reason_of(error)}."
        )
        wire.send("done", task=number, outcome="error")


def make_offshoot(tag: int) -> None:
    from repld.core import handover

    try:
        from repld.copies import offshoots
    except Exception as error:
        # This Python has no ctypes, or a cell has broken the import system.
        for purpose in (handover.FORK, handover.SCRATCH):
            with handover.order(purpose, tag) as order:
                handover.refuse(order, error)
    else:
        offshoots.make(tag)
