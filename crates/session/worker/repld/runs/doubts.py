"""Decides whether preloaded modules are what importing them now would give, and acts if not."""

from __future__ import annotations

import builtins
import mmap
import os
import sys
import warnings

from repld.runs import importing, records, restarting
from repld.runs.records import MISSING, Record, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from repld.runs.bundles import Bundle
    from repld.runs.log import Log

    # The module that is in doubt, and why.
    Doubt = tuple[Record, str]


def warn(message: Any, category: Any, filename: str, line: int) -> None:
    warnings.warn_explicit(message, category, filename, line, _module_in(filename))


def _module_in(filename: str) -> str:
    inside = filename.rpartition("-packages/")[2].removeprefix(os.path.dirname(os.__file__) + "/")
    return inside.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Doubts:
    def __init__(self, every: dict[str, Record], at_start: dict[str, Any], path: list[str]) -> None:
        self._records = every
        self._at_start = at_start
        self._libraries = set(filter(importing.is_library, path))
        self._finders = list(sys.meta_path)
        self._import = builtins.__import__
        # For each variable that a library sets as it loads, the values that it has had.
        self._of_libraries: dict[str, set[str | None]] = {}
        for record in every.values():
            for _, effect in record.effects:
                if effect[0] == "variable":
                    values = self._of_libraries.setdefault(effect[1], {os.environ.get(effect[1])})
                    values.add(effect[2])
        self._patches: dict[tuple[int, str], object] = {}
        # The modules that this run has had to import anew.
        self._refused: set[str] = set()
        self._listings: dict[str, tuple[object, set[str]]] = {}
        self._mentions: dict[tuple[str, str], bool] = {}

    def begin(self, log: Log) -> None:
        self._log = log

    def note_patch(self, holder: object, key: str, value: object) -> None:
        self._patches[id(holder), key] = value

    def has_refused(self, name: str) -> bool:
        return name in self._refused

    def allow(self, bundle: Bundle) -> bool:
        """Whether its first module may be taken preloaded, with all the rest.

        If not, the run imports it anew where that is as good as a first import, or else ends.
        """
        needed = bundle.records
        taken = (sys.modules.keys(), self._refused, self._names_outside_libraries())
        are_names_free = all(names.isdisjoint(bundle.names) for names in taken)
        if are_names_free and not self._find(bundle.representatives, needed):
            return True
        doubts = self._find(needed.values(), needed)
        if not doubts:
            return True
        spoiled = _with_dependents([record.name for record, _ in doubts], needed)
        for culprit, reason in doubts:
            if not (culprit.needs | {culprit.name}) & self._refused:
                self._log.add("banned", [culprit.name, reason])
        # An extension module cannot be loaded twice, and a package may have changed others.
        if all(needed[name].is_standard and not needed[name].is_extension for name in spoiled):
            self._refused |= spoiled
            return False
        restarting.give_up(self._log, f"{next(iter(needed))} was preloaded, but {doubts[0][1]}")

    def _find(self, chosen: Iterable[Record], needed: dict[str, Record]) -> list[Doubt]:
        if self._has_hooks() or not self._libraries.issubset(map(str, sys.path)):
            # This bears on all that the run has yet to import.
            later = [each for name, each in self._records.items() if name not in sys.modules]
            return [(record, "the run has changed how modules are imported") for record in later]
        doubts = []
        shadowing = self._names_outside_libraries()
        variables = importing.variables()
        changed: dict[Step, set[str]] = {}
        for record in chosen:
            if record.step not in changed:
                changed[record.step] = self._changed(record.step.variables, variables)
            reason = (
                self._about_names(record, needed, shadowing)
                or self._about_settings(record, changed[record.step])
                or self._about_warnings(record)
            )
            if reason:
                doubts.append((record, reason))
        return doubts + self._about_coverage(needed)

    def _has_hooks(self) -> bool:
        unknown = [finder for finder in sys.meta_path if finder not in self._finders]
        is_patched = builtins.__import__ is not self._import
        return is_patched or not all(map(importing.is_pytests, unknown))

    def _names_outside_libraries(self) -> set[str]:
        names: set[str] = set()
        for folder in map(str, sys.path):
            if importing.is_library(folder):
                continue
            stamp = importing.stamp(folder or ".")
            if self._listings.get(folder, (MISSING,))[0] != stamp:
                self._listings[folder] = (stamp, _modules_in(folder or "."))
            names |= self._listings[folder][1]
        return names

    def _about_names(
        self, record: Record, needed: dict[str, Record], shadowing: set[str]
    ) -> str | None:
        name = record.name
        if name in shadowing:
            return f"the project has a module called {name}"
        if name in self._refused or sys.modules.get(name, record.module) is not record.module:
            return f"{name} is another module in this run"
        for other in record.needs.difference(needed):
            known = self._records.get(other)
            expected = self._at_start.get(other, known.module if known else MISSING)
            module = sys.modules.get(other, MISSING)
            if module is not expected and expected is not MISSING:
                return f"{other} is another module in this run"
            if values := record.reads.get(other):
                namespace = importing.namespace_of(module)
                for key, value in values.items():
                    now = namespace.get(key, MISSING)
                    if now is not value and now is not self._patches.get((id(namespace), key)):
                        return f"the run had changed {other}.{key}"
        return None

    def _changed(self, then: dict[str, Any], now: dict[str, str]) -> set[str]:
        names = {name for name, _ in then.items() ^ now.items()}
        return {name for name in names if self._differ(name, then.get(name), now.get(name))}

    def _differ(self, name: str, one: str | None, other: str | None) -> bool:
        is_a_librarys = {one, other} <= self._of_libraries.get(name, set())
        return one != other and not is_a_librarys and name not in importing.PASSING_VARIABLES

    def _about_settings(self, record: Record, changed: set[str]) -> str | None:
        for name, value in record.variables.items():
            if self._differ(name, value, os.environ.get(name)):
                return f"the run had changed {name}"
        for name in changed:
            # C code reads variables unseen, but only those whose names it has.
            binaries = record.step.binaries if record.is_extension else ()
            if record.lists_variables or any(self._mentions_name(each, name) for each in binaries):
                return f"the run had changed {name}"
        for question, answer in record.answers.items():
            if records.answer(question) != answer:
                return f"{record.name} had looked at `{question}`, which differs"
        return None

    def _mentions_name(self, binary: str, name: str) -> bool:
        if (binary, name) not in self._mentions:
            try:
                with (
                    open(binary, "rb") as file,
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as memory,
                ):
                    self._mentions[binary, name] = memory.find(os.fsencode(name) + b"\0") >= 0
            except OSError:
                return True
        return self._mentions[binary, name]

    def _about_warnings(self, record: Record) -> str | None:
        """A warning that is an error would have cut the import short."""
        for _, (kind, *details) in record.effects:
            if kind == "warning" and _is_error(*details):
                return f"{record.name} warns as it loads, and warnings are errors"
        return None

    def _about_coverage(self, needed: dict[str, Record]) -> list[Doubt]:
        """It leaves libraries out, unless it is asked for one."""
        measuring = getattr(sys.modules.get("coverage"), "Coverage", None)
        coverage = measuring.current() if hasattr(measuring, "current") else None  # type: ignore[union-attr]
        if coverage is None:
            return []
        doubts = []
        for name, record in needed.items():
            file = importing.namespace_of(record.module).get("__file__")
            if file and file.endswith(".py") and _is_measured(coverage, name, file):
                doubts.append((record, f"coverage is measuring {name}"))
        return doubts


