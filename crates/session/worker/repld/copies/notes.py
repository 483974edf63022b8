"""Says what a copy does not have."""

from __future__ import annotations

import os

_NAMED = 8
CHILDREN = "child processes (make again what uses them, such as a DataLoader's persistent workers)"


def sentence(heading: str, groups: dict[str, list[str]]) -> str:
    """Empty if every group is."""
    here = _folder()
    parts = []
    for title, group in groups.items():
        if names := [name.removeprefix(here) for name in dict.fromkeys(group)]:
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            parts.append(f"{title}: {', '.join(names[:_NAMED])}{more}")
    return f"{heading}: {'; '.join(parts)}.\n" if parts else ""


def mapped_files() -> list[str]:
    """Those that can be written through memory, apart from SQLite's index and semaphores."""
    with open("/proc/self/maps", "rb") as maps:
        shared = [line.split(maxsplit=5)[-1].strip() for line in maps if b" rw-s " in line]
    return [os.fsdecode(path) for path in shared if not path.endswith((b" (deleted)", b"-shm"))]


def _folder() -> str:
    try:
        return os.getcwd() + "/"
    except OSError:
        return ""
