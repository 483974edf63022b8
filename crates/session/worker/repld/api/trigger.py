"""A function that is called again and again, one call at a time.

A plain function has a thread of its own, and an async one runs on the session's loop.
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
from repld.core import calls, cells, sharing, side_threads, tasks
from repld.core.waits import Wait
from repld.export.background import watch_new_trigger

_MAX_ERROR_KINDS = 20
live: dict[int, Trigger] = {}


class Call:
    """One call of the function. The daemon hands over the next once this one is answered."""

    def __init__(self, argument: object, answer: Callable[[bool], object]) -> None:
        self.argument = argument
        self.answer = answer
        self.has_ended = False


class Trigger:
    def __init__(
        self, kind: str, label: str, function: Callable[..., Any], source: dict[str, object]
    ) -> None:
        self.kind = kind
        self.label = label
        self.function = function
        # What the decorator returns, which must be able to take attributes.
        self.handle = function if inspect.isfunction(function) else functools.partial(function)
        # Held during a sync call, when no checkpoint may be made.
        self.calling = threading.Lock()
        self.seconds: float | None = None
        self.due = 0.0
        self._source = source
        self._handed_over: deque[Call] = deque()
        self._under_way: Call | None = None
        self._is_async = inspect.iscoroutinefunction(function)
        self._takes_argument = kind != "every" and _has_parameters(function)
        self._errors: Counter[object] = Counter()
        self._wake: Callable[[], object] = lambda: None
        self.task = tasks.Task(0)
        self.task.work = function
        self.task.rest = self._calls = 0
        self.task.on_end.append(self._end)
        self._register()
        watch_new_trigger(self.task)

    def _register(self) -> None:
        made = calls.call("trigger", label=self.label, source=self._source)
        self._renumber(made["task"])
        self.task_id = f"t{self.task.number}"
        vars(self.handle)["task_id"] = self.task_id
        if made["url"]:
            vars(self.handle)["url"] = made["url"]
        live[self.task.number] = self

    def _renumber(self, number: int) -> None:
        """Running code holds on to the task, so it stays the same object under its new number."""
        tasks.running.pop(self.task.number, None)
        begun = tasks.begin(number, has_stdin=False)
        self.task.number = number
        self.task.frame_prefix = begun.frame_prefix
        self.task.cancelled |= begun.cancelled
        tasks.running[number] = self.task

    def register_again(self) -> str:
        """After a rollback, which ended the daemon's task for it. Returns why that failed."""
        live.pop(self.task.number, None)
        self._handed_over.clear()
        try:
            self._register()
        except (OSError, ValueError) as error:
            self.cancel()
            return f"The trigger {self.label} has ended: {error}\n"
        return ""

    def __repr__(self) -> str:
        return f"<{self.task_id} {self.kind} {self.label}>"

    def start(self) -> None:
        def serve_on_thread() -> None:
            cells.finish(self.task, side_threads.attempt(self.task, self._serve))

        if self._is_async:
            background.start_on_loop(self.task, self._serve_async)
        else:
            background.start_on_thread(serve_on_thread)

    def cancel(self) -> None:
        """Stops it. A sync call that is under way runs to its end."""
        self.task.cancelled = True
        self._take_no_more_calls()
        self._wake()
        if self._is_async and self.task.interrupt and tasks.current() is not self.task:
            self.task.interrupt(None)

    def fire(self, call: Call) -> None:
        self._handed_over.append(call)
        # Checked after the hand-over, as another thread may end the trigger at any moment.
        if self.task.number in live:
            self._wake()
        else:
            self._take_no_more_calls()

    def _take_no_more_calls(self) -> None:
        live.pop(self.task.number, None)
        while call := self._take_handed_over():
            call.answer(False)

    def _end(self, task: tasks.Task) -> None:
        if self._calls:
            tasks.ended_triggers.append((self.function, task.began))
        self._answer_call()
        self._take_no_more_calls()

    def _answer_call(self) -> None:
        if call := self._under_way:
            call.answer(call.has_ended)
            self._under_way = None

    def _take_handed_over(self) -> Call | None:
        try:
            return self._handed_over.popleft()
        except IndexError:
            return None

    def _begin_call(self) -> Call | None:
        if self.seconds is None:
            self._under_way = self._take_handed_over()
        elif time.monotonic() >= self.due:
            self._under_way = Call(None, answer=lambda has_ended: None)
        return self._under_way

    def _call(self, call: Call) -> Any:
        self.task.rest = None
        self._calls += 1
        return self.function(call.argument) if self._takes_argument else self.function()

    def _time_to_tick(self) -> float | None:
        return None if self.seconds is None else max(0, self.due - time.monotonic())

    def _serve(self) -> None:
        while True:
            wait = Wait()
            self._wake = wait.resolve
            if self.task.cancelled:
                return
            sharing.hand_thread_to(None)
            call = self._begin_call()
            if call is None:
                wait.block(self._time_to_tick())
                continue
            # Between calls, an unfinished line of output is another task's.
            sharing.hand_thread_to(self.task)
            try:
                with self.calling:
                    value = self._call(call)
                self._after_call(call, _awaited(value), None)
            except (Exception, SystemExit) as error:
                self._after_call(call, None, error)

    async def _serve_async(self) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        fired = asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(fired.set)
        while not self.task.cancelled:
            fired.clear()
            call = self._begin_call()
            if call is None:
                pause = self._time_to_tick()
                await (fired.wait() if pause is None else asyncio.sleep(pause))
                continue
            try:
                self._after_call(call, await self._call(call), None)
            except (Exception, SystemExit) as error:
                self._after_call(call, None, error)

    def _after_call(self, call: Call, value: object, error: BaseException | None) -> None:
        call.has_ended = True
        self.task.rest = self._calls
        if self.seconds is not None:
            # Ticks that an overrun missed are skipped, not made up.
            now = time.monotonic()
            self.due = now + self.seconds - (now - self.due) % self.seconds
        if error is not None:
            self._report(error)
        elif value is not None:
            events.notify(value, kind=self.kind, label=self.label, task_id=self.task_id)
        self._answer_call()

    def _report(self, error: BaseException) -> None:
        """Reports an error in full once, and then only at its 3rd, 10th, 100th… time."""
        from repld.core import errors

        lines = [line for _, line in traceback.walk_tb(error.__traceback__)]
        kind: object = (type(error), lines[-1])
        if kind not in self._errors and len(self._errors) >= _MAX_ERROR_KINDS:
            kind = "other"
        self._errors[kind] += 1
        count = self._errors[kind]
        if count == 1:
            what = f"{self.label} raised, and will be called again:"
            errors.report_background(self.task, what, error)
        elif count == 3 or errors.is_power_of_ten(count):
            what = f"{self.label} has now raised {count} times: {error!r}"
            errors.report_background(self.task, what, None)


def _has_parameters(function: Callable[..., Any]) -> bool:
    try:
        return bool(inspect.signature(function).parameters)
    except ValueError:
        # Some built-in functions, such as `print` before Python 3.12, do not say.
        return True


def _awaited(value: object) -> object:
    """A plain function, such as a lambda, may hand back a coroutine."""
    if not inspect.iscoroutine(value):
        return value
    import asyncio

    from repld.core import event_loop

    future = asyncio.run_coroutine_threadsafe(value, event_loop.session_loop())
    # A cancel releases our own kind of wait, and not that of `future.result()`.
    wait = Wait()
    future.add_done_callback(wait.resolve)
    try:
        wait.block()
        return future.result()
    finally:
        future.cancel()
