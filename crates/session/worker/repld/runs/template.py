"""The template's own life: it preloads, then starts each run and tells the daemon how that ends."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import atexit
import os
import select
import sys

from repld.core import wire
from repld.runs import command, importing, leaving
from repld.runs.lessons import Log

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
    lesson = settings["lesson"] or {}
    os.close(wire.CELLS)
    os.close(wire.INTERRUPTS)
    os.close(wire.HANDOVER)
    atexit.register(leaving.leave_whole)
    try:
        started_with = importing.Start()
        stock = _prepare(started_with, lesson, settings)
        order, log = _Server(lesson, started_with, stock).serve()
    except Exception:
        wire.send("failed", reason=__import__("traceback").format_exc())
        raise
    # From here on, this is the run.
    command.take_place(order)
    importing.follow(log, stock)
    command.run(order["arguments"])


def _prepare(started_with: importing.Start, lesson: Any, settings: Any) -> Stock | None:
    if not settings["preloads"]:
        started_with.restore()
        wire.send("ready", modules=0, left_out={})
        return None
    from repld.runs import preloading

    started_with.restore()
    stock, left_out = preloading.preload(lesson, settings["memory_limit"], settings["arguments"])
    wire.send("ready", modules=len(stock.names), left_out=left_out)
    return stock


class _Server:
    def __init__(self, lesson: Any, started_with: importing.Start, stock: Stock | None) -> None:
        self._lesson = lesson
        self._started_with = started_with
        self._stock = stock
        self._control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, wire.CONTROL)
        self._unread = b""
        # Once a run has been stopped for a library of this template's, the lesson for the next.
        self._instead: dict[str, Any] | None = None
        self._descriptors: list[int] = []
        # By pid: the daemon's number for the run, and its log.
        self._runs: dict[int, tuple[int, Log]] = {}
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
            wire.send("outdated", id=order["id"], lesson=None)
        elif self._instead:
            wire.send("outdated", id=order["id"], lesson=self._instead)
        else:
            log = Log()
            # Before the fork, since whoever has not heard this may start the command elsewhere.
            wire.send("started", id=order["id"], pid=None)
            pid = importing.fork()
            if pid == 0:
                self._leave()
                return log
            self._runs[pid] = (order["id"], log)
            command.lead_group(pid)
            wire.send("started", id=order["id"], pid=pid)
        for descriptor in received:
            os.close(descriptor)
        return None

    def _leave(self) -> None:
        command.lead_group(0)
        _signal.set_wakeup_fd(-1)
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        self._control.close()
        for descriptor in (self._child_ended, self._wake, *self._descriptors):
            os.close(descriptor)

    def _signal(self, order: wire.Message) -> None:
        for pid, (number, _) in self._runs.items():
            if number == order["id"]:
                command.signal(pid, order["signal"], order["to_group"])

    def _reap(self) -> None:
        for pid in list(self._runs):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            leaving.tidy_after(pid)
            number, log = self._runs.pop(pid)
            known = self._stock.names if self._stock else None
            lesson, is_news = log.teach(self._lesson, known)
            if log.has("banned"):
                self._instead = {**lesson, "steps": []}
            if log.has("again"):
                wire.send("outdated", id=number, lesson={**lesson, "steps": []})
            else:
                wire.send("ended", id=number, status=status, lesson=lesson if is_news else None)
                if not is_news:
                    self._lesson["doubted"] = lesson["doubted"]
