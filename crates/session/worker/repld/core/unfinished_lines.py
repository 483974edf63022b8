"""Sends on what a slow cell has printed without ending the line, such as a row of dots."""

from __future__ import annotations

import _thread

from repld.core import streams, tasks
from repld.core.unmocked import os

_flushing = _thread.RLock()


def flush() -> None:
    """On the control thread, which must not block, as it could on a pipe of the user's."""
    try:
        is_ours = all(os.path.sameopenfile(output, streams.pipe) for output in streams.outputs)
    except OSError:
        return
    # Among several tasks, there is no telling whose the line is.
    if is_ours and not tasks.is_shared:
        with _flushing:
            streams.flush(only_ours=True)


def _release() -> None:
    """It is not held if this module was loaded in the middle of the fork."""
    if _flushing._is_owned():  # type: ignore[attr-defined]
        _flushing.release()


# A child that was forked during a flush would find its streams locked for good.
os.register_at_fork(before=_flushing.acquire, after_in_parent=_release, after_in_child=_release)
