"""Imports a lesson's libraries, and leaves out each one that could make a run differ.

A failed import leaves traces, so the work is done in a fork. One that succeeds takes over as the
template, and one that fails is thrown away.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import gc
import os
import sys
import time
import warnings

from repld.core import wire
from repld.runs import importing, leaving, records
from repld.runs.observing import NEEDS_ANOTHER, Observer
from repld.runs.stock import Stock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The most work that a failure throws away, apart from its own.
_SECONDS_AT_RISK = 0.1
# These allocators' threads only give memory back, and a fork works without them.
_HARMLESS_THREADS = {"jemalloc_bg_thd"}
_HARMLESS_FILES = {"/dev/null", "/dev/urandom", "/dev/random"}


def preload(lesson: Any, memory_limit: int) -> tuple[Stock, dict[str, str]]:
    """Also returns each library that it leaves out, and why."""
    # Collecting would only slow this, and what is left is frozen.
    collects = gc.isenabled()
    gc.disable()
    sys.modules.setdefault("warnings", warnings)
    arguments = lesson["arguments"]
    sys.argv[:] = arguments[1:] if arguments[0] == "-m" else arguments
    output = _divert_output()
    builder = _Builder(lesson, memory_limit, output)
    lists = {name: list(items) for name, items in records.shared_lists(warnings, None).items()}
    builder.observer.begin()
    builder.take_all_steps()
    builder.observer.end()
    os.close(output)
    builder.set_variables({})
    stock = Stock(builder.observer, lists)
    gc.collect()
    gc.freeze()
    if collects:
        gc.enable()
    return stock, builder.left_out


def _divert_output() -> int:
    """To a pipe, which then shows whether anything was printed."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    for descriptor in (1, 2):
        os.dup2(writer, descriptor)
    os.close(writer)
    return reader


def _has_printed(output: int) -> bool:
    try:
        return bool(os.read(output, 1 << 20))
    except BlockingIOError:
        return False


class _Builder:
    def __init__(self, lesson: Any, memory_limit: int, output: int) -> None:
        self._output = output
        self.observer = Observer(set(lesson["banned"]), set(lesson["rewritten"]))
        self._steps: list[Any] = lesson["steps"][::-1]
        self._memory_limit = memory_limit
        self._variables = importing.variables()
        self._binaries = _mapped_binaries()
        # One doubt can ban thousands, and the first of them says enough.
        first_banned = {why: name for name, why in reversed(lesson["banned"].items())}
        self.left_out = {name: f"would differ: {why}" for why, name in first_banned.items()}

    def take_all_steps(self) -> None:
        most = 1
        while self._skip_to_next_step():
            reader, writer = os.pipe()
            pid = importing.fork()
            if pid == 0:
                os.close(reader)
                self._take_steps(most, writer)
                os.close(writer)
                most *= 2
                continue
            os.close(writer)
            with open(reader, "rb") as pipe:
                verdict = wire.decode(pipe.read().decode().splitlines()[-1])
            if verdict is None:
                leaving.at_once()
            os.waitpid(pid, 0)
            culprit, reason, unfit = verdict
            self.observer.banned.update(unfit)
            if reason != NEEDS_ANOTHER:
                self.left_out[culprit] = reason
            most = 1

    def _skip_to_next_step(self) -> bool:
        def is_settled(name: str) -> bool:
            parts = name.split(".")
            family = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
            # An earlier step may have tried it, and done without.
            has_been_tried = name in sys.modules or name in self.observer.records
            return has_been_tried or not self.observer.banned.isdisjoint(family)

        while self._steps and is_settled(self._steps[-1][0]):
            self._steps.pop()
        return bool(self._steps)

    def _take_steps(self, most: int, report: int) -> None:
        """Returns only if all of them succeeded. The last line that it reports is the verdict."""

        def say(verdict: object) -> None:
            wire.write_all(report, f"{wire.encode(verdict)}\n".encode(errors="replace"))

        began = time.monotonic()
        for _ in range(most):
            name, variables = self._steps.pop()
            say([name, "ends the process", [name]])
            if reason := self._import(name, variables):
                say([*(self.observer.culprit or (name, reason)), [name, *self.observer.unfit]])
                leaving.at_once()
            if time.monotonic() - began > _SECONDS_AT_RISK or not self._skip_to_next_step():
                break
        say(None)

    def set_variables(self, changes: dict[str, str | None]) -> None:
        wanted: dict[str, Any] = {**self._variables, **changes}
        for name, value in importing.differences(importing.variables(), wanted).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def _import(self, name: str, variables: dict[str, str | None]) -> str | None:
        """Returns what makes it unfit, if anything does."""
        observer = self.observer
        self.set_variables(variables)
        # A step that failed may have.
        _has_printed(self._output)
        observer.begin_step()
        before = _state()
        had_random = "random" in sys.modules
        draws = _random_state()
        known = len(observer.records)
        try:
            importing.machinery._gcd_import(name)
            sys.stdout.flush()
            sys.stderr.flush()
        except BaseException as error:
            observer.unfit |= _loading_at(error)
            return f"raises {type(error).__name__}"
        if any(record.is_extension for record in list(observer.records.values())[known:]):
            mapped = _mapped_binaries()
            observer.step.binaries = mapped - self._binaries
            self._binaries = mapped
        faults = {reason: value != before[reason] for reason, value in _state().items()}
        faults |= {
            NEEDS_ANOTHER: bool(observer.unfit),
            "draws random numbers": had_random and _random_state() != draws,
            "prints": _has_printed(self._output),
            "takes too much memory": _resident_bytes() > self._memory_limit,
            "starts a thread": _has_threads(),
        }
        return next((reason for reason, applies in faults.items() if applies), None)


def _loading_at(error: BaseException) -> set[str]:
    names = set()
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_name == "<module>":
            names.add(str(trace.tb_frame.f_globals.get("__name__")))
        trace = trace.tb_next
    return names - sys.modules.keys()


def _random_state() -> object:
    return sys.modules["random"].getstate() if "random" in sys.modules else None


def _state() -> dict[str, object]:
    """What an import must leave as it is, since runs would share it or could not be given it."""
    return {
        "handles a signal": [_signal.getsignal(number) for number in range(1, 32)],
        "sets the recursion limit": sys.getrecursionlimit(),
        "traces the process": (sys.gettrace(), sys.getprofile()),
        "changes folder": os.getcwd(),
        "replaces a standard stream": (sys.stdin, sys.stdout, sys.stderr),
        "keeps a file open": _open_files(),
        "starts a process": _children(),
    }


def _open_files() -> set[str]:
    files = set()
    for number in os.listdir("/proc/self/fd"):
        path = f"/proc/self/fd/{number}"
        # The listing's own descriptor is closed by now.
        if os.path.lexists(path) and (target := os.readlink(path)) not in _HARMLESS_FILES:
            files.add(target)
    return files


def _children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_threads() -> bool:
    """Apart from those that their library ends at a fork and starts again, as OpenBLAS does."""
    if _thread._count():
        return True
    if _thread_names() <= _HARMLESS_THREADS:
        return False
    pid = importing.fork()
    if pid == 0:
        leaving.at_once()
    os.waitpid(pid, 0)
    return not _thread_names() <= _HARMLESS_THREADS


def _thread_names() -> set[str]:
    names = set()
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        try:
            with open(f"/proc/self/task/{thread}/comm", "rb") as file:
                names.add(os.fsdecode(file.read().strip()))
        except OSError:
            continue
    return names


def _mapped_binaries() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        return {os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b".so" in line}


def _resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
