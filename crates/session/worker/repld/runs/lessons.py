"""What a run tells its template, and the lesson that the next template is made from.

A lesson has:
- `steps`: each library to import, with the variables that then differed from the command's own;
- `rewritten`: the modules whose asserts pytest rewrote;
- `doubted`: those that the last run could not take preloaded;
- `banned`: those that two runs in a row could not, or that stopped one, each with the reason.
"""

from __future__ import annotations

import mmap
import os

from repld.core import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SIZE = 4 << 20
# Fewer new modules than this are not worth making a template again.
_WORTH_PRELOADING = 10


class Log:
    """In shared memory, so that a run holds no descriptor for it and can end in any way."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIZE)
        self._writer = 0

    def begin(self) -> None:
        self._writer = os.getpid()

    def is_ours(self) -> bool:
        """The run's own forks share the memory, and leave it alone."""
        return os.getpid() == self._writer

    def add(self, kind: str, value: object) -> None:
        line = (wire.encode([kind, value]) + "\n").encode(errors="replace")
        if self.is_ours() and self._memory.tell() + len(line) < _SIZE:
            self._memory.write(line)

    def _entries(self) -> list[tuple[str, Any]]:
        text = self._memory[: self._memory.find(b"\0", 0)].decode(errors="replace")
        return [wire.decode(line) for line in text.split("\n")[:-1]]

    def has(self, kind: str) -> bool:
        return self._memory.find(f'["{kind}",'.encode(), 0, self._memory.find(b"\0", 0)) >= 0

    def teach(self, earlier: Any, preloaded: set[str] | None) -> tuple[dict[str, Any], bool]:
        """The next lesson, and whether a template should be made of it."""
        steps: dict[str, Any] = {}
        variables: dict[str, str | None] = {}
        rewritten = set(earlier.get("rewritten", ()))
        doubts: dict[str, str] = {}
        banned = dict(earlier.get("banned", {}))
        for kind, value in self._entries():
            if kind == "variables":
                variables = value
            elif kind == "import":
                steps.setdefault(value, variables)
            elif kind == "rewritten":
                rewritten.add(value)
            elif kind == "doubted":
                doubts.setdefault(*value)
            elif kind == "banned":
                banned.setdefault(*value)
        known = dict(earlier.get("steps", ()))
        new = steps.keys() - known.keys() - (preloaded or set())
        doubted = set(earlier.get("doubted", ()))
        lesson = {
            "steps": [*steps.items(), *[step for step in known.items() if step[0] not in steps]],
            "rewritten": sorted(rewritten),
            "banned": {**banned, **{name: doubts[name] for name in doubted & {*doubts}}},
            "doubted": sorted(doubts),
        }
        if preloaded is None:
            # A run that took nothing preloaded says nothing of what is in doubt.
            return {**lesson, "doubted": sorted(doubted)}, bool(new)
        has_new_package = any("." not in name for name in new)
        return lesson, bool(doubts) or has_new_package or len(new) >= _WORTH_PRELOADING
