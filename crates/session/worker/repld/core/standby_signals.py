"""Makes the standby thread count as the main one for signals, while it runs the loop.

Python lets only the main thread set a handler, so the standby has that done there. And it blocks
the signals that the main thread blocks, as the loop's code would run under that mask in a script.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import contextlib
import contextvars
import functools
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from repld.core import cells, tasks, worker
from repld.core.waits import Wait

# How long either thread waits for the other, which may be in a long call. The change is still made
# when that call ends.
_PATIENCE = 1.0
_set_handler = _signal.signal
_set_wakeup_fd = signal.set_wakeup_fd
# The standby thread and its loop, while it runs that.
_standby: tuple[int, Any] | None = None
_errands: deque[Callable[[], None]] = deque()
_main_mask: set[int] = set()


@contextlib.contextmanager
def as_main_thread(loop: Any) -> Iterator[None]:
    global _standby
    _standby = (tasks.get_ident(), loop)
    try:
        _take_main_mask()
        yield
    finally:
        _standby = None
        tasks.set_signal_mask(signal.SIG_BLOCK, tasks.users_signals)


def _is_standby() -> bool:
    standby = _standby
    return bool(standby and standby[0] == tasks.get_ident() and os.getpid() == cells.worker_pid)


def _take_main_mask() -> None:
    if _is_standby():
        tasks.set_signal_mask(signal.SIG_SETMASK, _main_mask & tasks.users_signals)


def _note_main_mask() -> None:
    global _main_mask
    if tasks.get_ident() != tasks.MAIN_THREAD:
        return
    earlier = _main_mask
    _main_mask = tasks.set_signal_mask(signal.SIG_BLOCK, ())
    standby = _standby
    if standby and _main_mask != earlier and os.getpid() == cells.worker_pid:
        taken = Wait()
        for step in (_take_main_mask, taken.resolve):
            standby[1].call_soon_threadsafe(step, context=contextvars.Context())
        if _main_mask - earlier:
            taken.block(_PATIENCE)


def _on_main_thread(change: Callable[[], object], likely_result: object) -> Any:
    done = Wait()

    def run() -> None:
        try:
            done.resolve((change(), None))
        except Exception as error:
            done.resolve((None, error))

    _errands.append(run)
    signal.pthread_kill(tasks.MAIN_THREAD, worker.settings["signal"])
    result, error = done.block(_PATIENCE) or (likely_result, None)
    if error:
        raise error
    return result


def _run_errands() -> None:
    # A second signal can take the last one at any point.
    with contextlib.suppress(IndexError):
        while True:
            _errands.popleft()()


@functools.wraps(_set_handler)
def _set_handler_from_loop(number: int, handler: object, /) -> Any:
    def change() -> object:
        earlier = _set_handler(number, handler)
        if number == signal.SIGINT and tasks.plain_cell:
            # It is not that cell's own, and so must not get its cancel.
            tasks.plain_cell.earlier_sigint_handler = handler
        return earlier

    if _is_standby():
        return _on_main_thread(change, _signal.getsignal(number))
    return _set_handler(number, handler)


@functools.wraps(_set_wakeup_fd)
def _set_wakeup_fd_from_loop(*args: Any, **kwargs: Any) -> Any:
    change = functools.partial(_set_wakeup_fd, *args, **kwargs)
    return _on_main_thread(change, -1) if _is_standby() else change()


@functools.wraps(tasks.set_signal_mask)
def _set_mask_for_both(*args: Any) -> Any:
    try:
        return tasks.set_signal_mask(*args)
    finally:
        _note_main_mask()


_note_main_mask()
tasks.on_signal.append(_run_errands)
# `signal` calls two of them through `_signal`, which also serves `from signal import signal`.
_signal.signal = _set_handler_from_loop
_signal.pthread_sigmask = _set_mask_for_both
_set_wakeup_fd_from_loop.__module__ = "signal"
signal.set_wakeup_fd = _set_wakeup_fd_from_loop
