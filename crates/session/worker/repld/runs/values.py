"""The values that the project has computed by the time it imports a package.

If one differs from that of the run which taught the template, it may show a preloaded library's
effect too soon, as `KNOWN = list(colormaps)` would above `import seaborn`.
"""

from __future__ import annotations

import _imp
import gc
import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_MOST_CHARACTERS = 200
# Of the objects that one variable leads to, the nearest are compared, and the sizes of the next.
_MOST_PARTS = 200
# Objects of these modules lead to the state of every library.
_HUBS = ("logging", "_pytest.config", "pluggy")
_DEAD_ENDS = (type, type(sys), type(sys._getframe()))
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
        self._imported: dict[tuple[str, int], bool] = {}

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
            holders = _holders_in(scope, namespace)
            own = [(name, value) for name, value in holders if not self._is_a_librarys(name, value)]
            for key, text in _values_in(scope, own):
                if self._seen.get(key) != text:
                    self._seen[key] = self._latest[key] = text
        return self._latest

    def _is_a_librarys(self, name: str, value: object) -> bool:
        """What the project has only imported holds a library's state, which is not its doing."""
        package = str(vars(type(value)).get("__module__")).partition(".")[0]
        home = importing.namespace_of(sys.modules.get(package))
        if "__path__" not in home or importing.is_projects(home.get("__file__")):
            return home.get(name) is value and importing.is_library(home.get("__file__"))
        key = (name, id(value))
        if key not in self._imported:
            parts = [
                module for each, module in list(sys.modules.items()) if each.startswith(package)
            ]
            found = (importing.namespace_of(module).get(name) for module in parts)
            self._imported[key] = any(each is value for each in found)
        return self._imported[key]

    def unexpected(self, package: str) -> dict[str, str | None]:
        """Those that differ at the last reading, each with the value that was learned."""
        learned = self._learned.get(package)
        if learned is None:
            return {}
        self._expected.update(learned)
        keys = sorted({*learned, *self._latest} - self._volatile)
        expected = {key: self._expected.get(key) for key in keys}
        return {key: text for key, text in expected.items() if text != self._seen.get(key)}


def _may_hold_data(name: str, value: Any, scope: str) -> bool:
    """Most names are of modules, of others' classes and of plain functions."""
    kind = type(value)
    if kind is _FUNCTION:
        holds = value.__closure__ or value.__defaults__ or value.__kwdefaults__ or vars(value)
        # One that has only been imported is compared where it was made, if that is the project.
        home = importing.namespace_of(sys.modules.get(value.__module__)) if holds else {}
        return bool(holds) and (scope == value.__module__ or home.get(name) is not value)
    if issubclass(kind, type):
        return bool(vars(value).get("__module__") == scope)
    return not (issubclass(kind, type(sys)) or str(name).startswith(("__", "@")))


def _holders_in(scope: str, namespace: Any) -> list[tuple[str, Any]]:
    items = list(namespace.items())
    return [(name, value) for name, value in items if _may_hold_data(name, value, scope)]


def _values_in(scope: str, holders: list[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
    """With those in the classes that it defines."""
    for name, value in holders:
        if issubclass(type(value), type):
            inner = f"{scope}.{name}"
            yield from _values_in(inner, _holders_in(inner, vars(value)))
        else:
            yield f"{scope}.{name}", _describe(value)


def _describe(value: object) -> str:
    """Runs none of the value's own code, and has nothing of addresses or the order of sets."""
    found: list[Any] = [value]
    seen, facts = set(), []
    for each in found:
        kind: Any = type(each)
        if each is None or kind is bool or (kind is int and each.bit_length() < 64):
            facts.append(str(each))
        elif kind is str or kind is bytes:
            facts.append(ascii(each[:_MOST_CHARACTERS]))
        elif id(each) not in seen:
            seen.add(id(each))
            parts = _parts_of(each)
            facts.append(f"{kind.__name__} of {len(parts)}")
            if len(found) + len(parts) <= _MOST_PARTS and not issubclass(kind, (set, frozenset)):
                found += parts
    return _imp.source_hash(0, ",".join(sorted(facts)).encode(errors="replace")).hex()


def _parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if kind is _FUNCTION:
        # A library's decorator may keep its arguments, and pytest sets its marks as attributes.
        kept = gc.get_referents(*value.__closure__ or ())
        if importing.is_projects(value.__code__.co_filename):
            kept += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return [*kept, *vars(value).values()]
    if issubclass(kind, _DEAD_ENDS) or str(vars(kind).get("__module__")).startswith(_HUBS):
        return []
    if kind is dict:
        # A class's has its line, and a module's has everything.
        is_namespace = "__builtins__" in value or "__firstlineno__" in value
        return [] if is_namespace else list(value.values())
    return gc.get_referents(value)
