"""The template's own life: it preloads, then starts each run and tells the daemon how that ends."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import atexit
import os
import select
import sys

from repld.core import wire
from repld.runs import command, importing, leaving, lessons
from repld.runs.early_code import EarlyCode
from repld.runs.log import Log
from repld.runs.prologue import Prologue
from repld.runs.start import Start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.runs.stock import Stock

_MOST_DESCRIPTORS = 253


def main(settings_text: str) -> None:
    settings = wire.decode(settings_text)
    # A coverage tool or debugger that starts with the interpreter must see all of a run.
    if sys.gettrace() or sys.getprofile() or "coverage" in sys.modules:
        return
    lesson = settings["lesson"] or lessons.blank()
    os.close(wire.CELLS)
    os.close(wire.INTERRUPTS)
    os.close(wire.HANDOVER)
    atexit.register(leaving.leave_whole)
    try:
        started_with = Start()
        early_code = EarlyCode(lesson["files"])
        stock = _prepare(started_with, lesson, settings)
        order, log = _Server(lesson, started_with, stock, early_code).serve()
    except Exception:
        wire.send("failed", reason=__import__("traceback").format_exc())
        raise
    # From here on, this is the run.
    command.take_place(order)
    command.run(order["arguments"], Prologue(log, stock, early_code, lesson))


def _prepare(started_with: Start, lesson: Any, settings: Any) -> Stock | None:
    if not settings["preloads"]:
        started_with.restore()
        wire.send("ready", modules=0, left_out={})
        return None
    from repld.runs import preloading

    started_with.restore()
    stock, left_out = preloading.preload(lesson, settings["memory_limit"])
    wire.send("ready", modules=len(stock.names), left_out=left_out)
    return stock


class _Server:
    def __init__(
        self, lesson: Any, started_with: Start, stock: Stock | None, early_code: EarlyCode
    ) -> None:
        self._early_code = early_code
        self._lesson = lesson
        self._started_with = started_with
        self._stock = stock
        self._control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, wire.CONTROL)
        self._unread = b""
        # By its arguments, the cautions from a run that was stopped.
        self._stopped: dict[tuple[str, ...], dict[str, Any]] = {}
        self._descriptors: list[int] = []
        # By pid: the daemon's number for the run, its arguments and its log.
        self._runs: dict[int, tuple[int, list[str], Log]] = {}
        self._child_ended, self._wake = os.pipe()

    def serve(self) -> tuple[wire.Message, Log]:
        """Returns only in a run's process."""
        os.set_blocking(self._wake, False)
        _signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        while True:
            readable = select.select([wire.CONTROL, self._child_ended], [], [])[0]
            if self._child_ended in readable:
                os.read(self._child_ended, 4096)
                self._reap()
            for kind, order in self._receive() if wire.CONTROL in readable else ():
                if kind == "signal":
                    self._signal(order)
                elif log := self._start(order):
                    return order, log

    def _receive(self) -> list[tuple[str, wire.Message]]:
        room = _socket.CMSG_SPACE(4 * _MOST_DESCRIPTORS)
        data, passed, _, _ = self._control.recvmsg(65536, room)
        if not data:
            leaving.at_once()
        for _, _, numbers in passed:
            self._descriptors += memoryview(numbers).cast("i")
        *lines, self._unread = (self._unread + data).split(b"\n")
        # A space is the byte that carries descriptors.
        return [wire.decode(line.decode().lstrip()).popitem() for line in lines]

    def _start(self, order: wire.Message) -> Log | None:
        """Returns the log in the run's process."""
        count = len(order["descriptors"])
        received = order["received"] = self._descriptors[:count]
        del self._descriptors[:count]
        if self._started_with.is_outdated() or (self._stock and self._stock.is_outdated()):
            wire.send("outdated", id=order["id"])
        elif cautions := self._stopped.get(tuple(order["arguments"])):
            wire.send("declined", id=order["id"], lesson=cautions)
        elif self._stock and not self._suits(order["arguments"]):
            is_ours = order["arguments"] == self._lesson["arguments"]
            # The edit may have removed the cause of a cut.
            cautions = {**lessons.cautions(self._lesson, []), "cuts": []} if is_ours else None
            wire.send("declined", id=order["id"], lesson=cautions)
        else:
            log = Log()
            # Before the fork, since whoever has not heard this may start the command elsewhere.
            wire.send("started", id=order["id"], pid=None)
            pid = importing.fork()
            if pid == 0:
                self._leave()
                return log
            self._runs[pid] = (order["id"], order["arguments"], log)
            command.lead_group(pid)
            wire.send("started", id=order["id"], pid=pid)
        for descriptor in received:
            os.close(descriptor)
        return None

    def _suits(self, arguments: list[str]) -> bool:
        return lessons.serves(self._lesson, arguments) and self._early_code.is_unchanged()

    def _leave(self) -> None:
        command.lead_group(0)
        _signal.set_wakeup_fd(-1)
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        self._control.close()
        for descriptor in (self._child_ended, self._wake, *self._descriptors):
            os.close(descriptor)

    def _signal(self, order: wire.Message) -> None:
        for pid, (number, _, _) in self._runs.items():
            if number == order["id"]:
                command.signal(pid, order["signal"], order["to_group"])

    def _reap(self) -> None:
        for pid in list(self._runs):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            leaving.tidy_after(pid)
            self._report(*self._runs.pop(pid), status)

    def _report(self, number: int, arguments: list[str], log: Log, status: int) -> None:
        entries = log.entries()
        kinds = {kind for kind, _ in entries}
        if "again" in kinds:
            wire.send("declined", id=number, lesson=lessons.cautions(self._lesson, entries))
            return
        # It left by `os._exit` or `exec`, and so was not checked.
        is_unchecked = os.WIFEXITED(status) and kinds.isdisjoint(["settled", "all imported"])
        is_doubtful = is_unchecked and self._stock and self._stock.is_awaiting()
        if is_doubtful or "stopped" in kinds:
            # It may have caught the `SystemExit` that stopped it.
            is_doubtful = is_doubtful or status == 0
            self._stopped[tuple(arguments)] = lessons.cautions(self._lesson, entries)
            wire.send("ended", id=number, status=None if is_doubtful else status, lesson=None)
            return
        lesson = lessons.learn(self._lesson, entries, arguments)
        is_news = lessons.is_news(lesson, self._lesson, self._stock.names if self._stock else None)
        news = lessons.with_texts(lesson) if is_news else None
        wire.send("ended", id=number, status=status, lesson=news)
