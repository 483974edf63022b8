"""A run's prologue: its time before the first test, or before a script's first output.

What a library registers with another, or in C, cannot be hidden from a run that lacks the import.
So a template has only the packages that a prologue imported, and a run that has not imported them
all when its own prologue ends starts again with none. From then on, there is nothing to hide.

The project's *early code*, which runs before the last of those imports, could still see an effect
too soon. It must be the code that ran when the template was learned, and compute the same values.
"""

from __future__ import annotations

import sys

from repld.core import bytecode
from repld.runs import following, importing, restarting, values
from repld.runs.endings import Endings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from repld.runs.early_code import EarlyCode
    from repld.runs.log import Log
    from repld.runs.stock import Stock

_monitoring: Any = getattr(sys, "monitoring", None)
# Python keeps the others for debuggers, coverage, profilers and optimizers.
_TOOL = 4


class Prologue:
    def __init__(self, log: Log, stock: Stock | None, early_code: EarlyCode, lesson: Any) -> None:
        self._log = log
        self._stock = stock
        self._early_code = early_code
        self._values = values.Values(lesson)
        self._endings = Endings(self.end, self.abandon)
        self._is_on = True
        self._is_monitoring = False
        self._is_profiling = False
        self._edited = early_code.edited_names()
        self._files: set[str] = set()
        # The package that is loading, and how the log has it. Its own imports go with it.
        self._outer: tuple[Any, str] = (None, "")

    def begin(self) -> None:
        self._log.begin()
        self._endings.watch()
        if _monitoring and _monitoring.get_tool(_TOOL) is None:
            _monitoring.use_tool_id(_TOOL, "repld")
            _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, self._on_start)
            _monitoring.set_events(_TOOL, _monitoring.events.PY_START)
            self._is_monitoring = True
        elif self._edited and self._is_early():
            sys.setprofile(self._on_profile_event)
            self._is_profiling = True
        following.follow(self._log, self._stock, self._on_import)

    def end(self) -> None:
        if not (self._is_on and self._log.is_ours()):
            return
        if self._stock and (missed := self._stock.awaited()):
            self._log.add("missed", missed)
            self._start_again(f"{missed[0]} was preloaded, but this run did not import it in time")
        self.abandon()

    def abandon(self) -> None:
        """An interrupted run is not checked, as it must not start again."""
        self._is_on = False
        self._log.add("settled", "")
        self._endings.forget()
        self._stop_profiling()
        if self._is_monitoring:
            self._is_monitoring = False
            _monitoring.set_events(_TOOL, 0)
            _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, None)
            _monitoring.free_tool_id(_TOOL)

    def _start_again(self, cause: str) -> None:
        self.abandon()
        restarting.give_up(self._log, cause)

    def _is_early(self) -> bool:
        """Whether the run has yet to import a package that its template has."""
        return bool(self._stock and self._log.is_ours() and self._stock.is_awaiting())

    def _on_start(self, code: CodeType, offset: int) -> object:
        if importing.is_projects(code.co_filename):
            self._note_code(code.co_filename, code.co_name)
        return _monitoring.DISABLE

    def _on_profile_event(self, frame: FrameType, event: str, argument: object) -> None:
        """Where calls cannot be monitored, only a warm run looks, and only for edited functions."""
        if event == "call" and frame.f_code.co_name in self._edited:
            code = frame.f_code
            if importing.is_projects(code.co_filename):
                self._note_code(code.co_filename, code.co_name)

    def _stop_profiling(self) -> None:
        if self._is_profiling and sys.getprofile() == self._on_profile_event:
            sys.setprofile(None)
        self._is_profiling = False

    def _note_code(self, file: str, name: str) -> None:
        self._outer = (None, "")
        if file not in self._files:
            self._files.add(file)
            self._log.add("file", [file, importing.stamp(file)])
        self._log.add("code", [file, name])
        if self._is_early() and not self._early_code.allows(file, name):
            self._start_again(f"{file} has new code that runs before a preloaded import")

    def _on_import(self, name: str, spec: Any, is_standard: bool) -> None:
        if self._is_profiling and not self._is_early():
            self._stop_profiling()
        elif self._is_profiling and sys.getprofile() != self._on_profile_event:
            self._start_again("a profiler hides whether an edited function has run")
        if not importing.is_of_library(spec):
            if spec.has_location:
                bytecode.remove_if_misleading(spec.origin)
                if self._is_on:
                    self._note_code(spec.origin, "<module>")
                    self._values.note_module(name)
        elif is_standard:
            self._log.add("standard", name)
        elif self._is_on:
            self._note_package(name, spec)

    def _note_package(self, name: str, spec: Any) -> None:
        self._endings.notice_import(name)
        if not getattr(self._outer[0], "_initializing", False):
            frames, is_direct = _projects_frames()
            # If a library imports it inside a call, it is not worth making the caller early code.
            is_lazy = bool(frames) and not is_direct
            if not is_lazy:
                self._take_stand(name, frames)
            self._outer = (spec, "lazy" if is_lazy else "package")
        self._log.add(self._outer[1], name)

    def _take_stand(self, name: str, frames: list[FrameType]) -> None:
        """Notes how far the project has come as it imports a package."""
        if self._log.is_half_full():
            self.end()
        stack = [[each.f_code.co_filename, each.f_code.co_name, each.f_lineno] for each in frames]
        for file, function, _ in stack:
            self._note_code(str(file), str(function))
        new_values = self._values.read(frames)
        if self._is_early() and (changed := self._values.unexpected(name)):
            self._log.add("suspects", [name, changed])
            self._start_again(f"{next(iter(changed))} is not what it was with nothing preloaded")
        stand = {"name": name, "stack": stack, "values": new_values}
        self._log.add("stand", {**stand, "stage": self._endings.stage()})


def _projects_frames() -> tuple[list[FrameType], bool]:
    """Innermost first. Also whether the project itself asked for the import that is under way."""
    frames: list[FrameType] = []
    is_direct = True
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if importing.is_projects(code.co_filename):
            frames.append(frame)
        elif not frames and not code.co_filename.startswith("<"):
            is_direct &= code.co_name in ("import_module", "importorskip")
        frame = frame.f_back
    return frames, is_direct
