"""Which of the session's variables some code can get at."""

from __future__ import annotations

import dis
import functools
import gc
import itertools
from collections import defaultdict
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from repld.core import cells

# How far a value is searched for the cells' functions and for other variables.
_MOST_OBJECTS = 300
_MOST_PARTS = 50
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, ModuleType)


def is_constant(value: object) -> bool:
    return issubclass(type(value), _CONSTANTS)


class Reach:
    """It follows the cells' own functions and classes, and what the values hold."""

    def __init__(self, roots: Iterable[object], beside: Reach | None = None) -> None:
        """Each root is compiled code of a cell, or any value. `beside` is of the same moment."""
        # The variables whose values it can get at, and those that it can set or delete.
        self.names: set[str] = set()
        self.rebound: set[str] = set()
        # Those that it reads by name, numbers and texts among them.
        self.read: set[str] = set()
        self._names_of: dict[int, list[str]] = beside._names_of if beside else _names_by_identity()
        self._seen: dict[int, object] = {}
        waiting = list(roots)
        while waiting:
            waiting += self._search(waiting.pop())

    def _search(self, root: object) -> list[object]:
        """Returns what must be searched in its own right."""
        further: list[object] = []
        items = [root]
        for item in itertools.islice(items, _MOST_OBJECTS):
            if is_constant(item) or item is cells.namespace or id(item) in self._seen:
                continue
            if item is not root and (id(item) in self._names_of or type(item) is CodeType):
                further.append(item)
                continue
            self._seen[id(item)] = item
            self.names.update(self._names_of.get(id(item), ()))
            if type(item) is CodeType:
                further += self._read(item)
            else:
                items += _parts_of(item)
        return further

    def _read(self, code: CodeType) -> list[object]:
        if not code.co_filename.startswith("<cell"):
            return []
        found: list[object] = [inner for inner in code.co_consts if type(inner) is CodeType]
        loaded, stored = _globals_of(code)
        self.rebound |= stored
        for name in loaded:
            if name in cells.namespace:
                self.read.add(name)
                found.append(cells.namespace[name])
        return found


def _names_by_identity() -> dict[int, list[str]]:
    names = defaultdict(list)
    for name, value in list(cells.namespace.items()):
        if type(name) is str and not is_constant(value) and not _is_ours(name):
            names[id(value)].append(name)
    return names


@functools.lru_cache(64)
def _globals_of(code: CodeType) -> tuple[list[str], set[str]]:
    """Those that it loads, and those that it sets or deletes."""
    loaded, stored = [], set()
    for instruction in dis.get_instructions(code):
        action, _, scope = instruction.opname.partition("_")
        if action == "LOAD" and scope in ("GLOBAL", "NAME"):
            loaded.append(instruction.argval)
        elif action in ("STORE", "DELETE") and (
            scope == "GLOBAL" or (scope == "NAME" and code.co_name == "<module>")
        ):
            stored.add(instruction.argval)
    return loaded, stored


def _is_ours(name: str) -> bool:
    """A result, or something that a session offers."""
    is_result = name.startswith("_") and not name.strip("_0123456789")
    return is_result or name.startswith("__") or name in cells.offered_names


def _parts_of(item: Any) -> list[object]:
    kind = type(item)
    if kind is FunctionType:
        return [item.__code__, item.__closure__, item.__defaults__, vars(item)]
    if issubclass(kind, type) and vars(item).get("__module__") != "__main__":
        return []
    if kind in (list, tuple, set, dict):
        return list(itertools.islice(item.values() if kind is dict else item, _MOST_PARTS))
    return gc.get_referents(item)[:_MOST_PARTS]
