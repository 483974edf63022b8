"""Looks after the asyncio tasks that a cell leaves behind.

The loop holds tasks weakly, and a bare `create_task(...)` keeps no reference. And asyncio reports a
failure only when the task is collected, which a variable can put off for ever.
"""

from __future__ import annotations

import asyncio
import contextvars
import weakref
from typing import Any

from repld.core import cells, stacks, tasks, worker

_MOST_IN_A_LIST = 1000
_owners: dict[asyncio.Task[Any], tasks.Task] = {}
_our_own: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()


def leave_alone(own: asyncio.Task[Any]) -> None:
    _our_own.add(own)


def _owner(stray: object) -> tasks.Task | None:
    if not isinstance(stray, asyncio.Task):
        return None
    # Tasks give out their context from Python 3.12.
    context: Any = getattr(stray, "get_context", dict)() or {}
    return _owners.get(stray) or context.get(tasks.of_context)


def _keep_strays(task: tasks.Task) -> None:
    if worker.runner is None:
        return
    loop = worker.runner.loop
    named = {stray for stray in _in_variables(task) if stray.get_loop() is loop}
    for stray in asyncio.all_tasks(loop) | named:
        is_new = stray not in _owners and stray not in _our_own
        if not is_new or _owner(stray) not in (None, task):
            continue
        if stray.done():
            _report_if_unseen(stray)
            continue
        _owners[stray] = task
        # A library may yet ask for the result of a task of its own.
        if stray in named or _runs_users_code(stray):
            stray.add_done_callback(_report_soon, context=contextvars.Context())
        else:
            stray.add_done_callback(_owners.pop, context=contextvars.Context())


def _in_variables(task: tasks.Task) -> list[asyncio.Task[Any]]:
    values = []
    for name in task.names():
        value: Any = cells.namespace.get(name)
        is_short_list = type(value) in (list, tuple, set) and len(value) <= _MOST_IN_A_LIST
        values += list(value) if is_short_list else [value]
    values.append(cells.underscores.get("_"))
    return [value for value in values if issubclass(type(value), asyncio.Task)]


def _runs_users_code(stray: asyncio.Task[Any]) -> bool:
    code = getattr(stray.get_coro(), "cr_code", None)
    return code is not None and stacks.is_users(code.co_filename)


def _report_soon(ended: asyncio.Task[Any]) -> None:
    """Code that awaits the task is woken first."""

    def look() -> None:
        _report_if_unseen(ended)
        del _owners[ended]

    ended.get_loop().call_soon(look)


def _report_if_unseen(ended: asyncio.Task[Any]) -> None:
    if ended._log_traceback:
        report({"exception": ended.exception(), "future": ended})


def report(context: dict[str, Any]) -> None:
    from repld.core import errors

    source = context.get("future") or context.get("task")
    error = context.get("exception")
    if isinstance(source, asyncio.Task) and error:
        name = getattr(source.get_coro(), "__qualname__", source.get_name())
        what = f"Background task {name}() raised:"
    else:
        what = context.get("message", "The event loop caught an error")
    errors.report_unless_frequent(_owner(source) or tasks.current(), what, error)


cells.after_task.append(_keep_strays)
