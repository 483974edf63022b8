"""What importing each library took for granted, and what it did to the rest of the process."""

from __future__ import annotations

import os
import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MISSING: Any = object()


class Step:
    """One import at the top level, with all that it brought."""

    def __init__(self) -> None:
        self.variables = importing.variables()
        self.binaries: set[str] = set()


class Record:
    def __init__(self, name: str, step: Step) -> None:
        self.name = name
        self.step = step
        # What it is in `sys.modules`, unless its import failed.
        self.module: Any = MISSING
        self.is_extension = False
        self.is_standard = True
        self.needs: set[str] = set()
        # The variables that it read, and whether it went through them all.
        self.variables: dict[str, str | None] = {}
        self.lists_variables = False
        # For each module that it imported, the attributes that its top level may have read.
        self.reads: dict[str, dict[str, object]] = {}
        # The attributes that its top level may have set on other things.
        self.sets: set[str] = set()
        # Its answers to `cwd`, `argv` and `isatty`, if it asked.
        self.answers: dict[str, object] = {}
        # What to do when a run imports it, each with its place in the order of all of them.
        self.effects: list[tuple[int, Any]] = []


def answer(question: str) -> object:
    if question == "cwd":
        return os.getcwd()
    if question == "argv":
        return list(sys.argv)
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return any(type(stream) is type(sys.__stdout__) and _is_tty(stream) for stream in streams)


def _is_tty(stream: Any) -> bool:
    return not stream.closed and stream.buffer.isatty()


def shared_lists(warnings: Any, logging: Any) -> dict[str, list[Any]]:
    """The process's lists that imports add to."""
    lists = {
        "filters": warnings.filters,
        "meta_path": sys.meta_path,
        "path": sys.path,
        "path_hooks": sys.path_hooks,
    }
    if hasattr(logging, "root"):
        lists["handlers"] = logging.root.handlers
    return lists
