"""The values that the project has computed by the time it imports a package.

If one differs from that of the run which taught the template, it may show a preloaded library's
effect too soon, as `KNOWN = list(colormaps)` would above `import seaborn`.
"""

from __future__ import annotations

import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_MOST_ITEMS = 8
_MOST_CHARACTERS = 200
_DEPTH = 5
_FUNCTION = type(importing.stamp)


class Values:
    def __init__(self, lesson: Any) -> None:
        # By package, what had changed since the package before it.
        self._learned: dict[str, dict[str, str]] = lesson["values"]
        self._volatile = set(lesson["volatile"])
        self._expected: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        # The modules that may have run since the last reading.
        self._modules: set[str] = set()

    def note_module(self, name: str) -> None:
        self._modules.add(name)

    def read(self, frames: list[FrameType]) -> dict[str, str]:
        """Returns those that are new since the last reading."""
        running = {str(frame.f_globals.get("__name__")) for frame in frames}
        scopes = {name: importing.namespace_of(sys.modules.get(name)) for name in self._modules}
        for frame in frames:
            module = str(frame.f_globals.get("__name__"))
            scopes[module] = frame.f_globals
            if frame.f_code.co_name != "<module>":
                scopes[f"{module}.{frame.f_code.co_name}"] = frame.f_locals
        self._modules = running
        self._latest = {}
        for scope, namespace in scopes.items():
            for key, text in _values_in(scope, namespace):
                if self._seen.get(key) != text:
                    self._seen[key] = self._latest[key] = text
        return self._latest

    def unexpected(self, package: str) -> dict[str, str | None]:
        """Those that differ at the last reading, each with the value that was learned."""
        learned = self._learned.get(package)
        if learned is None:
            return {}
        self._expected.update(learned)
        keys = sorted({*learned, *self._latest} - self._volatile)
        expected = {key: self._expected.get(key) for key in keys}
        return {key: text for key, text in expected.items() if text != self._seen.get(key)}


def _values_in(scope: str, namespace: Any) -> Iterator[tuple[str, str]]:
    """With those in the classes that it defines, and on its functions, as pytest's marks are."""
    for name, value in list(namespace.items()):
        kind = type(value)
        if str(name).startswith(("__", "@")) or issubclass(kind, type(sys)):
            continue
        if issubclass(kind, type):
            if vars(value).get("__module__") == scope:
                yield from _values_in(f"{scope}.{name}", vars(value))
        elif kind is not _FUNCTION:
            yield f"{scope}.{name}", _describe(value, _DEPTH)
        elif marks := vars(value).get("pytestmark"):
            yield f"{scope}.{name}", _describe(marks, _DEPTH)


def _describe(value: Any, depth: int) -> str:
    """Runs none of the value's own code, and has nothing of addresses or the order of sets."""
    kind = type(value)
    if value is None or kind is bool or (kind is int and value.bit_length() < 64):
        return str(value)
    if kind in (str, bytes):
        return ascii(value[:_MOST_CHARACTERS])
    if kind in (list, tuple) and len(value) <= _MOST_ITEMS and depth:
        return ",".join(sorted(_describe(item, depth - 1) for item in value))
    if kind is dict and len(value) <= _MOST_ITEMS and depth:
        return _describe(list(value.values()), depth)
    if kind in (list, tuple, dict, set, frozenset):
        return f"{len(value)} items"
    return ascii(kind.__name__) + (_describe(_fields_of(value), depth - 1) if depth else "")


def _fields_of(value: object) -> object:
    """A library's objects lead to its own state, which is not the project's doing."""
    module = vars(type(value)).get("__module__")
    home = importing.namespace_of(sys.modules.get(module) if type(module) is str else None)
    if not (module == "_pytest.mark.structures" or importing.is_projects(home.get("__file__"))):
        return None
    try:
        return object.__getattribute__(value, "__dict__")
    except Exception:
        return None
