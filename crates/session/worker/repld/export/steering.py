"""What was changed from pdb's prompt.

A line that is typed where `breakpoint()` stopped can be run there again. Any other place depends on
steps that an export does not take, so it gets the cell's effects in place of the rest of its code.
"""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from repld.core import cells, tasks
from repld.export import literals, progress, state, watching

_PRINTING = ("p", "pp")
# These run code that is not on their own line, or not only once.
_INDIRECT = ("interact", "debug", "display")
_JUMPING = ("j", "jump")
_by_task: dict[int, _Debugging] = {}


class _Debugging:
    """That of one cell."""

    def __init__(self, task: tasks.Task) -> None:
        self._task = task
        self._breakpoints = 0
        # The frame that called `breakpoint()`, until the debugger goes on from there.
        self.entry: Any = None
        # What an export must have in place of the code, once that cannot be repeated.
        self._roots: list[object] = []
        task.on_end.append(self._end)

    def enter(self, frame: Any) -> None:
        self._breakpoints += 1
        self.entry = frame

    def note_change(self, frame: Any, code: str | None, roots: list[object]) -> None:
        """`code` is the line, if running it alone does the same."""
        is_at_top = self.entry and frame.f_code.co_name == self.entry.f_code.co_name == "<module>"
        is_at_entry = frame is self.entry or is_at_top
        if code and is_at_entry and not self._roots and literals.of("", code):
            self._task.record(typed={"breakpoint": self._breakpoints, "code": code})
            return
        if not self._roots:
            place, self._roots = progress.present_rest(self._task)
            self._task.record(steered=place)
        self._roots += [frame.f_code, *roots]

    def _end(self, task: tasks.Task) -> None:
        del _by_task[task.number]
        if self._roots:
            state.record(task, "unrepeatable", self._roots)


def note_breakpoint(frame: Any) -> None:
    if debugging := _of_present_cell():
        debugging.enter(frame)


def note_step() -> None:
    if debugging := _of_present_cell():
        debugging.entry = None


def _of_present_cell() -> _Debugging | None:
    task = tasks.current()
    if task.code and task.number not in _by_task:
        _by_task[task.number] = _Debugging(task)
    return _by_task.get(task.number)


@contextlib.contextmanager
def watching_command(debugger: Any, line: str) -> Iterator[None]:
    command, argument, line = debugger.parseline(line)
    is_own = not line or hasattr(debugger, f"do_{command}")
    debugging = _of_present_cell()
    if not debugging or (is_own and command not in (*_PRINTING, *_INDIRECT, *_JUMPING)):
        yield
        return
    text = argument if command in _PRINTING else line.removeprefix("!").strip()
    frame = debugger.curframe
    # Before Python 3.13, a look at `f_locals` would undo what has been typed.
    scope = frame.f_locals if sys.version_info >= (3, 13) else debugger.curframe_locals
    code = None if is_own and command not in _PRINTING else _compiled(text)
    before = dict(scope), dict(frame.f_globals)
    visible = {**before[1], **before[0]}
    names = re.findall(r"\w+", text) if code else [name for name in scope if name[:1] != "_"]
    watch = watching.Watch([code, *(visible.get(name) for name in names)])
    try:
        yield
    finally:
        of_globals = watching.rebound_since(before[1], frame.f_globals)
        of_scope = watching.rebound_since(before[0], scope)
        # pdb has some names of its own there.
        rebound = [name for name in of_globals + of_scope if name[:2] != "__"]
        if command in _JUMPING or rebound or watch.has_seen_change():
            is_ours = frame.f_globals is cells.namespace
            stores = [
                _compiled(f"{name} = None") for name in of_globals if is_ours and name in rebound
            ]
            debugging.note_change(frame, text if code else None, [*watch.roots, *stores])


def _compiled(text: str) -> CodeType | None:
    try:
        return progress.compile_again(text)
    except (SyntaxError, ValueError):
        return None
