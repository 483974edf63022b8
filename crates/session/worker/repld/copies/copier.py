"""Loads the copier, and calls it."""

from __future__ import annotations

import ctypes
import itertools
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from repld.core import streams, tasks, wire, worker
from repld.core.handover import Refusal
from repld.core.waits import Wait

# What the call returns, other than the new process's id.
_REFUSED, IN_ROLLBACK, IN_FORK = -1, -2, -3
_BUFFER = 1 << 16
# No C library keeps a thread's id further from its handle.
_FURTHEST_ID = 1024
_SMALLEST_RSEQ = 32
_MADV_DOFORK = 11
_libc = ctypes.CDLL(None)
_set_async_exception = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)
_copy: Any = None
_of_libc: dict[str, list[int]] = {}


class Locked(Exception):
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor


class Result:
    def __init__(self, code: int, report: bytes) -> None:
        # The new process's id; or in that process, which kind of copy it is.
        self.code = code
        self._lines = [line.split() for line in report.decode().splitlines()]

    def descriptors(self, loss: str) -> list[int]:
        """Those that are "closed", "cut", "deaf" or "locked" in this copy."""
        return [int(line[1]) for line in self._lines if line[0] == loss]

    def new_thread_ids(self) -> dict[int, int]:
        return {int(line[1]): int(line[2]) for line in self._lines if line[0] == "thread"}


def load(library: int) -> None:
    global _copy
    if _copy:
        return
    with open("/proc/self/status", "rb") as status:
        if b"features:\tshstk" in status.read():
            raise Refusal(
                "shadow stacks are on, and cannot be copied. Take them off GLIBC_TUNABLES"
            )
    _of_libc.update(id_offset=[_find_id_offset()], **_find_rseq())
    # The loader knows a library by its path, so this is one that no one else would use.
    _copy = ctypes.PyDLL(f"/proc/self/./fd/{library}").repld_copy


def _find_id_offset() -> int:
    """Looks for the place that has each of two threads' ids."""
    import _thread

    def places() -> set[int]:
        words = (ctypes.c_int * (_FURTHEST_ID // 4)).from_address(tasks.get_ident())
        return {index * 4 for index, word in enumerate(words) if word == _thread.get_native_id()}

    in_another = Wait()
    tasks.start_own_thread(lambda: in_another.resolve(places()))
    found: set[int] = places() & in_another.block()
    if not found:
        raise Refusal("this Python's C library is not one whose threads can be copied")
    return min(found)


def _find_rseq() -> dict[str, list[int]]:
    try:
        offset = ctypes.c_size_t.in_dll(_libc, "__rseq_offset").value
        size = ctypes.c_uint.in_dll(_libc, "__rseq_size").value
    except ValueError:
        # Only glibc 2.35 and later register threads for restartable sequences.
        return {}
    return {"rseq_offset": [offset], "rseq_size": [size and max(size, _SMALLEST_RSEQ)]}


def raising(threads: Iterable[int], error: type[BaseException]) -> Iterator[object]:
    """An action for `copy`: those threads raise `error` as soon as they next run Python."""
    return map(_set_async_exception, list(threads), itertools.repeat(ctypes.py_object(error)))


def copy(facts: dict[str, Any], first_actions: dict[int, Iterator[object]]) -> Result:
    """Returns once here, and once in each live process that comes of the copy.

    There, the `first_actions` for its kind are done before any other thread runs Python.
    """
    result = _call(facts, first_actions)
    if result == ":missing":
        _let_all_memory_be_forked()
        result = _call(facts, first_actions)
    if isinstance(result, str):
        raise _explain(result)
    return result


def _call(facts: dict[str, Any], first_actions: dict[int, Iterator[object]]) -> Result | str:
    facts = {
        **facts,
        **_of_libc,
        "output": [streams.pipe],
        "main": [tasks.MAIN_THREAD],
        "pythons": list(sys._current_frames()),
        "own": [len(tasks.own_threads)],
    }
    lines = "".join(f"{name} {' '.join(map(str, values))}\n" for name, values in facts.items())
    request = os.fsencode(wire.path(worker.settings["keeper"])) + b"\0" + lines.encode()
    if len(request) >= _BUFFER:
        return "the session has too many threads"
    report = ctypes.create_string_buffer(_BUFFER)
    # Python passes to another thread only between bytecodes, and these iterators run none.
    codes, same_codes = itertools.tee(map(_copy, [request.ljust(_BUFFER, b"\0")], [report]))
    deque(itertools.chain.from_iterable(map(first_actions.get, codes, [()])), 0)
    code = next(same_codes)
    return report.value.decode() if code == _REFUSED else Result(code, report.value)


def _let_all_memory_be_forked() -> None:
    """Some libraries leave their memory out of forks, to make those quicker."""
    with open("/proc/self/maps", "rb") as maps:
        for line in maps.readlines():
            start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_DOFORK)


def _explain(failure: str) -> Exception:
    word, _, subject = failure.partition(" ")
    if word == ":locked":
        return Locked(int(subject))
    if word == ":stuck":
        name = f"{_name_of(int(subject))} ({subject})"
        return Refusal(f"the thread {name} did not stop for it in 2 s. Try again once that is idle")
    if " errno " in failure:
        call, _, number = failure.partition(" with errno ")
        return Refusal(f"{call}: {os.strerror(int(number))}")
    reasons = {
        ":shared": "the session has over 2 GiB of shared memory and temporary files, which would "
        "have to be copied in full. Free some first",
        ":missing": "a device's memory is mapped, and cannot be copied. Close what uses the device",
        ":unjoinable": "the session has threads, and this kernel cannot copy them, as it lacks "
        "CONFIG_CHECKPOINT_RESTORE. Copy it before they start",
    }
    return Refusal(reasons.get(failure, failure))


def _name_of(thread: int) -> str:
    try:
        with open(f"/proc/self/task/{thread}/comm", errors="replace") as name:
            return name.read().strip()
    except OSError:
        return "that has since ended"
