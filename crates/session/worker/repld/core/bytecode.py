"""Cached bytecode cannot tell apart two edits of one size within a second."""

from __future__ import annotations

import os


def remove_if_misleading(source: str) -> None:
    """Removes any, pytest's too, that is older than the source by less than that."""
    folder, name = os.path.split(source)
    folder = os.path.join(folder, "__pycache__")
    prefix = name.removesuffix("py")
    try:
        modified = os.stat(source).st_mtime_ns
        for cached in os.listdir(folder):
            path = os.path.join(folder, cached)
            if cached.startswith(prefix) and 0 <= modified - os.stat(path).st_mtime_ns < 10**9:
                os.remove(path)
    except OSError:
        # There is none, or it is not ours to remove.
        return
