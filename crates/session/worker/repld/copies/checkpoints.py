"""A checkpoint is a copy that stays paused. A rollback or a fork copies that in its turn."""

from __future__ import annotations

import os

from repld.copies import journal, notes, resting
from repld.copies.making import Copy
from repld.core import cells, handover, wire, worker


def take(number: int) -> None:
    """Ends that task, or raises. It also returns in each live process that comes of it."""
    with handover.order(handover.CHECKPOINT, number) as order, resting.triggers():
        journal_start = journal.begin()
        copy = Copy(order, kept=[journal.descriptor])
    if not copy.is_here:
        wire.send("checkpoint", task=number, pid=copy.result.code)
        losses = {"connections": copy.files.connections(), notes.CHILDREN: copy.children.names}
        cells.finish_with_text(number, notes.sentence("A rollback will not bring back", losses))
    elif copy.is_fork():
        copy.settle_as_fork()
    else:
        ended = [trigger.register_again() for trigger in copy.triggers]
        worker.on_arrival = _not_rolled_back(copy, journal_start) + "".join(ended)


def _not_rolled_back(copy: Copy, journal_start: int) -> str:
    mapped = notes.mapped_files()
    closed = copy.closed_files(mapped)
    written = journal.since(journal_start) + copy.files.changed()
    losses = {
        "files written": [
            path if os.path.exists(path) else f"{path} (gone)"
            for path in written
            if path not in closed
        ],
        "mapped files": mapped,
        "connections, now closed": copy.lost("cut"),
        "ports, now in other use": copy.lost("deaf"),
        notes.CHILDREN: copy.children.names,
        "waits for a gate or the browser": [f"{copy.calls}, which raise"] if copy.calls else [],
    }
    kept = notes.sentence("Not rolled back", losses)
    return kept + notes.sentence("Closed, so open them again", {"files written since": closed})
