"""Tasks that code starts for itself."""

from __future__ import annotations

import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Union

from repld.core import calls, cells, side_threads, tasks

_Work = Union[Awaitable[object], Callable[[], object]]


def name_of(work: object) -> str:
    return str(getattr(getattr(work, "func", work), "__name__", type(work).__name__))


def start_on_loop(task: tasks.Task, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
    from repld.core import event_loop

    context = contextvars.copy_context()
    context.run(tasks.of_context.set, task)
    context.run(event_loop.start_task, task, work)


def start_on_thread(work: Callable[[], object]) -> None:
    tasks.start_own_thread(contextvars.copy_context().run, work)


def defer(work: _Work | None = None, label: str | None = None, *, coro: _Work | None = None) -> str:
    """Runs a coroutine, or a function on its own thread, as a task.

    Returns the task's id; its end is pushed. `coro` is another name for `work`.
    """
    return _start(coro if work is None else work, label)


def _start(work: _Work | None, label: str | None) -> str:
    if not (inspect.isawaitable(work) or callable(work)):
        raise TypeError(
            f"defer takes a coroutine or a function, not {type(work).__name__}; "
            "did you call the function?"
        )
    task = tasks.begin(calls.call("defer", label=str(label or name_of(work))), has_stdin=False)
    task.work = work
    tasks.current().record(deferred=task.number)

    async def finish_awaiting(awaitable: Awaitable[object]) -> None:
        cells.show_value(task, await awaitable)

    def call(function: Callable[[], object]) -> None:
        returned: list[Awaitable[object]] = []

        def run() -> None:
            value = function()
            if inspect.isawaitable(value):
                returned.append(value)
            else:
                cells.show_value(task, value)

        error = side_threads.attempt(task, run)
        if returned and not error:
            start_on_loop(task, lambda: finish_awaiting(returned[0]))
        else:
            cells.finish(task, error)

    if inspect.isawaitable(work):
        start_on_loop(task, lambda: finish_awaiting(work))
    else:
        start_on_thread(lambda: call(work))
    return f"t{task.number}"
