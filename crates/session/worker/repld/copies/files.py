"""What the open descriptors are, as far as the copier must be told or a reply must name them."""

from __future__ import annotations

import _socket
import contextlib
import fcntl
import io
import os
import stat
import sys
import weakref
from typing import Any

from repld.copies import duckdb
from repld.core import wire
from repld.core.handover import Refusal
from repld.current.heap import Heap

_UNCOPYABLE = {
    ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/accel/", "/dev/dxg"): "the session uses a GPU, "
    "whose state cannot be copied. Copy it before the GPU is first used",
    ("anon_inode:[io_uring]",): "the session uses io_uring, as uvloop does, and that cannot be "
    "copied. Use asyncio's own loop",
}
# By what a file has near its start.
_LOCKERS = {
    b"SQLite format 3\0": "SQLite. Commit first; in WAL mode, close the connection",
    b"DUCK": "DuckDB. Close the connection first, or use a database in memory",
    b"\x89HDF": "HDF5. Close it first",
}
_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# For each descriptor and inode, the objects that were found to use it. Finding them is slow.
_users: dict[tuple[int, int], list[weakref.ref[Any]]] = {}
_empty_databases: set[tuple[int, int]] = set()


class OpenFiles:
    def __init__(self, skipped: set[int]) -> None:
        # What a person would call each. Those that no one would miss have no name.
        self.names: dict[int, str] = {}
        # SQLite notices for itself that another process has written its files.
        self.databases: list[int] = []
        # Those that a compressor or the like writes.
        self.streams: list[int] = []
        # The flags and inode of each that is appended to.
        self._appended: dict[int, tuple[int, int]] = {}
        self._stamps: dict[int, tuple[int, int]] = {}
        self._writable: set[tuple[int, int]] = set()
        self._ports: set[int] = set()
        self._connections: dict[int, tuple[int, Any]] = {}
        for path in duckdb.temporary_files():
            _refuse_if_uncopyable(path)
        for number in set(map(int, os.listdir("/proc/self/fd"))) - skipped - _own_descriptors():
            # Another thread may close it at any moment.
            with contextlib.suppress(OSError):
                self._note(number)
        for number, (port, peer) in self._connections.items():
            # The clients of a server come again, and what is connected to itself was cut earlier.
            if port not in self._ports and port != peer[1]:
                self.names[number] = _address(peer)

    def _note(self, number: int) -> None:
        target = os.readlink(f"/proc/self/fd/{number}")
        status = os.fstat(number)
        _refuse_if_uncopyable(target)
        if stat.S_ISSOCK(status.st_mode):
            self._note_socket(number)
        elif target == "anon_inode:inotify":
            self.names[number] = "a watch on files"
        elif target.startswith("/") and not stat.S_ISCHR(status.st_mode):
            self.names[number] = target
            if stat.S_ISREG(status.st_mode):
                self._note_file(number, target, status)

    def _note_file(self, number: int, path: str, status: os.stat_result) -> None:
        flags = fcntl.fcntl(number, fcntl.F_GETFL)
        if status.st_nlink:
            self._stamps[number] = _stamp(status)
        if flags & os.O_ACCMODE == os.O_RDONLY:
            return
        self._writable.add((number, status.st_ino))
        if flags & os.O_APPEND and status.st_nlink:
            self._appended[number] = (flags, status.st_ino)
        if _is_sqlites(number, path, flags, status):
            self.databases.append(number)
            if status.st_size:
                self._writable.discard((number, status.st_ino))

    def _note_socket(self, number: int) -> None:
        # Wrapping a socket changes whether it blocks, if there is a default timeout.
        blocks = os.get_blocking(number)
        found = _socket.socket(fileno=number)
        try:
            own = found.getsockname()
            is_internet = found.family in (_socket.AF_INET, _socket.AF_INET6)
            if found.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN):
                self.names[number] = _address(own)
                self._ports.update(own[1:2] if is_internet else ())
            elif is_internet and found.type == _socket.SOCK_STREAM:
                self._connections[number] = (own[1], found.getpeername())
            elif isinstance(peer := found.getpeername(), str) and peer:
                self.names[number] = peer
        finally:
            found.detach()
            if _socket.getdefaulttimeout() is not None:
                os.set_blocking(number, blocks)

    def connections(self) -> list[str]:
        return [self.names[number] for number in self._connections if number in self.names]

    def flush(self, heap: Heap) -> None:
        """Otherwise what is in a buffer would be written by the session and by its copy."""
        if not all(_is_known(key) for key in self._writable):
            _find_users(self._writable, heap)
        for number, inode in self._writable:
            users = _live_users((number, inode))
            if users and number in self.databases:
                self.databases.remove(number)
            if any(map(_is_stream, users)):
                self.streams.append(number)
            for user in filter(_is_buffer, users):
                # It will fail again where the user's code can see that.
                with contextlib.suppress(Exception):
                    user.flush()

    def leave_deletion_to_parent(self) -> None:
        for key in self._writable:
            for user in _live_users(key):
                if not isinstance(user, io.IOBase):
                    user.delete = False

    def follow_rotations(self) -> list[str]:
        """A log that has been renamed or removed since goes on under its name.

        Returns those that cannot.
        """
        lost = []
        for number, (flags, inode) in self._appended.items():
            path = self.names[number]
            if number in self.streams or (os.path.exists(path) and os.stat(path).st_ino == inode):
                continue
            try:
                new = os.open(path, flags | os.O_CREAT, 0o666)
            except OSError:
                new = os.open(os.devnull, os.O_RDONLY)
                lost.append(path)
            os.dup2(new, number, inheritable=os.get_inheritable(number))
            os.close(new)
        return lost

    def changed(self) -> list[str]:
        """The files that have changed since."""
        changed = []
        for number, stamp in self._stamps.items():
            path = self.names[number]
            if not os.path.exists(path) or _stamp(os.stat(path)) != stamp:
                changed.append(path)
        return changed


