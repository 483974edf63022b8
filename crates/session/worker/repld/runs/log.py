"""What a run tells its template."""

from __future__ import annotations

import mmap
import os
import time

from repld.core import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Only the pages that are written take memory.
_SIZE = 64 << 20


class Log:
    """In shared memory, so that a run holds no descriptor for it and can end in any way."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIZE)
        self._writer = 0
        self.began = time.time_ns()

    def begin(self) -> None:
        self._writer = os.getpid()

    def is_ours(self) -> bool:
        """The run's own forks share the memory, and leave it alone."""
        return os.getpid() == self._writer

    def is_half_full(self) -> bool:
        return self._memory.tell() > _SIZE // 2

    def add(self, kind: str, value: object) -> None:
        line = (wire.encode([kind, value]) + "\n").encode(errors="replace")
        if self.is_ours() and self._memory.tell() + len(line) < _SIZE:
            self._memory.write(line)

    def entries(self) -> list[tuple[str, Any]]:
        text = self._memory[: self._memory.find(b"\0", 0)].decode(errors="replace")
        return [wire.decode(line) for line in text.split("\n")[:-1]]
