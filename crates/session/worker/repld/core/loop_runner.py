"""Runs the session's event loop: on the main thread between cells, and on a standby thread during
a slow plain cell.

The loop is asyncio's own, but for a few methods, none of which is on the path of a callback.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
from collections import deque
from collections.abc import Callable
from time import monotonic, sleep
from typing import Any

from repld.core import cells, sharing, standby_signals, tasks, wire, worker
from repld.core.loop_watch import Watch
from repld.core.tasks import get_ident
from repld.core.waits import Doorbell, Wait

# Shorter cells keep the loop stopped, so they never share the interpreter with its callbacks.
_LEND_AFTER = 0.02
_RECLAIM_POLL = 0.005
_MOST_FRUITLESS_RUNS = 3
_LONGEST_PAUSE = 0.5


class _Callbacks(deque[Any]):
    """The loop's queue, while one task has the loop."""

    __slots__ = ("owner",)
    owner: tasks.Task | None


class _SharedCallbacks(_Callbacks):
    """The same queue, when it must notice that the loop's thread passes to another task."""

    __slots__ = ()

    def popleft(self) -> Any:
        handle = deque.popleft(self)
        owner = owner_of(handle)
        if owner and owner.is_the_parents and not _wakes_the_loop(handle):
            handle.cancel()
        elif owner is not self.owner:
            self.owner = owner
            if owner and not tasks.is_shared and get_ident() != tasks.MAIN_THREAD:
                sharing.begin()
            sharing.hand_thread_to(owner)
        return handle


class _KeepsOurMethods(type):
    """What a library such as nest_asyncio patches into the loop's class goes beneath ours."""

    def __setattr__(cls, name: str, value: object) -> None:
        setattr(cls.__base__, name, value)


def owner_of(handle: Any) -> tasks.Task | None:
    """Our own callbacks have an empty context, as they are no task's work."""
    context = getattr(handle, "_context", None)
    return context.get(tasks.of_context) if context else None


def _wakes_the_loop(handle: Any) -> bool:
    """That one has the context of whichever task made the loop."""
    return getattr(handle._callback, "__name__", None) == "_read_from_self"


def default_loop() -> Any:
    """The loop that is set for this thread, unless it is closed. Never makes one."""
    events: Any = asyncio.events
    if hasattr(events, "_event_loop_policy"):
        local = getattr(events._event_loop_policy, "_local", None)
        loop = getattr(local, "_loop", None)
    else:
        try:
            loop = events.get_event_loop()
        except RuntimeError:
            loop = None
    return None if loop is None or loop.is_closed() else loop


