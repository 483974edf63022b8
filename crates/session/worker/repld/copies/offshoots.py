"""Copies that run beside the worker: forks, and those for scratch cells."""

from __future__ import annotations

import contextlib
from typing import Any

from repld.copies import files, finalizers, notes, parents_work
from repld.copies.making import Copy
from repld.core import cells, handover, streams, tasks, wire, worker
from repld.current.heap import Heap


def make(tag: int) -> None:
    """Between cells."""
    for purpose in (handover.FORK, handover.SCRATCH):
        _make(purpose, tag)


def make_scratches_now() -> bool:
    """In a signal handler that has interrupted a cell. Returns whether this process is a copy."""
    try:
        for output in streams.outputs.values():
            with contextlib.suppress(OSError, ValueError):
                output.flush()
    except RuntimeError:
        # The cell is in the middle of a write. The daemon will signal again.
        return False
    for tag in handover.tags_of(handover.SCRATCH):
        runner = worker.runner
        may_be_lent = runner and runner.thread != tasks.MAIN_THREAD
        if runner and may_be_lent:
            runner.reclaim()
        is_copy = False
        try:
            is_copy = _make(handover.SCRATCH, tag)
        finally:
            if runner and may_be_lent and not is_copy:
                runner.offer()
        if is_copy:
            parents_work.step_out_of_the_cell()
            return True
    return False


def _make(purpose: int, tag: int) -> bool:
    with handover.order(purpose, tag) as order:
        if not order:
            return False
        try:
            copy = Copy(order)
        except Exception as error:
            handover.refuse(order, error)
            return False
    if copy.is_here and purpose == handover.FORK:
        copy.settle_as_fork()
    elif copy.is_here:
        finalizers.spare_all_variables()
        cells.after_task.append(_flush_files)
        cells.after_task.append(lambda task: _remark(task, _repeated_by(copy.threads)))
        cells.after_failure.append(lambda task: _remark(task, copy.left_to_parent()))
    return copy.is_here


def _flush_files(task: tasks.Task) -> None:
    """The copy is killed as soon as its cell has ended."""
    with contextlib.suppress(handover.Refusal):
        files.OpenFiles(set()).flush(Heap())


def _repeated_by(threads: list[Any]) -> str:
    def has_written(thread: Any) -> bool:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread.native_id}/io") as counts:
            return "syscw: 0\n" not in counts.read()
        return False

    names = [thread.name for thread in threads if has_written(thread)]
    return notes.sentence("What these wrote meanwhile, they wrote twice", {"threads": names})


def _remark(task: tasks.Task, text: str) -> None:
    if text:
        wire.send("remark", task=task.number, text=f"This ran in a copy. {text.strip()}")
