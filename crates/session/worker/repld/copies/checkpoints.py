"""A checkpoint is a paused fork of the worker.

A rollback forks that again, so it can be used any number of times.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any

from repld.copies import journal, threads
from repld.copies.descriptors import Descriptors, Refusal
from repld.core import cells, children, streams, tasks, wire, worker

_TIME_FOR_TRIGGERS = 1.0
_NAMED = 8
_copies: set[int] = set()


def take(task: tasks.Task) -> None:
    """Ends `task`.

    It also returns in each worker that a rollback makes, having ended the rollback's task.
    """
    registry = sys.modules.get("repld.api.trigger")
    triggers = list(registry.live.values()) if registry else []
    try:
        with contextlib.ExitStack() as held:
            for trigger in triggers:
                if not trigger.calling.acquire(timeout=_TIME_FOR_TRIGGERS):
                    raise Refusal(
                        f"the trigger {trigger.task_id} is in a call. Try again, or cancel it"
                    )
                held.callback(trigger.calling.release)
            copy = _Copy()
            pid = copy.fork()
    except (Refusal, OSError) as refusal:
        streams.emit_block(task, f"No checkpoint was made: {refusal}.")
        del tasks.running[task.number]
        wire.send("done", task=task.number, outcome="error")
        return
    if pid:
        wire.send("checkpoint", task=task.number, pid=pid)
        _say(task, "A rollback will not bring back", copy.losses())
    else:
        del tasks.running[task.number]
        task = tasks.latest = tasks.begin(_rejoin(), has_stdin=False)
        tasks.of_context.set(task)
        unbound = copy.resume()
        worker.start_serving()
        for trigger in triggers:
            trigger.register_again()
        _say(
            task,
            "Not rolled back",
            {"files written": copy.written(), **copy.losses(), "servers": unbound},
        )
    cells.finish(task, None)


class _Copy:
    def __init__(self) -> None:
        for pid in list(_copies):
            with contextlib.suppress(ChildProcessError):
                if os.waitpid(pid, os.WNOHANG)[0] == 0:
                    continue
            _copies.discard(pid)
        own = [
            *range(wire.INTERRUPTS + 1),
            journal.descriptor,
            *(worker.runner.own_descriptors() if worker.runner else ()),
        ]
        self.descriptors = Descriptors(own)
        self.threads = threads.Threads()
        self.children = _children()
        self.calls = len(wire.awaited_responses)
        with open("/proc/self/maps", errors="replace") as maps:
            mappings = [line.split(maxsplit=5) for line in maps]
        self.shared_memory = [
            fields[-1].strip().removesuffix(" (deleted)")
            for fields in mappings
            if fields[1] == "rw-s"
        ]
        threads.end_openmp_pools(
            {fields[-1].strip() for fields in mappings if "/libgomp" in fields[-1]}
        )
        self.journal_start = journal.begin()
        # A fork seeds it anew.
        get_state = getattr(sys.modules.get("random"), "getstate", None)
        self.random = get_state() if get_state else None

    def fork(self) -> int:
        """Returns the copy's pid; and 0, in a new process, at each rollback."""
        streams.flush()
        with warnings.catch_warnings():
            # Python warns of a fork with threads, which is what this module sees to.
            warnings.simplefilter("ignore", DeprecationWarning)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                if pid := os.fork():
                    _copies.add(pid)
                    self.threads.note_native()
                else:
                    self._pause()
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return pid

    def _pause(self) -> None:
        try:
            os.setsid()
            self.descriptors.detach()
            while True:
                if signal.sigwait({signal.SIGCHLD, worker.settings["signal"]}) != signal.SIGCHLD:
                    if os.fork() == 0:
                        return
                    continue
                with contextlib.suppress(ChildProcessError):
                    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                        wire.send("reaped", pid=ended[0], status=ended[1])
        except BaseException:
            os._exit(1)

    def resume(self) -> list[str]:
        cells.worker_pid = os.getpid()
        children.forget_all()
        os.setsid()
        unbound = self.descriptors.resume()
        if self.random:
            sys.modules["random"].setstate(self.random)
        self.threads.renew_pools()
        if self.children and "subprocess" in sys.modules:
            _disown(self.children)
        if worker.runner:
            worker.runner.renew()
        while wire.awaited_responses:
            wire.awaited_responses.popitem()[1](
                {"Err": {"class": "RuntimeError", "message": "cut by a rollback"}}
            )
        return unbound

    def written(self) -> list[str]:
        touched = journal.since(self.journal_start)
        warned = {**dict.fromkeys(touched, ""), **self.descriptors.changed_files()}
        here = os.getcwd() + "/"
        return [
            path.removeprefix(here) + (note if os.path.exists(path) else " (gone)")
            for path, note in warned.items()
        ]

    def losses(self) -> dict[str, Iterable[str]]:
        return {
            "threads": self.threads.lost,
            "open connections": self.descriptors.connections.values(),
            "child processes": [f"{name} (pid {pid})" for pid, name in self.children.items()],
            "shared memory": self.shared_memory,
            "waits for a gate or the browser": [f"{self.calls}, which will raise"]
            if self.calls
            else [],
        }


def _rejoin() -> int:
    """Skips what was meant for the last worker, up to a NUL and the rollback's task number."""
    wire.send("resumed_as", pid=os.getpid())
    with contextlib.suppress(BlockingIOError):
        os.read(wire.INTERRUPTS, 1 << 20)
    for descriptor in (wire.CONTROL, wire.CELLS):
        while b"\0" not in (chunk := os.read(descriptor, 1 << 16)):
            if not chunk:
                os._exit(0)
        rest = chunk.partition(b"\0")[2]
        while b"\n" not in rest:
            rest += os.read(descriptor, 1) or b"\n"
    return int(rest.partition(b"\n")[0])


def _children() -> dict[int, str]:
    found = {}
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/children") as listing:
            for pid in set(map(int, listing.read().split())) - _copies:
                with open(f"/proc/{pid}/comm") as comm:
                    found[pid] = comm.read().strip()
    return found


def _disown(pids: Collection[int]) -> None:
    """`Popen` would report status 0 for a process that is not its child."""
    popen = sys.modules["subprocess"].Popen

    def checked(process: Any, method: Any, *arguments: object, **options: object) -> object:
        if process.pid in pids and process.returncode is None:
            raise ChildProcessError(
                f"since a rollback, pid {process.pid} is not a child of this session; use os.kill"
            )
        return method(process, *arguments, **options)

    for name in ("poll", "wait"):
        setattr(popen, name, functools.partialmethod(checked, getattr(popen, name)))


def _say(task: tasks.Task, heading: str, groups: dict[str, Iterable[str]]) -> None:
    parts = []
    for title, group in groups.items():
        if names := list(dict.fromkeys(group)):
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            parts.append(f"{title}: {', '.join(names[:_NAMED])}{more}")
    if parts:
        streams.emit_block(task, f"{heading}: {'; '.join(parts)}.")
