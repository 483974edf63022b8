"""Notices async code that keeps the loop from running anything else.

It looks at the loop's thread a few times a second, which costs the loop's callbacks nothing.
"""

from __future__ import annotations

import signal
import sys
from time import monotonic, sleep
from types import FrameType
from typing import TYPE_CHECKING, Any

from repld.core import stacks, tasks, wire, worker
from repld.core.waits import Doorbell

if TYPE_CHECKING:
    from repld.core.loop_runner import Runner

_BLOCKED_AFTER = 1.0
_LOOK_EVERY = 0.25


def callback_frames(innermost: FrameType | None) -> list[FrameType]:
    """The frames of the callback that a loop's thread is in, from asyncio's call of it on."""
    frames = stacks.of_thread(innermost)
    for index, frame in enumerate(frames):
        code = frame.f_code
        if code.co_name == "_run" and code.co_filename.endswith("asyncio/events.py"):
            return frames[index:]
    return []


def owner_of_callback(frames: list[FrameType]) -> tasks.Task | None:
    from repld.core.loop_runner import owner_of

    return owner_of(frames[0].f_locals.get("self")) if frames else None


class Watch:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._has_run = Doorbell()
        # The callback that was running at the last look, and when it was first seen.
        self._callback: FrameType | None = None
        self._since = 0.0
        self._is_reported = False
        tasks.start_own_thread(self._keep_watch)

    def wake(self) -> None:
        self._has_run.ring()

    def _keep_watch(self) -> None:
        while not self._runner.is_retired:
            self._has_run.forget()
            vars(self._runner.loop)["_process_events"] = self._notice_turn
            sleep(_LOOK_EVERY)
            self._look()
            if self._callback is None and not self._runner.is_retired:
                self._has_run.wait()
        vars(self._runner.loop).pop("_process_events", None)

    def _notice_turn(self, events: Any) -> None:
        """Takes the place of a method that the loop calls at each turn, for one turn."""
        loop = self._runner.loop
        vars(loop).pop("_process_events", None)
        self.wake()
        loop._process_events(events)

    def _look(self) -> None:
        frames = callback_frames(sys._current_frames().get(self._runner.thread or 0))
        callback = frames[0] if frames else None
        if callback is not self._callback:
            self._callback = callback
            self._since = monotonic() - _LOOK_EVERY / 2
            if self._is_reported:
                self._is_reported = False
                wire.send("unblocked")
        if callback is None:
            return
        owner = owner_of_callback(frames) or tasks.latest
        if owner.interrupt_is_pending:
            # This step was ahead of its task's cancel in the loop's queue, and does not return.
            # The daemon repeats only its own interrupts, not those of a trigger's `cancel()`.
            signal.pthread_kill(tasks.MAIN_THREAD, worker.settings["signal"])
        is_asking = any(task.input_wait for task in list(tasks.running.values()))
        if is_asking:
            self._since = monotonic()
        if not self._is_reported and monotonic() - self._since >= _BLOCKED_AFTER:
            from repld.core import tracebacks

            self._is_reported = True
            wire.send("blocked", task=owner.number, stack=tracebacks.of_stack(frames[1:]))
