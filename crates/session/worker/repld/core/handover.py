"""Descriptors that the daemon sends, each set with a purpose and a tag."""

from __future__ import annotations

import _socket
import _thread
import contextlib
from collections.abc import Iterator

from repld.core import wire
from repld.core.unmocked import os

CHECKPOINT, ROLLBACK, FORK, SCRATCH, GIVING, PULLING = range(1, 7)
_LABEL = 16
_ROOM = _socket.CMSG_SPACE(7 * 4)
_received: dict[tuple[int, int], list[int]] = {}
_receiving = _thread.RLock()


def take(purpose: int, tag: int) -> list[int]:
    """The caller is to close them. There are none if they were taken, or were never sent."""
    _receive_all()
    return _received.pop((purpose, tag), [])


class Refusal(Exception):
    """A copy could not be right. Its text names the cause and the remedy."""


@contextlib.contextmanager
def order(purpose: int, tag: int) -> Iterator[list[int]]:
    """As `take`, and closes those that are left in the list."""
    descriptors = take(purpose, tag)
    try:
        yield descriptors
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, Refusal) else repr(error)


def refuse(order: list[int], error: Exception) -> None:
    """Says why on the channel that the copy would have had. It may no longer be wanted."""
    with contextlib.suppress(OSError, IndexError):
        os.write(order[wire.HANDOVER - wire.CONTROL], reason_of(error).encode(errors="replace"))


def tags_of(purpose: int) -> list[int]:
    _receive_all()
    return [tag for its_purpose, tag in list(_received) if its_purpose == purpose]


def forget_all() -> None:
    """In a copy, as they were meant for its source."""
    while _received:
        for descriptor in _received.popitem()[1]:
            os.close(descriptor)


def _receive_all() -> None:
    with _receiving:
        channel = _socket.socket(fileno=wire.HANDOVER)
        try:
            # Whatever default timeout the user has set.
            channel.settimeout(None)
            while True:
                label, rights, _, _ = channel.recvmsg(_LABEL, _ROOM, _socket.MSG_DONTWAIT)
                if not label:
                    return
                descriptors = [each for *_, data in rights for each in memoryview(data).cast("i")]
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                purpose, tag = memoryview(label).cast("Q")
                _received[purpose, tag] = descriptors
        except BlockingIOError:
            return
        finally:
            channel.detach()
