"""Locks that a copy's cells will need, even if a thread held one when the copy stopped it."""

from __future__ import annotations

import _thread

shared: list[_thread.RLock] = []


def new_shared() -> _thread.RLock:
    shared.append(_thread.RLock())
    return shared[-1]
