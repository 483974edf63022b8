"""A wait that a cancel can release on any thread."""

from __future__ import annotations

import _thread

from repld.core import tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Wait:
    """Blocks a thread until another hands it a value, or its task is interrupted."""

    def __init__(self) -> None:
        self.value: Any = None
        self._lock = _thread.allocate_lock()
        self._lock.acquire()

    def resolve(self, value: object = None) -> None:
        self.value = value
        try:
            self._lock.release()
        except RuntimeError:
            # Another thread has resolved it already.
            return

    def block(self, seconds: float | None = None) -> Any:
        waits = tasks.current().waits
        waits.add(self)
        try:
            self._lock.acquire(timeout=-1 if seconds is None else seconds)
        finally:
            waits.discard(self)
        return self.value
