"""Ways for one thread to wait for another."""

from __future__ import annotations

from repld.core import tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Wait:
    """Blocks a thread until another hands it a value, or its task is interrupted."""

    def __init__(self) -> None:
        self.value: Any = None
        self._lock = tasks.allocate_lock()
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


class Doorbell:
    """Wakes one thread of ours. `threading.Event` would do, but for gevent's patches."""

    def __init__(self) -> None:
        self._silent = tasks.allocate_lock()
        self._silent.acquire()

    def ring(self) -> None:
        try:
            self._silent.release()
        except RuntimeError:
            # It has rung already.
            return

    def wait(self) -> None:
        """Returns at once if it has rung since the last wait."""
        self._silent.acquire()

    def forget(self) -> None:
        self._silent.acquire(blocking=False)
