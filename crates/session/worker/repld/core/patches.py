"""Changes to other modules that last only while they are needed."""

from __future__ import annotations

from typing import Any

from repld.core import cells

_ABSENT = object()


class Patches:
    def __init__(self) -> None:
        self._made: dict[tuple[int, str], tuple[Any, object, object]] = {}

    def has(self, owner: object, name: str) -> bool:
        return (id(owner), name) in self._made

    def set(self, owner: Any, name: str, value: object) -> None:
        if not self.has(owner, name):
            self._made[id(owner), name] = (owner, vars(owner).get(name, _ABSENT), value)
            setattr(owner, name, value)

    def set_with_aliases(self, owner: Any, name: str, value: object) -> None:
        """Also where a cell has said `from OWNER import NAME`."""
        if cells.namespace.get(name) is getattr(owner, name):
            self.set(cells.main_module, name, value)
        self.set(owner, name, value)

    def undo(self) -> None:
        for key, (owner, original, value) in list(self._made.items()):
            # Code that has put its own in place of ours may still call ours, or put it back.
            if vars(owner).get(key[1]) is not value:
                continue
            del self._made[key]
            if original is _ABSENT:
                delattr(owner, key[1])
            else:
                setattr(owner, key[1], original)
