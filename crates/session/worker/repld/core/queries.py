"""Looks at the namespace while cells may be running in it."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import reprlib
import time
import types
from typing import Any

from repld.core import cells, secrets, tasks

_REPR_CHARS = 80
# A `__repr__` may never return, and the daemon waits only so long for the whole answer.
_SECONDS_PER_VALUE = 0.15
_SECONDS_IN_ALL = 2


class _TooSlow(BaseException):
    pass


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 2

    def repr1(self, x: Any, level: int) -> str:
        if secrets.is_secret(x):
            return secrets.MASK
        if type(x) in (str, bytes, bytearray):
            return repr(secrets.start_of(x, _REPR_CHARS))
        # reprlib sorts these whole, and does not know their subclasses.
        if isinstance(x, dict):
            return self.repr_dict(dict(itertools.islice(x.items(), self.maxdict + 1)), level)
        if isinstance(x, (set, frozenset)):
            return self.repr_set(set(itertools.islice(x, self.maxset + 1)), level)
        return super().repr1(x, level)

    def repr_instance(self, x: object, level: int) -> str:
        return secrets.mask(repr(x))[: _REPR_CHARS + 1]


def _size(value: Any) -> str:
    if isinstance(value, (type, types.ModuleType)) or secrets.is_secret(value):
        return ""
    if hasattr(type(value), "shape") and isinstance(value.shape, tuple):
        return "x".join(map(str, value.shape))
    return f"len {len(value)}" if hasattr(type(value), "__len__") else ""


def _summary(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        import inspect

        return str(inspect.signature(value))
    if hasattr(type(value), "shape") and hasattr(type(value), "columns"):
        return "columns: " + ", ".join(map(str, itertools.islice(value.columns, 30)))
    if hasattr(type(value), "shape") and hasattr(type(value), "dtype") and value.shape:
        return f"dtype {value.dtype}"
    return _ShortRepr().repr(value)


def _describe(row: dict[str, str], value: object) -> None:
    try:
        row["size"] = _size(value)
        text = " ".join(secrets.mask(_summary(value)).split())
        row["repr"] = text if len(text) <= _REPR_CHARS else text[: _REPR_CHARS - 1] + "…"
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        row["repr"] = f"<describing it raised {type(error).__name__}>"


def _undescribed(name: str, value: object) -> dict[str, str]:
    kind = type(value).__name__
    return {"name": name, "type": kind, "size": "", "repr": "<not described in time>"}


def _is_the_users(name: str, value: object) -> bool:
    is_offered = name in cells.offered_names and value is cells.offered(name)
    return not (name.startswith("_") or is_offered)


def _variables() -> list[dict[str, str]]:
    pending = [
        (_undescribed(name, value), value)
        for name, value in list(cells.namespace.items())
        if _is_the_users(name, value)
    ]
    rows = [row for row, _ in pending]
    deadline = time.monotonic() + _SECONDS_IN_ALL

    def describe_the_rest(finished: tasks.Wait) -> None:
        with contextlib.suppress(_TooSlow):
            while pending and time.monotonic() < deadline:
                _describe(*pending.pop())
            finished.resolve(True)

    # One thread serves until it is stuck, and then another takes over.
    while pending and time.monotonic() < deadline:
        finished, left = tasks.Wait(), len(pending)
        thread = _thread.start_new_thread(describe_the_rest, (finished,))
        while not finished.block(_SECONDS_PER_VALUE):
            if left == len(pending):
                tasks.raise_in_thread(thread, _TooSlow)
                break
            left = len(pending)
    return list(map(dict, rows))


def _completions(word: str) -> list[str]:
    import rlcompleter

    completer = rlcompleter.Completer(cells.namespace)
    try:
        found = completer.attr_matches(word) if "." in word else completer.global_matches(word)
    except Exception:
        # A property can raise anything, and then there is simply nothing to offer.
        found = []
    return sorted(
        {name.rstrip("(): ") for name in [*found, *cells.offered_names] if name.startswith(word)}
    )


def answer(query: Any) -> object:
    return _variables() if query == "vars" else _completions(query["complete"])
