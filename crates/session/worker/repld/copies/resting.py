"""Brings work to a point at which it can be copied."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from repld.core import stacks, tasks
from repld.core.handover import Refusal
from repld.core.waits import Wait

_PATIENCE = 1.0


def live_triggers() -> list[Any]:
    registry = sys.modules.get("repld.api.trigger")
    return list(registry.live.values()) if registry else []


@contextlib.contextmanager
def triggers() -> Iterator[None]:
    """Each rollback would repeat the rest of a call that was under way."""
    with contextlib.ExitStack() as held:
        for trigger in live_triggers():
            if not trigger.calling.acquire(timeout=_PATIENCE):
                raise Refusal(
                    f"the trigger {trigger.task_id} is in a call. Try again, or cancel it"
                )
            held.callback(trigger.calling.release)
        yield


@contextlib.contextmanager
def other_event_loops() -> Iterator[None]:
    """Before Python 3.12, asyncio forgets which loop a thread runs once the pid has changed."""
    over: list[Wait] = []

    def rest(loop: Any, arrived: Wait, go_on: Wait) -> None:
        arrived.resolve(True)
        go_on.block()
        sys.modules["asyncio"]._set_running_loop(loop)

    try:
        for loop in _loops_on_other_threads() if sys.version_info < (3, 12) else []:
            over.append(Wait())
            loop.call_soon_threadsafe(rest, loop, arrived := Wait(), over[-1])
            if not arrived.block(_PATIENCE) and loop.is_running():
                raise Refusal("an asyncio loop on another thread is blocked. Try again later")
        yield
    finally:
        for go_on in over:
            go_on.resolve()


def _loops_on_other_threads() -> list[Any]:
    return [
        frame.f_locals["self"]
        for thread, innermost in sys._current_frames().items()
        if thread != tasks.MAIN_THREAD and thread not in tasks.own_threads
        for frame in stacks.of_thread(innermost)
        if frame.f_code.co_name == "run_forever"
        and frame.f_code.co_filename.endswith("asyncio/base_events.py")
    ]
