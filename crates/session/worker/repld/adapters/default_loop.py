"""Lets plain code reach the session's loop through asyncio's own functions."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from typing import Any

from repld.core import cells, tasks

_get_event_loop = asyncio.get_event_loop
_set_event_loop = asyncio.set_event_loop
_ensure_future = asyncio.ensure_future
_all_tasks = asyncio.all_tasks
_chosen_by_user: asyncio.AbstractEventLoop | None = None


def _loop_for_scheduling() -> asyncio.AbstractEventLoop:
    if asyncio._get_running_loop() or os.getpid() != cells.worker_pid:
        return _get_event_loop()
    from repld.core import event_loop

    return event_loop.session_loop()


def set_default_loop(session_loop: asyncio.AbstractEventLoop) -> None:
    """For C code such as `asyncio.Future()`, which does not go through the functions below."""
    if _chosen_by_user is None or _chosen_by_user.is_closed():
        _set_event_loop(session_loop)


@functools.wraps(_get_event_loop)
def get_event_loop(*stacklevel: int, **named_stacklevel: int) -> asyncio.AbstractEventLoop:
    user_has_one = _chosen_by_user is not None and not _chosen_by_user.is_closed()
    if user_has_one or threading.get_ident() != tasks.MAIN_THREAD:
        return _get_event_loop()
    return _loop_for_scheduling()


@functools.wraps(_set_event_loop)
def set_event_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    global _chosen_by_user
    _set_event_loop(loop)
    if threading.get_ident() == tasks.MAIN_THREAD:
        _chosen_by_user = loop


@functools.wraps(asyncio.create_task)
def create_task(coro: Any, **options: Any) -> asyncio.Task[Any]:
    return _loop_for_scheduling().create_task(coro, **options)


@functools.wraps(_ensure_future)
def ensure_future(coro_or_future: Any, *, loop: asyncio.AbstractEventLoop | None = None) -> Any:
    if loop is None and not asyncio.isfuture(coro_or_future):
        loop = (
            get_event_loop()
            if threading.get_ident() == tasks.MAIN_THREAD
            else _loop_for_scheduling()
        )
    return _ensure_future(coro_or_future, loop=loop)


@functools.wraps(_all_tasks)
def all_tasks(loop: asyncio.AbstractEventLoop | None = None) -> set[asyncio.Task[Any]]:
    return _all_tasks(loop or _loop_for_scheduling())


def adapt() -> None:
    homes: dict[Any, tuple[Any, ...]] = {
        asyncio.events: (get_event_loop, set_event_loop),
        asyncio.tasks: (create_task, ensure_future, all_tasks),
    }
    for home, functions in homes.items():
        for function in functions:
            setattr(home, function.__name__, function)
            setattr(asyncio, function.__name__, function)
    # What `gather` calls in Python 3.10 and 3.11.
    if hasattr(asyncio.events, "_get_event_loop"):
        vars(asyncio.events)["_get_event_loop"] = get_event_loop
