"""The session's event loop, and tasks on it."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import sys
import threading
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any

from repld.core import cells, loop_watch, sharing, stray_tasks, tasks, wire, worker
from repld.core.loop_runner import Runner, default_loop
from repld.core.unmocked import os

_ASYNCIO_FOLDER = os.path.dirname(asyncio.__file__)
_creating = threading.Lock()
# The unfinished tasks that were started on a loop.
_loop_of: dict[tasks.Task, asyncio.AbstractEventLoop] = {}


def session_runner() -> Runner:
    with _creating:
        runner = worker.runner
        if runner and runner.loop.is_closed():
            runner.retire()
            abandon(runner.loop, RuntimeError("Event loop is closed"))
        if not runner or runner.is_retired:
            runner = worker.runner = Runner(_unused_default_loop(), stray_tasks.report)
            if tasks.plain_cell:
                runner.offer()
            worker.wake_main_thread()
        return runner


def session_loop() -> Any:
    return session_runner().loop


def _unused_default_loop() -> Any:
    """What earlier cells made may be bound to it, as a queue is on Python 3.9."""
    loop = default_loop()
    is_usable = type(loop) is asyncio.SelectorEventLoop and not loop.is_running()
    # A loop that we gave up on has our queue.
    return loop if is_usable and not hasattr(loop._ready, "owner") else None


def abandon(loop: asyncio.AbstractEventLoop, error: BaseException) -> None:
    """Ends the tasks of a loop that cannot run any more."""
    from repld.core import errors

    for task in [task for task, its_loop in _loop_of.copy().items() if its_loop is loop]:
        _finish(task, error)
    what = "The event loop cannot run, so all work on it has ended. The next await gets a new one:"
    errors.report_unless_frequent(tasks.latest, what, error)


def _finish(task: tasks.Task, error: BaseException | None) -> None:
    if _loop_of.pop(task, None):
        cells.finish(task, error)


class _Interrupter:
    """Cancels at the next `await`, or at once where the task's code does not get there."""

    def __init__(self, task: tasks.Task, running: asyncio.Task[Any], runner: Runner) -> None:
        self._task = task
        self._running = running
        self._runner = runner

    def __call__(self, frame: FrameType | None) -> None:
        task = self._task
        loop = self._runner.loop
        thread = self._runner.thread
        if task.earlier_sigint_handler and tasks.get_ident() == tasks.MAIN_THREAD:
            from repld.core import sigint

            if sigint.takes_cancel(task):
                loop._write_to_self()
                return
        if thread != tasks.MAIN_THREAD:
            frame = sys._current_frames().get(thread or 0)
        if not (thread and self._is_blocking(frame)):
            task.interrupt_is_pending = True
            loop.call_soon_threadsafe(self._cancel_if_pending)
            return
        task.interrupt_is_pending = False
        if asyncio.current_task(loop) is not self._running:
            loop.call_soon_threadsafe(self._running.cancel)
        if thread == tasks.MAIN_THREAD:
            raise asyncio.CancelledError
        from repld.core import side_threads

        side_threads.interrupt_thread(task, thread, asyncio.CancelledError)

    def _is_blocking(self, frame: FrameType | None) -> bool:
        if frame is None or frame.f_code.co_filename.startswith((_ASYNCIO_FOLDER, *_LOOP_FILES)):
            return False
        owner = loop_watch.owner_of_callback(loop_watch.callback_frames(frame))
        return owner is self._task and asyncio.current_task(self._runner.loop) is not None

    def _cancel_if_pending(self) -> None:
        if self._task.interrupt_is_pending:
            self._task.interrupt_is_pending = False
            self._running.cancel()


_LOOP_FILES = ("<repld.core.event_loop", "<repld.core.loop_")


def start_task(
    task: tasks.Task, work: Callable[[], Coroutine[Any, Any, object]], keep_context: bool = False
) -> None:
    """Runs `work` on the session's loop as `task`.

    Callable from any thread, in the task's context.
    """

    def announce_suspension() -> None:
        if not task.done:
            wire.send("suspended", task=task.number)

    async def run() -> None:
        task.on_loop = running = asyncio.current_task()
        assert running is not None
        runner.loop.call_soon(announce_suspension)
        before = contextvars.copy_context()
        error = None
        try:
            try:
                task.interrupt = _Interrupter(task, running, runner)
                if task.cancelled:
                    raise asyncio.CancelledError
                await work()
            finally:
                task.interrupt = None
                task.interrupt_is_pending = False
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        if keep_context and tasks.latest is task:
            _keep_context_changes(before)
        _finish(task, error)

    def end_if_never_begun(ended: asyncio.Task[None]) -> None:
        """As when other code cancels every task on the loop."""
        _finish(task, asyncio.CancelledError() if ended.cancelled() else ended.exception())

    def create() -> None:
        coroutine = run()
        try:
            created = asyncio.tasks.Task(coroutine, loop=runner.loop)
            created.add_done_callback(end_if_never_begun, context=contextvars.Context())
            stray_tasks.leave_alone(created)
        except Exception as error:
            coroutine.close()
            _finish(task, error)

    task.thread = None
    try:
        runner = session_runner()
        _loop_of[task] = runner.loop
        if task is not tasks.latest:
            sharing.begin()
            runner.tell_tasks_apart(True)
        runner.loop.call_soon_threadsafe(create)
    except Exception as error:
        _loop_of.pop(task, None)
        cells.finish(task, error)


def _keep_context_changes(before: contextvars.Context) -> None:
    """Later cells see the context variables that this one set."""
    for variable, value in contextvars.copy_context().items():
        if variable not in before or before[variable] is not value:
            # The context is in use if a plain cell has begun meanwhile.
            with contextlib.suppress(RuntimeError):
                worker.context.run(variable.set, value)
