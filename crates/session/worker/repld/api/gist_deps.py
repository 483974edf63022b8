"""Reads a gist's `__repld_deps__`. It names what is missing, and installs nothing."""

from __future__ import annotations

import ast
import importlib.metadata
import importlib.util
import os
import re
import sys

from repld.core import advice, streams, tasks

_PACKAGE = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")


def _declared(source: bytes) -> list[str]:
    for statement in ast.parse(source).body:
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        if getattr(targets[0], "id", None) == "__repld_deps__":
            items = getattr(getattr(statement, "value", None), "elts", [])
            return [str(item.value) for item in items if isinstance(item, ast.Constant)]
    return []


def _is_missing(requirement: str) -> bool:
    """One with a marker may be for another system, so only its import can tell."""
    package = _PACKAGE.match(requirement)
    if not package or ";" in requirement:
        return False
    if any(importlib.metadata.distributions(name=package[1])):
        return False
    return "." in package[1] or not importlib.util.find_spec(package[1].replace("-", "_"))


def _add_to_path(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def provide(gist: str, source: bytes, root: str) -> None:
    """`root` holds the folder of gists. A `path:` starts there, and `.` stands for it."""
    importlib.invalidate_caches()
    missing = []
    for entry in _declared(source):
        if entry == "." or entry.startswith("path:"):
            folder = os.path.normpath(os.path.join(root, entry.removeprefix("path:").strip()))
            _add_to_path(folder)
            if not os.path.isdir(folder):
                note = f"[the gist {gist} needs the folder {folder}, which is not there]"
                streams.emit_block(tasks.current(), note)
        elif _is_missing(entry):
            missing.append(entry)
    if missing:
        command = advice.install_command(*missing)
        note = f"[the gist {gist} needs {', '.join(missing)}; install with: {command}]"
        streams.emit_block(tasks.current(), note)
