"""Makes one copy, and sets the worker right in each live process that comes of it."""

from __future__ import annotations

import itertools
import os
import sys
import time
from collections.abc import Collection

from repld.copies import copier, files, finalizers, notes, parents_work, processes, resting
from repld.core import calls, cells, children, handover, streams, tasks, wire, worker
from repld.current.heap import Heap

# Another thread may be in a short transaction.
_TIME_TO_UNLOCK = 0.3


class Copy:
    """Making it raises `Refusal`, or returns both here and in the copies."""

    def __init__(self, order: list[int], kept: Collection[int] = ()) -> None:
        """`order` is as the daemon handed it over. `kept` stay shared within a session."""
        *channels, library = order
        copier.load(library)
        with resting.other_event_loops(), worker.obeying:
            heap = Heap()
            self.files = files.OpenFiles({*order})
            self.children = processes.ChildProcesses(heap)
            self.files.flush(heap)
            heap.forget()
            self.running = list(tasks.running.values())
            self.triggers = resting.live_triggers()
            self.threads = parents_work.threads_at_work()
            self.calls = len(wire.awaited_responses)
            facts = {
                "order": channels,
                "kept": [*kept, *processes.descriptors_of_trackers()],
                "databases": self.files.databases,
                "streams": self.files.streams,
                "named": processes.inodes_of_named_semaphores(),
            }
            self.result = self._copy_when_unlocked(facts)
            self.is_here = self.result.code < 0
            if self.is_here:
                # The copier has closed the rest.
                order[:] = [library]
                self._take_over()

    def _copy_when_unlocked(self, facts: dict[str, list[int]]) -> copier.Result:
        deadline = time.monotonic() + _TIME_TO_UNLOCK
        while True:
            streams.flush()
            ending = copier.raising(self.children.threads_of_pools(), SystemExit)
            stopping = copier.raising(
                parents_work.threads_of(self.running), parents_work.StandStill
            )
            actions = {
                copier.IN_ROLLBACK: ending,
                copier.IN_FORK: itertools.chain(ending, stopping),
            }
            try:
                return copier.copy(facts, actions)
            except copier.Locked as locked:
                if time.monotonic() > deadline or not tasks.is_shared:
                    raise files.explain_lock(locked.descriptor) from None
            time.sleep(0.003)

    def is_fork(self) -> bool:
        return self.result.code == copier.IN_FORK

    def _take_over(self) -> None:
        try:
            cells.worker_pid = os.getpid()
            calls.number_from(cells.worker_pid << 32)
            handover.forget_all()
            children.forget_all()
            _renumber_threads(self.result.new_thread_ids())
            self._unopened = self.files.follow_rotations()
            self.children.disown(keeps_trackers=not self.is_fork())
            if self.is_fork():
                parents_work.leave(self.running, self.triggers)
                self.files.leave_deletion_to_parent()
            while wire.awaited_responses:
                cut = {"class": "RuntimeError", "message": "this wait was not copied"}
                wire.awaited_responses.popitem()[1]({"Err": cut})
            worker.announce()
            os.write(wire.HANDOVER, str(os.getpid()).encode())
        except BaseException as error:
            try:
                os.write(wire.HANDOVER, f"the copy could not go on: {error!r}".encode())
            finally:
                os._exit(1)

    def lost(self, loss: str) -> list[str]:
        names = self.files.names
        return [names[number] for number in self.result.descriptors(loss) if number in names]

    def closed_files(self, mapped: list[str]) -> list[str]:
        """A mapping goes on without its descriptor."""
        return [path for path in self.lost("closed") + self._unopened if path not in mapped]

    def settle_as_fork(self) -> None:
        finalizers.spare_inherited()
        worker.on_arrival = self.left_to_parent()

    def left_to_parent(self) -> str:
        mapped = notes.mapped_files()
        of_triggers = [trigger.task for trigger in self.triggers]
        numbers = [task.number for task in self.running if task not in of_triggers]
        groups = {
            "running tasks": [f"t{number}" for number in numbers],
            "triggers": [trigger.label for trigger in self.triggers],
            "listening ports": self.lost("deaf"),
            "connections": self.lost("cut"),
            "files open for writing": self.closed_files(mapped),
            notes.CHILDREN: self.children.names,
        }
        left = notes.sentence("These stay with the parent", groups)
        # In WAL mode, a reader keeps no one out.
        locked = [path for path in self.lost("locked") if not _is_in_wal_mode(path)]
        in_both = {
            "threads at work": [thread.name for thread in self.threads],
            "mapped files": mapped,
            "locks for reading, which keep writers out": locked,
        }
        return left + notes.sentence("Both have", in_both)


def _is_in_wal_mode(path: str) -> bool:
    return os.path.exists(path.removesuffix("-shm") + "-shm")


def _renumber_threads(new_ids: dict[int, int]) -> None:
    if threading := sys.modules.get("threading"):
        for thread in threading.enumerate():
            thread._native_id = new_ids.get(thread.native_id, thread.native_id)
