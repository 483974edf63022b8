"""Finds the files that some code may have changed, by their times."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator

from repld.export import reach
from repld.export.digest import _file_digest

# A file's time is that of the clock's last tick.
_COARSE_CLOCK = 5
_TICK_SECONDS = time.clock_getres(_COARSE_CLOCK) * 2 if sys.platform == "linux" else 0.02
_MOST_FILES = 200
_MOST_SECONDS = 0.5
# How many names are looked at, with the whole working folder and without.
_MOST_ENTRIES = {True: 20_000, False: 2000}
# A shorter text is a part of other names by chance.
_SHORTEST_PART = 3
_OF_TOOLS = ("__pycache__", "node_modules", "site-packages", "target")
_PATH_IN_COMMAND = re.compile(r"[\w/.-]*[/.][\w-]+")
_NOT_FILES = ("/dev/", "/proc/", "/sys/")
_REMOVING = {"move", "removedirs", "rename", "rmdir", "rmtree", "unlink"}


class Changes:
    """Among the paths that its texts are parts of, and perhaps in all of the working folder."""

    def __init__(self, reached: reach.Reach, since: float, searches_folder: bool = False) -> None:
        # By path. That of a folder from which something may have been removed ends with a slash.
        self.digests: dict[str, int | None] = {}
        self.is_partial = False
        self._since = since - _TICK_SECONDS
        self._entries_left = _MOST_ENTRIES[searches_folder]
        mentioned = reached.mentioned
        self._may_remove = bool(mentioned & _REMOVING) or {"os", "remove"} <= mentioned
        deadline = time.thread_time() + _MOST_SECONDS
        for path in self._changed(reached.texts, searches_folder):
            if len(self.digests) == _MOST_FILES or time.thread_time() > deadline:
                self.is_partial = True
                break
            # What cannot be read here cannot be read by a later cell.
            with contextlib.suppress(OSError):
                self.digests[path] = _file_digest(path)

    def as_fields(self) -> dict[str, object]:
        """Those of a state."""
        return {"files": self.digests, "has_more_files": self.is_partial}

    def _changed(self, texts: set[str], searches_folder: bool) -> Iterator[str]:
        in_commands = {word for text in texts for word in _PATH_IN_COMMAND.findall(text)}
        words = {word for word in texts | in_commands if word.strip("./")}
        waiting = deque(sorted(words))
        parts_by_folder = defaultdict(list)
        for word in words:
            folder, part = os.path.split(word)
            if len(part) >= _SHORTEST_PART:
                parts_by_folder[folder].append(part)
        for folder, parts in parts_by_folder.items():
            waiting += (path for path in self._listed(folder) if any(map(path.__contains__, parts)))
            yield from self._if_emptied(folder)
        waiting += [os.curdir] * searches_folder
        seen = set()
        while waiting:
            path = os.path.normpath(waiting.popleft())
            if path in seen or f"{path}/".startswith(_NOT_FILES) or not os.path.exists(path):
                continue
            seen.add(path)
            if os.path.isdir(path):
                waiting += self._listed(path)
                yield from self._if_emptied(path)
            elif not path.endswith(".py") and os.path.isfile(path) and self._is_new(path):
                yield path

    def _listed(self, folder: str) -> Iterator[str]:
        with contextlib.suppress(OSError, ValueError), os.scandir(folder or os.curdir) as entries:
            for entry in entries:
                self._entries_left -= 1
                if self._entries_left < 0:
                    self.is_partial = True
                    return
                if entry.name[0] != "." and entry.name not in _OF_TOOLS:
                    yield os.path.join(folder, entry.name)

    def _if_emptied(self, folder: str) -> list[str]:
        path = os.path.normpath(folder) + "/"
        return [path] if self._may_remove and self._is_new(path) else []

    def _is_new(self, path: str) -> bool:
        try:
            return os.stat(path).st_ctime >= self._since
        except (OSError, ValueError):
            return False
