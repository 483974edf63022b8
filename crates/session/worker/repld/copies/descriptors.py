"""What a fork shares with its parent through descriptors, and how a checkpoint stops sharing it."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import stat
import time
from collections import Counter
from collections.abc import Collection
from typing import Any

# The worker that held a port may still be giving back its memory.
_TIME_TO_FREE_PORT = 3.0


class Refusal(Exception):
    """The session could not be resumed safely."""


class Descriptors:
    """A survey of the open descriptors, apart from `own`."""

    def __init__(self, own: Collection[int]) -> None:
        self.files: dict[int, tuple[str, int, int]] = {}
        self.listeners: dict[int, tuple[int, Any, bool]] = {}
        self.connections: dict[int, str] = {}
        self._identities: dict[int, object] = {}
        pipes: dict[int, tuple[int, int]] = {}
        for number in map(int, os.listdir("/proc/self/fd")):
            try:
                status = os.fstat(number)
                target = os.readlink(f"/proc/self/fd/{number}")
            except OSError:
                continue
            if number in own:
                continue
            with open(f"/proc/self/fdinfo/{number}") as info:
                if "\nlock:" in info.read():
                    raise Refusal(
                        f"{target} is locked, and a lock cannot be copied. Release it first; "
                        "for SQLite, commit, and in WAL mode close the connection"
                    )
            if target.startswith("/dev/nvidia"):
                raise Refusal("the session uses a GPU, whose state cannot be copied")
            self._identities[number] = _identity(number)
            flags = fcntl.fcntl(number, fcntl.F_GETFL)
            if (
                stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR)
                and not flags & os.O_PATH
            ):
                self.files[number] = (target, flags, os.lseek(number, 0, os.SEEK_CUR))
            elif stat.S_ISSOCK(status.st_mode):
                self._note_socket(number)
            elif stat.S_ISFIFO(status.st_mode) and status.st_ino != os.fstat(1).st_ino:
                pipes[number] = (status.st_ino, flags & os.O_ACCMODE)
        self._stamps = {number: _stamp(number) for number in self.files}
        ends = Counter(pipe for pipe, _ in set(pipes.values()))
        self.connections.update(
            {number: "a pipe" for number, (pipe, _) in pipes.items() if ends[pipe] < 2}
        )

    def _note_socket(self, number: int) -> None:
        # Wrapping a socket would otherwise change whether it blocks.
        blocks = os.get_blocking(number)
        found = socket.socket(fileno=number)
        try:
            is_listening = found.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
            if is_listening and found.family != socket.AF_UNIX:
                self.listeners[number] = (found.family, found.getsockname(), blocks)
            elif not is_listening and found.type == socket.SOCK_STREAM:
                self.connections[number] = "a socket"
                with contextlib.suppress(OSError):
                    if found.family != socket.AF_UNIX:
                        self.connections[number] = "{}:{}".format(*found.getpeername())
        finally:
            found.detach()
            os.set_blocking(number, blocks)

    def detach(self) -> None:
        """Lets go of all that is shared, so that the live worker's `close` and `seek` mean what
        they say.
        """
        for number, identity in self._identities.items():
            # A library's at-fork hook may have closed it, as matplotlib's does with fonts.
            if _identity(number) != identity:
                for group in (self.files, self.connections, self.listeners):
                    group.pop(number, None)
        for number, (_, flags, _) in self.files.items():
            with contextlib.suppress(OSError):
                _replace(
                    number,
                    os.open(f"/proc/self/fd/{number}", flags & ~(os.O_NOFOLLOW | os.O_TMPFILE)),
                )
        for number in (*self.connections, *self.listeners):
            dead_end, other = socket.socketpair()
            other.close()
            _replace(number, dead_end.detach())
            self._identities[number] = _identity(number)

    def resume(self) -> list[str]:
        """Returns the addresses that could not be listened on again."""
        self.detach()
        for number, (_, _, position) in self.files.items():
            os.lseek(number, position, os.SEEK_SET)
        lost = []
        deadline = time.monotonic() + _TIME_TO_FREE_PORT
        for number, (family, address, blocks) in self.listeners.items():
            while True:
                try:
                    listener = socket.create_server(address, family=family)
                except OSError as error:
                    if error.errno == errno.EADDRINUSE and time.monotonic() < deadline:
                        time.sleep(0.002)
                        continue
                    lost.append(f"{address[0]}:{address[1]} ({error.strerror})")
                else:
                    listener.setblocking(blocks)
                    _replace(number, listener.detach())
                break
        return lost

    def changed_files(self) -> dict[str, str]:
        """Each open file that has changed since the survey, with a warning if one is due."""
        changed = {}
        for number, (path, flags, position) in self.files.items():
            if _stamp(number) != self._stamps[number] and not os.path.isdir(path):
                overwrites = flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND
                is_inside = overwrites and 0 < position < os.fstat(number).st_size
                changed[path] = (
                    f" (still open at byte {position}, where a write overwrites)"
                    if is_inside
                    else ""
                )
        return changed


def _identity(number: int) -> object:
    with contextlib.suppress(OSError):
        status = os.fstat(number)
        return status.st_dev, status.st_ino
    return None


def _stamp(number: int) -> tuple[int, int]:
    status = os.fstat(number)
    return status.st_ctime_ns, status.st_size


def _replace(number: int, replacement: int) -> None:
    os.dup2(replacement, number, inheritable=os.get_inheritable(number))
    os.close(replacement)
