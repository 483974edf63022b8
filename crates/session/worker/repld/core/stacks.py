"""Walks stacks, and tells the user's frames from those of libraries."""

from __future__ import annotations

import os

from repld.core import imports, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any


def of_thread(frame: FrameType | None) -> list[FrameType]:
    """Outermost first."""
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def of_coroutine(coroutine: Any) -> list[FrameType]:
    """The frames of a suspended coroutine and of what it awaits, outermost first."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return frames


def is_hidden(filename: str) -> bool:
    return tasks.is_ours(filename) or filename.startswith("<frozen importlib")


def is_users(filename: str) -> bool:
    is_cython = filename.endswith((".pyx", ".pxi", ".pxd"))
    return not (is_cython or tasks.is_ours(filename) or imports.is_library(filename))


def library_of(filename: str) -> str:
    """The name that the user would import."""
    if filename.startswith("<frozen "):
        return filename.removeprefix("<frozen ").removesuffix(">")
    inside = filename.rpartition("-packages/")[2]
    inside = inside.removeprefix(os.path.dirname(os.__file__) + "/")
    return inside.partition("/")[0].partition(".")[0] or os.path.basename(filename)
