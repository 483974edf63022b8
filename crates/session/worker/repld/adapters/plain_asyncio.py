"""Lets a cell's plain code reach the session's loop through asyncio's own functions.

Only the names in `asyncio` itself are replaced, and only once plain code mentions one. A call from
a library, or with a loop running, goes straight to the original.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import sys
from collections.abc import Callable, Collection
from types import CodeType, FrameType
from typing import Any

from repld.core import cells, imports, tasks
from repld.core.patches import Patches

_IS_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# The others use the loop that the user has set, if there is one.
_NEED_A_RUNNING_LOOP = ("create_task", "all_tasks")
_patches = Patches()
_running_loop = asyncio._get_running_loop


def serve(every_code: list[CodeType], names: Collection[str]) -> None:
    plain = [code for code in every_code if not code.co_flags & _IS_ASYNC]
    for name in names:
        if any(name in code.co_names for code in plain) and not _patches.has(asyncio, name):
            _patches.set_with_aliases(
                asyncio, name, _with_session_loop(getattr(asyncio, name), name)
            )


def _with_session_loop(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _running_loop() or kwargs.get("loop") or not _is_for_session(sys._getframe(1), name):
            return function(*args, **kwargs)
        from repld.core import event_loop

        loop = event_loop.session_loop()
        asyncio._set_running_loop(loop)
        try:
            return function(*args, **kwargs)
        finally:
            asyncio._set_running_loop(None)
            loop._write_to_self()

    # Where pickle finds it again.
    call.__module__ = "asyncio"
    return call


def _is_for_session(caller: FrameType, name: str) -> bool:
    from repld.core import loop_runner, worker

    is_gist = caller.f_code.co_filename.startswith(tuple(imports.gist_folders))
    if not (is_gist or caller.f_globals is cells.namespace) or os.getpid() != cells.worker_pid:
        return False
    if name in _NEED_A_RUNNING_LOOP:
        return True
    if name == "get_event_loop" and tasks.get_ident() != tasks.MAIN_THREAD:
        return False
    chosen = loop_runner.default_loop()
    return chosen is None or (worker.runner is not None and chosen is worker.runner.loop)
