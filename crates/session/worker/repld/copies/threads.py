"""Threads do not survive a fork. Idle pools are made to grow new ones, and the rest are named."""

from __future__ import annotations

import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

_OMP_PAUSE_SOFT = 1
_PROCESS_POOLS = ("multiprocessing/pool.py", "futures/process.py")


class Threads:
    def __init__(self) -> None:
        self.lost: list[str] = []
        self._executors: list[Any] = []
        self._process_executors: list[Any] = []
        self._anyio_workers: list[Any] = []
        frames = sys._current_frames()
        for thread in threading.enumerate():
            frame = frames.get(thread.ident or 0)
            if (
                thread is threading.main_thread()
                or frame is None
                or isinstance(thread, threading._DummyThread)
            ):
                continue
            pools = [
                outer for outer in _stack(frame) if "executor_reference" in outer.f_code.co_varnames
            ]
            self._executors += filter(
                None, (pool.f_locals["executor_reference"]() for pool in pools)
            )
            if hasattr(thread, "idle_workers"):
                self._anyio_workers.append(thread)
            if any(outer.f_code.co_filename.endswith(_PROCESS_POOLS) for outer in _stack(frame)):
                self.lost.append("those of a process pool (make the pool again)")
                self._process_executors += filter(
                    None, [getattr(thread, "executor_reference", lambda: None)()]
                )
            elif frame not in pools and thread not in getattr(thread, "idle_workers", ()):
                self.lost.append(thread.name)
        self._pythons = {thread.native_id for thread in threading.enumerate()}

    def note_native(self) -> None:
        """Called just after the fork, by when OpenBLAS has ended its own pool."""
        with open("/proc/self/comm") as own:
            unnamed = own.read()
        for number in os.listdir("/proc/self/task"):
            with suppress(OSError), open(f"/proc/self/task/{number}/comm") as comm:
                if (name := comm.read()) != unnamed and int(number) not in self._pythons:
                    self.lost.append(name.strip())

    def renew_pools(self) -> None:
        for executor in self._executors:
            executor._threads.clear()
            executor._idle_semaphore, executor._work_queue = (
                threading.Semaphore(0),
                queue.SimpleQueue(),
            )
        for executor in self._process_executors:
            executor._broken = "a rollback ended this pool; make a new one"
        for worker in self._anyio_workers:
            worker.idle_workers.clear()
            worker.workers.clear()


def end_openmp_pools(libraries: set[str]) -> None:
    """GNU OpenMP would wait for its threads for ever in a fork.

    It starts new ones when they are next needed.
    """
    for library in libraries:
        import ctypes

        with suppress(OSError, AttributeError):
            ctypes.CDLL(library).omp_pause_resource_all(_OMP_PAUSE_SOFT)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
