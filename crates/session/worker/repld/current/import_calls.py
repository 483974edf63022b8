"""Records which of the project's functions each top-level line of a module runs.

What such a line made is out of date once one of those functions is edited. Nothing in the source
tells that reliably, as calls pass through metaclasses, decorators and libraries.
"""

from __future__ import annotations

import sys

from repld.current import modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_CO_OPTIMIZED = 0x1
# Python reserves neither of these ids of `sys.monitoring`.
_FREE_TOOLS = (4, 3)
# A function that is called more often than this in one import is no longer followed.
_MOST_CALLS = 5000
_monitoring: Any = getattr(sys, "monitoring", None)
_counts: dict[int, int] = {}
_tool: int | None = None
_depth = 0


class Recording:
    """Within it, calls are recorded or not, whatever is done outside it."""

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._was_on = False

    def __enter__(self) -> None:
        if not _monitoring:
            self._was_on = _set_profiling(self._is_on)
        elif self._is_on:
            _change_depth(1)

    def __exit__(self, *failure: object) -> None:
        if not _monitoring:
            _set_profiling(self._was_on)
        elif self._is_on:
            _change_depth(-1)


def _set_profiling(is_on: bool) -> bool:
    """Returns whether it was on. A profiler of the user's is left alone."""
    was_on = sys.getprofile() is _on_profile_event
    if was_on != is_on and (was_on or sys.getprofile() is None):
        sys.setprofile(_on_profile_event if is_on else None)
        _counts.clear()
    return was_on


def _change_depth(step: int) -> None:
    global _depth, _tool
    _depth += step
    if _depth and _tool is None:
        _tool = next((tool for tool in _FREE_TOOLS if not _monitoring.get_tool(tool)), None)
        if _tool is not None:
            _monitoring.use_tool_id(_tool, "repld")
            _monitoring.register_callback(_tool, _monitoring.events.PY_START, _on_start)
            _monitoring.set_events(_tool, _monitoring.events.PY_START)
    elif not _depth and _tool is not None:
        _monitoring.set_events(_tool, 0)
        _monitoring.free_tool_id(_tool)
        _tool = None
        _counts.clear()


def _on_profile_event(frame: FrameType, event: str, argument: object) -> None:
    if event == "call" and id(frame.f_globals) in modules.by_namespace:
        _record(frame)


def _on_start(code: CodeType, offset: int) -> object:
    frame = sys._getframe(1)
    if id(frame.f_globals) in modules.by_namespace and _record(frame):
        return None
    return _monitoring.DISABLE


def is_function(code: CodeType) -> bool:
    """Not a body, nor the annotations that Python 3.14 compiles apart from their statement."""
    return bool(code.co_flags & _CO_OPTIMIZED) and code.co_name != "__annotate__"


def _record(frame: FrameType) -> bool:
    """Returns whether later calls of that function matter."""
    code = frame.f_code
    count = _counts[id(code)] = _counts.get(id(code), 0) + 1
    if count > _MOST_CALLS or not is_function(code):
        return False
    caller = frame.f_back
    # The body of a module or of a class is the only code that is not optimized.
    while caller and caller.f_code.co_flags & _CO_OPTIMIZED:
        caller = caller.f_back
    module = modules.by_namespace.get(id(caller.f_globals)) if caller else None
    if module and caller:
        place = (code.co_filename, code.co_firstlineno, code.co_name)
        module.calls.setdefault(caller.f_lineno, {})[place] = (code, None)
    return True
