"""The session's event loop.

It runs on the main thread between cells, and on a standby thread during a slow one.
"""

from __future__ import annotations

import asyncio
import contextvars
import os
import selectors
import signal
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Coroutine
from types import FrameType
from typing import Any, Callable

from repld.adapters import default_loop
from repld.core import cells, children, tasks, wire, worker

# Shorter cells keep the loop stopped, so they never share the interpreter with its callbacks.
_LEND_AFTER = 0.02
# A plain cell schedules work without waking the loop, so a lent loop looks this often.
_LENT_POLL = 0.005
_BLOCKED_AFTER = 1.0
_ASYNCIO_FOLDER = os.path.dirname(asyncio.__file__)
_creating = threading.Lock()
_owners: weakref.WeakKeyDictionary[asyncio.Task[Any], tasks.Task] = weakref.WeakKeyDictionary()


class _Selector(selectors.DefaultSelector):
    loop: SessionLoop

    def select(self, timeout: float | None = None) -> Any:
        loop = self.loop
        loop.busy_since = None
        if loop.lent and (timeout is None or timeout > _LENT_POLL):
            timeout = _LENT_POLL
        ready = super().select(timeout)
        loop.busy_since = time.monotonic()
        if not loop.active.is_set():
            loop.active.set()
        return ready


class _ReadyCallbacks(deque[asyncio.Handle]):
    """The loop's queue, which notices when the loop's thread passes to another task."""

    owner: tasks.Task | None = None

    def popleft(self) -> asyncio.Handle:
        handle: Any = deque.popleft(self)
        owner = handle._context and handle._context.get(tasks.of_context)
        if owner is not self.owner:
            self.owner = owner
            children.hand_thread_to(owner)
        return handle  # type: ignore[no-any-return]


class SessionLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.selector = _Selector()
        self.selector.loop = self
        super().__init__(self.selector)
        self._ready = _ReadyCallbacks()
        self.busy_since: float | None = None
        self.thread: int | None = None
        self.lent = False
        self.cell_tasks: set[asyncio.Task[Any]] = set()
        self._offered_at: float | None = None
        # The loop holds tasks weakly, and a cell's bare `create_task(...)` keeps no reference.
        self._started_by_cells: set[asyncio.Task[Any]] = set()
        self.start_threads()

    def start_threads(self) -> None:
        self.active = threading.Event()
        self._offered = threading.Event()
        self._held_by_standby = threading.Lock()
        for target in (self._stand_by, self._watch_for_blocking):
            tasks.start_own_thread(target)

    def own_descriptors(self) -> list[int]:
        return [end.fileno() for end in (self._ssock, self._csock)]  # type: ignore[attr-defined]

    def renew(self) -> None:
        """After a fork, which shares the epoll set and ends the threads."""
        old, self.selector = self.selector, _Selector()
        self.selector.loop, self._selector = self, self.selector
        for key in list(old.get_map().values()):
            self.selector.register(key.fileobj, key.events, key.data)
        old.close()
        self.start_threads()

    def offer(self) -> None:
        """A plain cell has the main thread: the standby may take the loop if that lasts."""
        self._offered_at = time.monotonic()
        if threading.get_ident() == tasks.MAIN_THREAD:
            default_loop.set_default_loop(self)
        if not self._offered.is_set():
            self._offered.set()

    def reclaim(self) -> None:
        self._offered_at = None
        while not self._held_by_standby.acquire(timeout=_LENT_POLL if self.lent else 0):
            self.call_soon_threadsafe(lambda: self.stop() if self.lent else None)
        self._held_by_standby.release()

    def _stand_by(self) -> None:
        while self._offered.wait():
            time.sleep(_LEND_AFTER / 2)
            with self._held_by_standby:
                self._offered.clear()
                offered_at = self._offered_at
                if offered_at is None:
                    continue
                self._offered.set()
                if time.monotonic() - offered_at >= _LEND_AFTER:
                    self.lent = True
                    self.run_until_stopped()
                    self.lent = False

    def run_until_stopped(self) -> None:
        try:
            self._run_here()
        except (SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
            if cells.can_exit and isinstance(error, SystemExit):
                raise
            # asyncio lets these out of the loop, but also stores them in the task, where they are
            # reported.
            return

    def _run_here(self) -> None:
        self.thread = threading.get_ident()
        self._ready.owner = None
        try:
            super().run_forever()
        finally:
            children.hand_thread_to(None)
            self.busy_since = self.thread = None

    def run_forever(self) -> None:
        """A plain cell may drive the loop itself, as with
        `get_event_loop().run_until_complete(...)`.
        """
        self._drive(self._run_here)

    def run_until_complete(self, future: Any) -> Any:
        return self._drive(lambda: super(SessionLoop, self).run_until_complete(future))

    def _drive(self, run: Callable[[], Any]) -> Any:
        if threading.get_ident() != tasks.MAIN_THREAD:
            raise RuntimeError(
                "the session's event loop is in use; call asyncio.run() on this thread"
            )
        if self._offered_at is None:
            return run()
        self.reclaim()
        try:
            return run()
        finally:
            self.offer()

    def close(self) -> None:
        """The loop lasts as long as the session, whatever a pasted script does at its end."""

    def __del__(self, _warn: object = None) -> None:
        """Never closed, so there is nothing to warn of."""

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        created: asyncio.Task[Any] = super().create_task(coro, **options)
        _owners[created] = tasks.current()
        if self.thread != threading.get_ident():
            self._write_to_self()  # type: ignore[attr-defined]
        elif asyncio.current_task(self) not in self.cell_tasks:
            return created
        self._started_by_cells.add(created)
        created.add_done_callback(self._report_if_unseen)
        return created

    def _report_if_unseen(self, ended: asyncio.Task[Any]) -> None:
        """asyncio reports a failure only when the task is collected, which a variable can put off
        for ever.
        """
        self._started_by_cells.discard(ended)
        if not ended._log_traceback:
            return
        if _owner(ended).done:
            self.default_exception_handler({"exception": ended.exception(), "future": ended})
        else:
            self.call_later(0.1, self._report_if_unseen, ended)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        from repld.core import errors

        source = context.get("future") or context.get("task")
        if isinstance(source, asyncio.Task) and context.get("exception"):
            what = (
                "Background task "
                f"{getattr(source.get_coro(), '__qualname__', source.get_name())}() raised:"
            )
        else:
            what = context.get("message", "The event loop caught an error")
        errors.report_background(_owner(source), what, context.get("exception"))

    def _watch_for_blocking(self) -> None:
        reported = None
        while self.active.wait():
            self.active.clear()
            time.sleep(_BLOCKED_AFTER / 4)
            since, thread = self.busy_since, self.thread
            if reported and reported != since:
                reported = None
                wire.send("unblocked")
            if since is None or thread is None:
                continue
            self.active.set()
            owner = _owner(asyncio.current_task(self))
            if owner.interrupt_is_pending:
                # The task's next step was ahead of its cancel in the loop's queue, and does not
                # return. The daemon
                # repeats only its own interrupts, not those of a trigger's `cancel()`.
                signal.pthread_kill(tasks.MAIN_THREAD, worker.own_signal)
            if reported or time.monotonic() - since < _BLOCKED_AFTER:
                continue
            from repld.core import errors

            frame = sys._current_frames().get(thread)
            if frame and not owner.input_wait:
                reported = since
                wire.send("blocked", task=owner.number, stack=errors.describe_stack(frame))
            del frame


def _owner(task: object) -> tasks.Task:
    return _owners.get(task, tasks.latest) if isinstance(task, asyncio.Task) else tasks.latest


def session_loop() -> SessionLoop:
    with _creating:
        if worker.loop is None:
            worker.adopt_loop(SessionLoop())
    assert worker.loop is not None
    return worker.loop


def interrupter(task: tasks.Task, running: asyncio.Task[Any]) -> Callable[[FrameType | None], None]:
    """Cancels at the next `await`, or at once where the task's code is keeping the loop from
    getting there.
    """
    loop = session_loop()

    def cancel_if_pending() -> None:
        if task.interrupt_is_pending:
            task.interrupt_is_pending = False
            running.cancel()

    def interrupt(frame: FrameType | None) -> None:
        stepping, thread = asyncio.current_task(loop), loop.thread
        if thread not in (None, tasks.MAIN_THREAD):
            frame = sys._current_frames().get(thread or 0)
        filename = frame.f_code.co_filename if frame else _ASYNCIO_FOLDER
        blocking = (
            stepping
            and _owner(stepping) is task
            and not filename.startswith((_ASYNCIO_FOLDER, "<repld.core.event_loop"))
        )
        task.interrupt_is_pending = not blocking
        if not blocking:
            loop.call_soon_threadsafe(cancel_if_pending)
        elif stepping is not running:
            loop.call_soon_threadsafe(running.cancel)
        if blocking and thread == tasks.MAIN_THREAD:
            raise asyncio.CancelledError
        if blocking and thread:
            tasks.interrupt_thread(task, thread, asyncio.CancelledError)

    return interrupt


def start_task(
    task: tasks.Task, work: Callable[[], Coroutine[Any, Any, object]], keep_context: bool = False
) -> None:
    """Runs `work` on the session's loop as `task`.

    Callable from any thread, in the task's context.
    """
    loop = session_loop()

    async def run() -> None:
        running = asyncio.current_task()
        assert running is not None
        loop.cell_tasks.add(running)
        loop.call_soon(lambda: None if task.done else wire.send("suspended", task=task.number))
        before, error = contextvars.copy_context(), None
        try:
            try:
                task.interrupt = interrupter(task, running)
                if task.cancelled:
                    raise asyncio.CancelledError
                await work()
            finally:
                task.interrupt, task.interrupt_is_pending = None, False
        except BaseException as raised:
            error = raised
        loop.cell_tasks.discard(running)
        if keep_context and tasks.latest is task:
            for variable, value in contextvars.copy_context().items():
                if variable not in before or before[variable] is not value:
                    worker.context.run(variable.set, value)
        cells.finish(task, error)

    loop.call_soon_threadsafe(lambda: loop.create_task(run()))
