"""Which earlier triggers a new one replaces: those of a function that has been defined again.

A loop or a factory reuses one piece of code, and so makes many triggers, which replace none of each
other. There can be thousands, so they are kept by their code and never looked through one by one.
"""

from __future__ import annotations

import inspect
import weakref
from types import CodeType
from typing import Any

from repld.api.trigger import Trigger, live

# One function's triggers, by kind and label.
_OfFunction = dict[tuple[str, str], Trigger]


class _Definition:
    """The triggers whose functions have one piece of code. Those that have ended drop out."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.by_label: dict[str, weakref.WeakSet[Trigger]] = {}

    def give_way(self, code: CodeType, label: str) -> None:
        """A trigger has been made from other code of the same name."""
        if code.co_name != "<lambda>":
            labels = list(self.by_label)
        elif _reads_the_same(code, self.code):
            labels = [label]
        else:
            return
        for each in labels:
            for trigger in list(self.by_label.pop(each, ())):
                _cancel(trigger)


class _Triggers(_OfFunction):
    """A plain dict cannot be referred to weakly."""


_definitions: dict[object, list[_Definition]] = {}
# By the function's id. An entry's triggers keep that function alive, and their handles the entry.
_of_function: weakref.WeakValueDictionary[int, _Triggers] = weakref.WeakValueDictionary()


def add(trigger: Trigger) -> _OfFunction:
    """Cancels those that it replaces. Returns all the triggers of its function, now and later."""
    own = _of_function.setdefault(id(trigger.function), _Triggers())
    if old := own.get((trigger.kind, trigger.label)):
        _cancel(old)
    own[trigger.kind, trigger.label] = trigger

    # The function inside a `partial` and decorators.
    named: Any = inspect.unwrap(getattr(trigger.function, "func", trigger.function))
    if code := getattr(named, "__code__", None):
        name = (getattr(named, "__module__", ""), getattr(named, "__qualname__", ""))
        _replace_older(_definitions.setdefault(name, []), code, trigger)
    return own


def _replace_older(definitions: list[_Definition], code: CodeType, trigger: Trigger) -> None:
    same = next((each for each in definitions if each.code is code), None) or _Definition(code)
    same.by_label.setdefault(trigger.label, weakref.WeakSet()).add(trigger)
    others = [each for each in definitions if each is not same]
    for other in others:
        other.give_way(code, trigger.label)
    definitions[:] = [same, *(other for other in others if other.by_label)]


def _reads_the_same(one: CodeType, other: CodeType) -> bool:
    parts = ("co_code", "co_consts", "co_names")
    return all(getattr(one, part) == getattr(other, part) for part in parts)


def _cancel(trigger: Trigger) -> None:
    if trigger.task.number in live:
        trigger.cancel()
