"""The project's modules, each with the text that it really runs."""

from __future__ import annotations

import sys
import time
from io import FileIO

from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    # A function's file, first line and name.
    Place = tuple[str, int, str]
    # For each line of a module, the project's functions that ran for it. One that has changed
    # since has the shape that it had then.
    Calls = dict[int, dict[Place, tuple[CodeType, object]]]
    # The id of a class or of a module's namespace, and a name in it.
    Slot = tuple[int, str]

# File systems keep times coarsely, so a file that was written this lately can change unseen.
_TOO_RECENT_NS = 2 * 10**9
MISSING: Any = object()


class File:
    """One look at a file. `text` is `None` if it cannot be read."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self._stamp = self._stamp_now()
        self._is_recent = time.time_ns() - self._stamp[0] < _TOO_RECENT_NS
        self.text: bytes | None
        if path.endswith(".so"):
            # It may be huge, and all that matters is whether it has been built again.
            self.text = repr(self._stamp[1:]).encode()
            return
        try:
            # Not `open`, which pyfakefs replaces in every module.
            with FileIO(path) as stream:
                self.text = stream.read()
        except OSError:
            self.text = None

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            status = os.stat(self.path)
        except OSError:
            return (0,)
        return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino

    def may_have_changed(self) -> bool:
        return self._is_recent or self._stamp_now() != self._stamp


class Module:
    def __init__(self, name: str, path: str, namespace: dict[str, Any], loader: Any) -> None:
        self.name = name
        self.path = path
        self.namespace = namespace
        self.loader = loader
        self.file = File(path)
        self.text = self.file.text or b""
        self.calls: Calls = {}
        # What has changed in other modules since this one ran: the holder, and the value then.
        self.outdated: dict[Slot, tuple[Any, object]] = {}
        # Why it is not up to date, and the remedy.
        self.problem: str | None = None

    def is_loading(self) -> bool:
        return bool(getattr(self.namespace.get("__spec__"), "_initializing", False))

    def is_edited(self) -> bool:
        return self.file.text != self.text


# By name and path, each after those that it imports.
loaded: dict[tuple[str, str], Module] = {}
by_namespace: dict[int, Module] = {}
# Those that no one has begun to watch.
unwatched: list[Module] = []


def add(module: Module) -> None:
    """It takes the place of an earlier load of that file."""
    if earlier := loaded.get((module.name, module.path)):
        remove(earlier)
    loaded[module.name, module.path] = module
    by_namespace[id(module.namespace)] = module
    unwatched.append(module)


def remove(module: Module) -> None:
    if by_namespace.get(id(module.namespace)) is module:
        del loaded[module.name, module.path], by_namespace[id(module.namespace)]
        if module.problem:
            forget_lines(module.path)


def of(module: object) -> Module | None:
    return by_namespace.get(id(namespace_of(module)))


def namespace_of(module: object) -> dict[str, Any] | None:
    """Runs none of the module's code, as `vars` would if it is lazy."""
    if not issubclass(type(module), type(sys)):
        return None
    namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return namespace


def forget_lines(path: str) -> None:
    if linecache := sys.modules.get("linecache"):
        linecache.cache.pop(path, None)
