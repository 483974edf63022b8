"""A function that is called again and again: one call at a time, on its own thread or on the
session's loop.
"""

from __future__ import annotations

import functools
import inspect
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from repld.api import background, events
from repld.core import calls, cells, side_threads, tasks

_MAX_PENDING = 1000
_MAX_PENDING_BYTES = 64 << 20
_MAX_ERROR_KINDS = 20
live: dict[int, Trigger] = {}


class Trigger:
    def __init__(
        self, kind: str, label: str, function: Callable[..., Any], source: dict[str, object]
    ) -> None:
        self.kind, self.label, self.function, self._source = kind, label, function, source
        self.handle = function if inspect.isfunction(function) else functools.partial(function)
        # Held during a sync call, when the process cannot be copied safely.
        self.calling = threading.Lock()
        self.seconds: float | None = None
        self.due = 0.0
        self.pending: deque[Any] = deque()
        self._is_async = inspect.iscoroutinefunction(function)
        self._takes_argument = kind != "every" and bool(inspect.signature(function).parameters)
        self._errors: Counter[object] = Counter()
        self._wake: Callable[[], object] = lambda: None
        self.task = tasks.Task(0)
        self._register()

    def _register(self) -> None:
        made = calls.call("trigger", label=self.label, source=self._source)
        self.task.renumber(made["task"])
        self.task_id = f"t{self.task.number}"
        vars(self.handle).update(
            task_id=self.task_id, **({"url": made["url"]} if made["url"] else {})
        )
        live[self.task.number] = self

    def register_again(self) -> None:
        """After a rollback, which ended the daemon's task for it, and its thread."""
        live.pop(self.task.number, None)
        try:
            self._register()
        except (OSError, ValueError) as error:
            self.cancel()
            print(f"The trigger {self.label} has ended: {error}")
            return
        if not self._is_async:
            self.start()

    def __repr__(self) -> str:
        return f"<{self.task_id} {self.kind} {self.label}>"

    def start(self) -> None:
        if self._is_async:
            background.start_on_loop(self.task, self._serve_async)
        else:
            background.start_on_thread(
                lambda: cells.finish(self.task, side_threads.attempt(self.task, self._serve))
            )

    def cancel(self) -> None:
        """Stops it. A sync call that is under way runs to its end."""
        live.pop(self.task.number, None)
        self.task.cancelled = True
        self._wake()
        if self._is_async and self.task.interrupt and tasks.current() is not self.task:
            self.task.interrupt(None)

    def fire(self, argument: Any) -> bool:
        """Returns False when too much is waiting already."""
        if self.kind == "file_changed":
            # Changes during a call make one further call.
            while self.pending:
                try:
                    argument = sorted({*self.pending.pop(), *argument})
                except IndexError:
                    break
        elif (
            len(self.pending) >= _MAX_PENDING
            or sum(len(r.body) for r in list(self.pending)) > _MAX_PENDING_BYTES
        ):
            return False
        self.pending.append(argument)
        self._wake()
        return True

    def _next_arguments(self) -> tuple[Any, ...] | None:
        if self.seconds is not None:
            return () if time.monotonic() >= self.due else None
        try:
            return (self.pending.popleft(),)[: self._takes_argument]
        except IndexError:
            return None

    def _pause(self) -> float | None:
        return None if self.seconds is None else max(0, self.due - time.monotonic())

    def _serve(self) -> None:
        try:
            while True:
                wait = tasks.Wait()
                self._wake = wait.resolve
                if self.task.cancelled:
                    return
                if (arguments := self._next_arguments()) is None:
                    wait.block(-1 if (pause := self._pause()) is None else pause)
                    continue
                try:
                    with self.calling:
                        value = self.function(*arguments)
                    self._after_call(self._resolved(value), None)
                except (Exception, SystemExit) as error:
                    self._after_call(None, error)
        finally:
            live.pop(self.task.number, None)

    @staticmethod
    def _resolved(value: object) -> object:
        """A plain function, such as a lambda, may hand back a coroutine."""
        if not inspect.iscoroutine(value):
            return value
        import asyncio

        from repld.core import event_loop

        return asyncio.run_coroutine_threadsafe(value, event_loop.session_loop()).result()

    async def _serve_async(self) -> None:
        import asyncio

        loop, fired = asyncio.get_running_loop(), asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(fired.set)
        try:
            while not self.task.cancelled:
                fired.clear()
                if (arguments := self._next_arguments()) is None:
                    await (
                        fired.wait() if (pause := self._pause()) is None else asyncio.sleep(pause)
                    )
                    continue
                try:
                    self._after_call(await self.function(*arguments), None)
                except (Exception, SystemExit) as error:
                    self._after_call(None, error)
        finally:
            live.pop(self.task.number, None)

    def _after_call(self, value: object, error: BaseException | None) -> None:
        if self.seconds is not None:
            # Ticks that an overrun missed are skipped, not made up.
            now = time.monotonic()
            self.due = now + self.seconds - (now - self.due) % self.seconds
        if error is not None:
            self._report(error)
        elif value is not None:
            events.notify(value, kind=self.kind, label=self.label, task_id=self.task_id)

    def _report(self, error: BaseException) -> None:
        from repld.core import errors

        place = (type(error), *[line for _, line in traceback.walk_tb(error.__traceback__)][-1:])
        key = place if place in self._errors or len(self._errors) < _MAX_ERROR_KINDS else "other"
        self._errors[key] += 1
        count = self._errors[key]
        if count == 1:
            errors.report_background(
                self.task, f"{self.label} raised, and will be called again:", error
            )
        elif count == 3 or str(count).rstrip("0") == "1":
            errors.report_background(
                self.task, f"{self.label} has now raised {count} times: {error!r}", None
            )
