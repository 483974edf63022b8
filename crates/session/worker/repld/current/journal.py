"""Changes to live objects that can all be taken back."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

from repld.current import scopes
from repld.current.modules import MISSING

_REFILLS: dict[Any, str] = {list: "extend", dict: "update", set: "update"}
_DEPTH = 2


class Journal:
    def __init__(self) -> None:
        self._undoing: list[Callable[[], object]] = []
        # For each name that was bound: its holder, and the value that it had at first.
        self._bound: dict[tuple[int, str], tuple[Any, object]] = {}

    def set(self, target: object, attribute: str, value: object) -> None:
        # An empty cell has no contents to put back.
        with contextlib.suppress(ValueError):
            earlier = getattr(target, attribute)
            self._undoing.append(functools.partial(_set, target, attribute, earlier))
        _set(target, attribute, value)

    def remember(self, holder: Any, name: str) -> None:
        """That name of a class or namespace is about to change."""
        if (id(holder), name) not in self._bound:
            value = scopes.contents(holder).get(name, MISSING)
            self._bound[id(holder), name] = (holder, value)
            self._undoing.append(functools.partial(_bind, holder, name, value))

    def remember_contents(self, value: Any, depth: int = _DEPTH) -> None:
        """That may be about to change in place."""
        kind = next((kind for kind in _REFILLS if issubclass(type(value), kind)), None)
        if kind is None:
            return
        contents = kind(value)
        self._undoing += [functools.partial(getattr(value, _REFILLS[kind]), contents), value.clear]
        for item in (contents.values() if kind is dict else contents) if depth else ():
            self.remember_contents(item, depth - 1)

    def bind(self, holder: Any, name: str, value: object) -> None:
        """`MISSING` removes the name."""
        self.remember(holder, name)
        _bind(holder, name, value)

    def rebound(self) -> list[tuple[Any, str, object]]:
        """Each holder and name that now has another value, with the old one."""
        return [
            (holder, name, old)
            for (_, name), (holder, old) in self._bound.items()
            if not scopes.is_same(old, scopes.contents(holder).get(name, MISSING))
        ]

    def undo(self) -> None:
        while self._undoing:
            self._undoing.pop()()


def _set(target: object, attribute: str, value: object) -> None:
    if attribute != "__code__" or not (getattr(target, attribute).co_flags ^ _flags(value)):
        setattr(target, attribute, value)
        return
    # From Python 3.13, making a generator of a plain function warns. It works all the same.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        setattr(target, attribute, value)


def _flags(code: Any) -> int:
    return int(code.co_flags)


def _bind(holder: Any, name: str, value: object) -> None:
    if value is not MISSING and type(holder) is dict:
        holder[name] = value
    elif value is not MISSING:
        setattr(holder, name, value)
    elif type(holder) is dict:
        holder.pop(name, None)
    elif name in vars(holder):
        delattr(holder, name)
