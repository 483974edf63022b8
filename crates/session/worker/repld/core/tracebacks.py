"""Tracebacks: Python's own without our frames, and a short form that answers the next question.

The short form folds the frames of libraries, and gives the values of the names on the failing
lines of the user's own code.
"""

from __future__ import annotations

import itertools
import keyword
import linecache
import re
import sys
import traceback
import types
from collections.abc import Iterator
from types import FrameType
from typing import Any

from repld.core import secrets, stacks, summaries, values

_FRAMES_WITH_VALUES = 6
_VALUES_IN_A_FRAME = 8
_LINES_OF_A_STATEMENT = 10
_INNERMOST_OF_A_STACK = 8
_SHORTEST_NAMED_SECRET = 6
# A name with its attributes, unless it is being assigned to.
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*(?![\w.]|\s*=(?!=))")
_NOT_DATA = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
)

_Entry = tuple[traceback.FrameSummary, FrameType]


def full(error: BaseException) -> str:
    summary = summaries.of(error)
    for link, exception in _links(summary, error):
        link.stack[:] = [entry for entry, _ in _shown_entries(link, exception)]
    return "".join(summary.format())


def short(error: BaseException) -> tuple[str, bool]:
    """Also returns whether any frame was folded."""
    summary = summaries.of(error)
    folded = []
    for link, exception in _links(summary, error):
        link.stack = _FoldedStack(_shown_entries(link, exception))
        folded.append(link.stack)
    return "".join(summary.format()), any(stack.has_folded for stack in folded)


def of_stack(frames: list[FrameType]) -> str:
    shown = [frame for frame in frames if not stacks.is_hidden(frame.f_code.co_filename)]
    places = [(frame, frame.f_lineno) for frame in shown[-_INNERMOST_OF_A_STACK:]]
    entries = map(_as_it_ran, traceback.StackSummary.extract(iter(places)), dict(places))
    return "".join(traceback.StackSummary.from_list(entries).format())


def _shown_entries(link: Any, exception: BaseException) -> list[_Entry]:
    frames = [frame for frame, _ in traceback.walk_tb(exception.__traceback__)]
    return [
        (_as_it_ran(entry, frame), frame)
        for entry, frame in zip(link.stack, frames)
        if not stacks.is_hidden(entry.filename)
    ]


def _as_it_ran(entry: traceback.FrameSummary, frame: FrameType) -> traceback.FrameSummary:
    """Its file may have been edited since."""
    if "repld.current.loading" not in sys.modules:
        return entry
    from repld.current import old_code

    return old_code.as_it_ran(entry, frame)


def _links(summary: Any, error: Any) -> Iterator[tuple[Any, BaseException]]:
    """Each exception of a chain or group, with its summary."""
    pending = [(summary, error)]
    while pending:
        link, exception = pending.pop()
        yield link, exception
        if link.__cause__ is not None:
            pending.append((link.__cause__, exception.__cause__))
        if link.__context__ is not None:
            pending.append((link.__context__, exception.__context__))
        if members := getattr(link, "exceptions", None):
            pending += zip(members, exception.exceptions)


class _FoldedStack(traceback.StackSummary):
    def __init__(self, entries: list[_Entry]) -> None:
        super().__init__(entry for entry, _ in entries)
        self._entries = entries
        self.has_folded = False

    def format(self, **options: object) -> list[str]:
        def is_users(entry: _Entry) -> bool:
            return stacks.is_users(entry[0].filename)

        own = [frame for _, frame in filter(is_users, self._entries)]
        describer = values.Describer(secrets.Hidden(_named_secrets(own[-100:])))
        lines = []
        for are_users, group in itertools.groupby(self._entries, is_users):
            entries = list(group)
            if are_users:
                lines += _users_lines(entries, own[-_FRAMES_WITH_VALUES:], describer)
            else:
                lines.append(self._fold([entry for entry, _ in entries]))
        return lines

    def _fold(self, entries: list[traceback.FrameSummary]) -> str:
        self.has_folded = True
        libraries = dict.fromkeys(stacks.library_of(entry.filename) for entry in entries)
        count = f"{len(entries)} frame{'s' * (len(entries) > 1)}"
        return f"  [{count} in {', '.join(libraries)}, ending in {entries[-1].name}]\n"


def _users_lines(
    entries: list[_Entry], with_values: list[FrameType], describer: values.Describer
) -> list[str]:
    lines = []
    # Python shortens a recursion itself, when it is given the repeats together.
    for _, group in itertools.groupby(entries, lambda pair: (pair[0].filename, pair[0].lineno)):
        repeats = list(group)
        lines += traceback.StackSummary.from_list([entry for entry, _ in repeats]).format()
        entry, frame = repeats[-1]
        if frame in with_values:
            found = itertools.islice(_values_on_line(entry, frame).items(), _VALUES_IN_A_FRAME)
            lines += [
                f"      {name} = {describer.describe(name, value)}\n" for name, value in found
            ]
    return lines


def _variables(frame: FrameType) -> list[Any]:
    """Locals, then globals. A class body or `exec` may have a mapping of the user's own."""
    scopes = (frame.f_locals, frame.f_globals)
    return [
        scope
        for scope in scopes
        if type(scope) is dict or values.class_name(scope) == "FrameLocalsProxy"
    ]


def _named_secrets(frames: list[FrameType]) -> set[str]:
    """A secret stays one when it is passed on under another name."""
    scopes = {id(scope): scope for frame in frames for scope in _variables(frame)}
    return {
        value
        for scope in scopes.values()
        for name, value in list(scope.items())
        if type(value) is str
        and _SHORTEST_NAMED_SECRET <= len(value) < 10_000
        and secrets.is_name_of_one(name)
    }


def _values_on_line(entry: traceback.FrameSummary, frame: FrameType) -> dict[str, object]:
    first = entry.lineno or 0
    last = min(getattr(entry, "end_lineno", None) or first, first + _LINES_OF_A_STATEMENT)
    text = "".join(linecache.getline(entry.filename, line) for line in range(first, last + 1))
    code = frame.f_code
    known = {*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
    found = {}
    for dotted in _NAME.findall(_without_plain_strings(text)):
        name, *attributes = dotted.split(".")
        if name not in known or keyword.iskeyword(name):
            continue
        value = _look_up(name, frame)
        for attribute in attributes:
            inner = values.MISSING if _is_not_data(value) else values.attribute(value, attribute)
            # A frame's or an array's own description says more than its attribute's.
            if inner is values.MISSING or _is_not_data(inner):
                break
            name = f"{name}.{attribute}"
            value = inner
        if not _is_not_data(value):
            found[name] = value
    return found


def _without_plain_strings(text: str) -> str:
    """And without comments. An f-string stays, as it has names in it."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if "f" in (found[1] or "").lower() else " "

    return re.sub(
        r"""(\b[A-Za-z]{1,2})?("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*""", blank, text
    )


def _look_up(name: str, frame: FrameType) -> object:
    scopes = _variables(frame)
    if name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars):
        scopes = scopes[:1]
    return next((scope[name] for scope in scopes if name in scope), values.MISSING)


def _is_not_data(value: object) -> bool:
    return value is values.MISSING or issubclass(type(value), _NOT_DATA)