class Runner:
    def __init__(self, adopted: Any, on_error: Callable[[dict[str, Any]], None]) -> None:
        # The thread that runs the loop now.
        self.thread: int | None = None
        self.is_retired = False
        self._is_lent = False
        self._lend_at: float | None = None
        self._failures = 0
        self._fruitless_runs = 0
        self._awaiting_stop: list[Wait] = []
        self._overrides: dict[str, Callable[..., Any]] = {
            "run_forever": self._run_forever,
            "run_until_complete": self._run_until_complete,
            "is_running": self._is_running,
            "stop": self._stop,
            "close": self._close,
            "call_at": functools.partial(self._schedule, "call_at"),
            "default_exception_handler": on_error,
        }
        self.loop: Any = adopted
        self._own_class: type = type(adopted)
        if adopted:
            vars(adopted).update(self._overrides)
        else:
            # As attributes of the instance, this many would slow its every method by a tenth.
            self._own_class = type("EventLoop", (asyncio.SelectorEventLoop,), {})
            methods = {name: staticmethod(method) for name, method in self._overrides.items()}
            session_class: Any = _KeepsOurMethods("SessionLoop", (self._own_class,), methods)
            # In two steps, as the second calls those methods.
            self.loop = object.__new__(session_class)
            self.loop.__init__()
        self.loop._ready = _Callbacks(self.loop._ready)
        self.loop._ready.owner = None
        self._offered = Doorbell()
        self._held_by_standby = tasks.allocate_lock()
        tasks.start_own_thread(self._stand_by)
        self._watch = Watch(self)

    def _own(self, name: str) -> Any:
        """The loop's own method, as its class has it now."""
        return getattr(self._own_class, name).__get__(self.loop)

    def own_descriptors(self) -> list[int]:
        return [self.loop._ssock.fileno(), self.loop._csock.fileno()]

    def has_work(self, apart_from: tasks.Task | None = None) -> bool:
        loop = self.loop
        if loop.is_closed():
            return False
        handles = [*loop._ready.copy(), *loop._scheduled]
        if any(owner_of(handle) and not handle.cancelled() for handle in handles):
            return True
        own = {wire.CELLS, loop._ssock.fileno()}
        if not own.issuperset(list(loop._selector.get_map())):
            return True
        spared = apart_from.on_loop if apart_from else None
        return any(task is not spared for task in asyncio.all_tasks(loop))

    def tell_tasks_apart(self, is_needed: bool) -> None:
        self.loop._ready.__class__ = _SharedCallbacks if is_needed else _Callbacks

    def offer(self, after: float = _LEND_AFTER) -> None:
        """The main thread is taken. The standby runs the loop if that lasts."""
        self.loop.call_soon = functools.partial(self._schedule, "call_soon")
        self._lend_at = monotonic() + after
        if get_ident() == tasks.MAIN_THREAD and default_loop() is None:
            # For `asyncio.Future()`, and on Python 3.9 for queues and locks, that a cell makes.
            with contextlib.suppress(Exception):
                asyncio.set_event_loop(self.loop)
        self._offered.ring()

    def reclaim(self) -> None:
        self._lend_at = None
        while not self._held_by_standby.acquire(timeout=_RECLAIM_POLL if self._is_lent else 0):
            self.loop.call_soon_threadsafe(self._stop_if_lent, context=contextvars.Context())
        self._held_by_standby.release()
        vars(self.loop).pop("call_soon", None)

    def _stop_if_lent(self) -> None:
        if self._is_lent:
            self._own("stop")()

    def _schedule(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """A plain cell schedules work as if the loop were stopped, so it must be woken."""
        handle = self._own(name)(*args, **kwargs)
        if self.thread not in (None, get_ident()):
            self.loop._write_to_self()
        return handle

    def _stand_by(self) -> None:
        while not self.is_retired:
            self._offered.wait()
            with self._held_by_standby:
                if (lend_at := self._lend_at) is None:
                    continue
                self._offered.ring()
                pause = lend_at - monotonic()
                if pause <= 0:
                    self._is_lent = True
                    self.tell_tasks_apart(True)
                    with standby_signals.as_main_thread(self.loop):
                        pause = self._run_guarded()
                    self._is_lent = False
            sleep(pause)

    def run_between_cells(self) -> float | None:
        """Runs the loop until a cell comes. Returns how long to wait before the next try."""
        if asyncio._get_running_loop():
            # A library has left its own loop running on this thread, as Playwright's sync API does.
            self.offer(after=0)
            return None
        return self._run_guarded(self._read_cells)

    def _read_cells(self) -> None:
        worker.read_cells()
        self._own("stop")()

    def _run_guarded(self, on_cell: Callable[[], None] | None = None) -> float:
        """Returns a pause, which grows while the loop keeps failing."""
        try:
            try:
                self._fruitless_runs += 1
                self.loop.call_soon(self._note_progress, context=contextvars.Context())
                if on_cell:
                    contextvars.Context().run(self.loop.add_reader, wire.CELLS, on_cell)
                self._run_here(self._own("run_forever"))
            finally:
                if on_cell and not self.loop.is_closed():
                    self.loop.remove_reader(wire.CELLS)
        except (SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
            # asyncio lets these out of the loop, but also stores them in their task, which is
            # where they are reported.
            if cells.can_exit and on_cell and isinstance(error, SystemExit):
                raise
        except BaseException as error:
            return self._after_failure(error)
        self._failures = 0
        return 0

    def _note_progress(self) -> None:
        self._fruitless_runs = 0

    def _after_failure(self, error: BaseException) -> float:
        from repld.core import errors, event_loop

        self._failures += 1
        if self._fruitless_runs >= _MOST_FRUITLESS_RUNS or self.loop.is_closed():
            self.retire()
            event_loop.abandon(self.loop, error)
        elif not self._fruitless_runs:
            what = "A signal handler, or the event loop itself, raised outside any cell:"
            errors.report_unless_frequent(tasks.latest, what, error)
        return min(_LONGEST_PAUSE, 0.001 * 2.0 ** min(self._failures, 10))

    def retire(self) -> None:
        """The loop is no longer the session's. The next `await` gets a new one."""
        self.is_retired = True
        self._lend_at = None
        if worker.runner is self:
            worker.runner = None
        for name in (*self._overrides, "call_soon"):
            vars(self.loop).pop(name, None)
            if type(self.loop) is not self._own_class and name in vars(type(self.loop)):
                delattr(type(self.loop), name)
        self.tell_tasks_apart(False)
        self._offered.ring()
        self._watch.wake()
        worker.wake_main_thread()

    def _run_here(self, run: Callable[[], Any]) -> Any:
        self.thread = get_ident()
        self.loop._ready.owner = None
        try:
            return run()
        finally:
            self.thread = None
            if self.loop._ready.owner:
                sharing.hand_thread_to(None)

    # The rest stands in for the loop's own methods, so that a script can drive it as its own.

    def _is_running(self) -> bool:
        if self._is_lent and get_ident() == tasks.MAIN_THREAD:
            return False
        return bool(self._own("is_running")())

    def _run_forever(self) -> None:
        if self._can_drive():
            self._drive(self._own("run_forever"))
        else:
            self._awaiting_stop.append(wait := Wait())
            wait.block()

    def _run_until_complete(self, future: Any) -> Any:
        async def result() -> Any:
            return await future

        if self._can_drive():
            return self._drive(lambda: self._own("run_until_complete")(future))
        return asyncio.run_coroutine_threadsafe(result(), self.loop).result()

    def _can_drive(self) -> bool:
        """Any other thread only waits, while we run the loop as ever."""
        return get_ident() in (tasks.MAIN_THREAD, self.thread)

    def _drive(self, run: Callable[[], Any]) -> Any:
        if self.thread == get_ident():
            return run()
        self.reclaim()
        try:
            return self._run_here(run)
        finally:
            if tasks.plain_cell and not self.is_retired:
                self.offer()

    def _stop(self) -> None:
        if not self._awaiting_stop:
            self._own("stop")()
        while self._awaiting_stop:
            self._awaiting_stop.pop().resolve()

    def _close(self) -> None:
        """A script closes its loop at its end. That must not end the work of other cells."""
        if get_ident() != tasks.MAIN_THREAD or self.thread == tasks.MAIN_THREAD:
            return
        self.reclaim()
        if self.has_work():
            self.offer()
        else:
            self.retire()
            self.loop.close()
