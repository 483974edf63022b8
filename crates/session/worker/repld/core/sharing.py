"""Tells tasks apart while several share the process.

With no background work, all that happens is the latest cell's doing, and nothing needs a patch.
Once there is some, output has to name its task, and a new thread has to take its starter's. The
patches for that go again when the last of the background work has ended.
"""

from __future__ import annotations

import _thread
import contextvars
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from repld.core import children, imports, locks, streams, tasks, worker
from repld.core.patches import Patches
from repld.core.unmocked import os

patches = Patches()
# What other modules undo when the sharing ends.
on_end: list[Callable[[], object]] = []
_changing = locks.new_shared()
_python_excepthook = getattr(threading, "__excepthook__", threading.excepthook)


def review(cell: tasks.Task) -> None:
    """Starts or ends the sharing, by whether anything but `cell` is at work."""
    with _changing:
        has_other_tasks = any(task is not cell for task in list(tasks.running.values()))
        runner = worker.runner
        loop_has_work = runner is not None and runner.has_work(apart_from=cell)
        if runner:
            runner.tell_tasks_apart(loop_has_work)
        if has_other_tasks or loop_has_work or users_threads():
            begin()
            _route_output()
        elif tasks.is_shared:
            _end()


def users_threads() -> list[threading.Thread]:
    return [
        thread
        for thread in threading.enumerate()
        if thread.ident != tasks.MAIN_THREAD and not isinstance(thread, threading._DummyThread)
    ]


def begin() -> None:
    with _changing:
        if tasks.is_shared:
            _patch_libraries()
            return
        tasks.is_shared = True
        _route_output()
        patches.set(threading.Thread, "start", _starting_for_task(threading.Thread.start))
        if threading.excepthook is _python_excepthook:
            patches.set(threading, "excepthook", _report_failed_thread)
        _patch_libraries()
        for thread in users_threads():
            if thread.ident and thread.native_id:
                tasks.of_thread.setdefault(thread.ident, tasks.latest)
                children.adopt_thread(thread.native_id, tasks.latest)


def _patch_libraries() -> None:
    _patch_pools(sys.modules.get("concurrent.futures.thread"))
    _patch_sqlite(sys.modules.get("sqlite3"))


def _end() -> None:
    tasks.is_shared = False
    patches.undo()
    tasks.of_thread.clear()
    children.forget_threads()
    for undo in on_end:
        undo()


def hand_thread_to(task: tasks.Task | None) -> None:
    """This thread now works for `task`, or for none."""
    # An unfinished line is the last task's. An empty context makes the thread decide whose it is.
    contextvars.Context().run(streams.flush, only_ours=True)
    children.hand_thread_to(task)
    if task:
        tasks.of_thread[tasks.get_ident()] = task
    else:
        tasks.of_thread.pop(tasks.get_ident(), None)


def _route_output() -> None:
    for buffer in streams.buffers.values():
        if not patches.has(buffer, "write"):
            patches.set(buffer, "write", _writer_for(buffer.write))


def _writer_for(write_unframed: Callable[[Any], int]) -> Callable[[Any], int]:
    """The text stream above calls it once a line."""
    task_of_context = tasks.of_context.get
    lengths = [length.to_bytes(2, "little") for length in range(256)]
    write_to = os.write

    def write(data: Any) -> int:
        task = task_of_context(None) or tasks.current()
        if task is tasks.latest and not task.done:
            return write_unframed(data)
        if type(data) is not bytes:
            data = bytes(memoryview(data))
        size = len(data)
        if 0 < size < 256:
            write_to(streams.pipe, task.frame_prefix + lengths[size] + data)
        else:
            streams.emit(task, data)
        return size

    return write


def _starting_for_task(start: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(start)
    def start_for_task(self: Any) -> None:
        if self._initialized and not self._started.is_set():
            vars(self)["_bootstrap_inner"] = functools.partial(_run_thread, self, tasks.current())
        try:
            start(self)
        except Exception:
            vars(self).pop("_bootstrap_inner", None)
            raise

    return start_for_task


def _run_thread(thread: Any, task: tasks.Task) -> None:
    vars(thread).pop("_bootstrap_inner", None)
    tasks.of_thread[tasks.get_ident()] = task
    children.adopt_thread(_thread.get_native_id(), task)
    try:
        thread._bootstrap_inner()
    finally:
        hand_thread_to(None)


def _report_failed_thread(failure: Any) -> None:
    from repld.core import errors

    task = tasks.current()
    if not task.done:
        _python_excepthook(failure)
    elif failure.exc_type is not SystemExit:
        name = getattr(failure.thread, "name", "")
        errors.report_unless_frequent(task, f"Thread {name} raised:", failure.exc_value)


def _run_pooled(task: tasks.Task, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if tasks.of_thread.get(tasks.get_ident()) is not task:
        hand_thread_to(task)
    return work(*args, **kwargs)


def _patch_pools(module: Any) -> None:
    # A module that is still loading is patched when it has loaded.
    executor = getattr(module, "ThreadPoolExecutor", None)
    if not tasks.is_shared or executor is None or patches.has(executor, "submit"):
        return
    submit = executor.submit

    @functools.wraps(submit)
    def submit_for_task(pool: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        # This subclass sends the work to another interpreter, where our wrapper cannot go.
        if type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, fn, *args, **kwargs)
        return submit(pool, _run_pooled, tasks.current(), fn, *args, **kwargs)

    patches.set(executor, "submit", submit_for_task)


def _patch_sqlite(module: Any) -> None:
    # Where only the user's own threads are at work, SQLite's own check is the right one.
    has_own_threads = worker.runner or "repld.core.side_threads" in sys.modules
    if tasks.is_shared and has_own_threads and hasattr(module, "register_adapter"):
        from repld.adapters import sqlite

        sqlite.admit_our_threads(module)


def _correct_main_thread() -> None:
    """Before Python 3.13, whichever thread imports `threading` first is taken for the main one."""
    main: Any = threading.main_thread()
    if main.ident == tasks.MAIN_THREAD or main.ident not in tasks.own_threads_ever:
        return
    active = vars(threading)["_active"]
    active[tasks.MAIN_THREAD] = active.pop(main.ident)
    main._ident = tasks.MAIN_THREAD
    # This lock is held for as long as the thread lives.
    vars(threading)["_shutdown_locks"].discard(main._tstate_lock)
    main._tstate_lock = threading.Lock()
    main._tstate_lock.acquire()


def _renew_lock() -> None:
    global _changing
    _changing = locks.new_shared()


_correct_main_thread()
os.register_at_fork(after_in_child=_renew_lock)
imports.when_imported("concurrent.futures.thread", _patch_pools)
imports.when_imported("sqlite3", _patch_sqlite)
