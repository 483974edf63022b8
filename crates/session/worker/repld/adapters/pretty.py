"""The printer that IPython hands to `_repr_pretty_`. Ours never wraps a line."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


class _Printer:
    verbose = False
    newline = "\n"
    max_width = max_seq_length = sys.maxsize

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.indentation = 0
        # The ids of the values that are being printed.
        self.stack: list[int] = []

    def text(self, obj: str) -> None:
        self.pieces.append(obj)

    def breakable(self, sep: str = " ") -> None:
        self.text(sep)

    def break_(self) -> None:
        self.text(self.newline + " " * self.indentation)

    def begin_group(self, indent: int = 0, open: str = "") -> None:
        self.text(open)
        self.indentation += indent

    def end_group(self, dedent: int = 0, close: str = "") -> None:
        self.indentation -= dedent
        self.text(close)

    @contextlib.contextmanager
    def group(self, indent: int = 0, open: str = "", close: str = "") -> Iterator[None]:
        self.begin_group(indent, open)
        yield
        self.end_group(indent, close)

    def indent(self, indent: int) -> contextlib.AbstractContextManager[None]:
        return self.group(indent)

    def flush(self) -> None:
        """Nothing is held back."""

    def pretty(self, obj: Any) -> None:
        if not _prefers_pretty(type(obj)):
            self.text(repr(obj))
            return
        is_cycle = id(obj) in self.stack
        self.stack.append(id(obj))
        obj._repr_pretty_(self, is_cycle)
        self.stack.pop()


def _prefers_pretty(kind: type) -> bool:
    """A subclass's own `__repr__` comes before an inherited `_repr_pretty_`."""
    nearest = next(base for base in kind.__mro__ if {"_repr_pretty_", "__repr__"} & {*vars(base)})
    return callable(vars(nearest).get("_repr_pretty_"))


def text_of(value: object) -> str:
    printer = _Printer()
    printer.pretty(value)
    return "".join(printer.pieces)