def _own_descriptors() -> set[int]:
    own = set(range(wire.CONTROL, wire.HANDOVER + 1))
    if watching := sys.modules.get("repld.current.watching"):
        own.update(watching.own_descriptors())
    if journal := sys.modules.get("repld.copies.journal"):
        own.add(journal.descriptor)
    return own


def explain_lock(number: int) -> Refusal:
    try:
        path = os.readlink(f"/proc/self/fd/{number}")
    except OSError:
        path = "a file"
    head = _head(number)
    lockers = [f"by {locker}" for mark, locker in _LOCKERS.items() if mark in head]
    cause = lockers[0] if lockers else "and a lock cannot be copied. Release it first"
    return Refusal(f"{path} is locked {cause}")


def _refuse_if_uncopyable(target: str) -> None:
    for starts, reason in _UNCOPYABLE.items():
        if target.startswith(starts):
            raise Refusal(reason)
    if duckdb.PREFIX in target:
        raise Refusal(
            f"DuckDB has moved data to {os.path.dirname(target)}, where a copy would overwrite it. "
            "Connect again with a higher memory_limit, or keep the data in Parquet files"
        )


def _is_sqlites(number: int, path: str, flags: int, status: os.stat_result) -> bool:
    if status.st_size or path.endswith(("-wal", "-shm")):
        return path.endswith(("-wal", "-shm")) or b"SQLite format 3\0" in _head(number)
    # An empty one shows only by its flags, which a copy does not keep.
    if flags & os.O_NOFOLLOW and "sqlite3" in sys.modules:
        _empty_databases.add((number, status.st_ino))
    return (number, status.st_ino) in _empty_databases


def _is_buffer(user: object) -> bool:
    return isinstance(user, _BUFFERED)


def _is_stream(user: object) -> bool:
    return isinstance(user, io.IOBase) and not _is_buffer(user)


def _head(number: int) -> bytes:
    try:
        return os.pread(number, 16, 0)
    except OSError:
        return b""


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ctime_ns, status.st_size


def _address(address: Any) -> str:
    return f"{address[0]}:{address[1]}" if isinstance(address, tuple) else os.fsdecode(address)


def _descriptor_of(user: Any) -> int | None:
    try:
        return int((user if isinstance(user, io.IOBase) else user.file).fileno())
    except Exception:
        # It is closed, or is not over a descriptor.
        return None


def _live_users(key: tuple[int, int]) -> list[Any]:
    users = (reference() for reference in _users.get(key, ()))
    return [user for user in users if user is not None and _descriptor_of(user) == key[0]]


def _is_known(key: tuple[int, int]) -> bool:
    return 0 < len(_live_users(key)) == len(_users[key])


def _find_users(keys: set[tuple[int, int]], heap: Heap) -> None:
    def is_wanted(kind: type) -> bool:
        is_file = issubclass(kind, _BUFFERED) or io.BufferedIOBase in kind.__mro__
        return is_file or kind.__name__ == "_TemporaryFileCloser"

    inodes = dict(keys)
    _users.clear()
    for user in heap.of_kinds(is_wanted):
        number = _descriptor_of(user)
        if number is not None and number in inodes:
            _users.setdefault((number, inodes[number]), []).append(weakref.ref(user))