def _is_error(message: Any, category: Any, filename: str, line: int) -> bool:
    module = _module_in(filename)
    for action, text, kind, source, number in warnings.filters:
        pattern: Any = source
        is_from = not pattern or (
            pattern == module if type(pattern) is str else pattern.match(module)
        )
        says_it = text is None or text.match(str(message))
        if says_it and is_from and issubclass(category, kind) and number in (0, line):
            return action == "error"
    return False


def _is_measured(coverage: Any, name: str, file: str) -> bool:
    options = ("run:source", "run:source_pkgs", "run:include")
    asked = [str(item) for option in options for item in coverage.get_option(option) or ()]
    for item in asked:
        names_it = f"{name}.".startswith(f"{item}.") or f"/{name.partition('.')[0]}/" in item
        if names_it or ("-packages" in item and file.startswith(os.path.abspath(item))):
            return True
    return bool(coverage.get_option("run:cover_pylib"))


def _modules_in(folder: str) -> set[str]:
    try:
        names = os.listdir(folder)
    except OSError:
        return set()
    files = {name.partition(".")[0] for name in names if name.endswith((".py", ".pyc", ".so"))}
    return files | {name for name in names if os.access(f"{folder}/{name}/__init__.py", os.F_OK)}


def _with_dependents(names: list[str], needed: dict[str, Record]) -> set[str]:
    dependents: dict[str, list[str]] = {}
    for record in needed.values():
        for other in record.needs:
            dependents.setdefault(other, []).append(record.name)
    found = [name for name in names if name in needed]
    for each in found:
        found += dependents.pop(each, ())
    return set(found)
