"""Looks at the namespace while cells may be running in it."""

from __future__ import annotations

import contextlib
import itertools
import reprlib
import sys
import time
import types
from typing import Any

from repld.core import cells, secrets, sizes, tasks
from repld.core.waits import Wait

_REPR_CHARS = 80
# A `__repr__` may never return, and the daemon waits only so long for the whole answer.
_SECONDS_PER_VALUE = 0.15
_SECONDS_IN_ALL = 2
_SECONDS_TO_SEND_A_ROW = 30e-6
# How many objects are looked at to judge a variable's memory.
_LEAST_OBJECTS = 50
_MOST_OBJECTS = 2000
_OBJECTS_IN_ALL = 50_000


class _TooSlow(BaseException):
    pass


class _Masked:
    def __repr__(self) -> str:
        return secrets.MASK


_MASKED = _Masked()


def _is_named_secret(name: object, value: object) -> bool:
    is_telling = not (value is None or callable(value) or type(value) in (bool, types.ModuleType))
    return is_telling and secrets.is_name_of_one(name)


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 2
        self._hidden = secrets.Hidden()

    def repr1(self, x: Any, level: int) -> str:
        if self._hidden.is_secret(x):
            return secrets.MASK
        if type(x) in (str, bytes, bytearray):
            # Enough to see the end of a login in a URL.
            start = repr(self._hidden.start_of(x, _REPR_CHARS * 10))
            return secrets.mask_credentials(start)[: _REPR_CHARS + 1]
        # reprlib sorts these whole, and does not know their subclasses.
        if isinstance(x, dict):
            return self.repr_dict(dict(itertools.islice(x.items(), self.maxdict + 1)), level)
        if isinstance(x, (set, frozenset)):
            return self.repr_set(set(itertools.islice(x, self.maxset + 1)), level)
        return super().repr1(x, level)

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        shown = {key: _MASKED if _is_named_secret(key, item) else item for key, item in x.items()}
        return super().repr_dict(shown, level)

    def repr_instance(self, x: object, level: int) -> str:
        start = self._hidden.mask(repr(x))[: _REPR_CHARS * 10]
        return secrets.mask_credentials(start)[: _REPR_CHARS + 1]


def _size(value: Any) -> str:
    if isinstance(value, (type, types.ModuleType)) or secrets.Hidden().is_secret(value):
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


def _describe(row: dict[str, object], value: object) -> None:
    if _is_named_secret(row["name"], value):
        row["repr"] = secrets.MASK
        return
    try:
        row["size"] = _size(value)
        text = " ".join(secrets.Hidden().mask(_summary(value)).split())
        row["repr"] = text if len(text) <= _REPR_CHARS else text[: _REPR_CHARS - 1] + "…"
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        row["repr"] = f"<describing it raised {type(error).__name__}>"


def _undescribed(name: str, value: object) -> dict[str, object]:
    kind = type(value).__name__
    return {"name": name, "type": kind, "size": "", "repr": "<not described in time>"}


def _is_the_users(name: str, value: object) -> bool:
    is_offered = name in cells.offered_names and value is cells.offered(name)
    return not (type(name) is not str or name.startswith("_") or is_offered)


def _weigh(variables: list[tuple[dict[str, object], object]]) -> None:
    hidden = secrets.Hidden()
    each = max(_LEAST_OBJECTS, min(_MOST_OBJECTS, _OBJECTS_IN_ALL // max(1, len(variables))))
    deadline = time.monotonic() + _SECONDS_IN_ALL / 2
    for row, value in reversed(variables):
        if hidden.is_secret(value) or _is_named_secret(row["name"], value):
            continue
        if type(value) is int or type(value) is str or type(value) is float:
            row["bytes"] = sys.getsizeof(value)
        elif time.monotonic() < deadline:
            row["bytes"] = sizes.Scale().weigh(value, most_objects=each)


def _variables() -> list[dict[str, object]]:
    pending = [
        (_undescribed(name, value), value)
        for name, value in list(cells.namespace.items())
        if _is_the_users(name, value)
    ]
    rows = [row for row, _ in pending]
    deadline = time.monotonic() + _SECONDS_IN_ALL - min(1, len(rows) * _SECONDS_TO_SEND_A_ROW)
    _weigh(pending)

    def describe_the_rest(finished: Wait) -> None:
        with contextlib.suppress(_TooSlow):
            while pending and time.monotonic() < deadline:
                _describe(*pending.pop())
            finished.resolve(True)

    # One thread serves until it is stuck, and then another takes over.
    while pending and time.monotonic() < deadline:
        finished = Wait()
        left = len(pending)
        thread = tasks.start_own_thread(describe_the_rest, finished)
        while not finished.block(_SECONDS_PER_VALUE):
            if left == len(pending):
                from repld.core import side_threads

                side_threads.raise_in_thread(thread, _TooSlow)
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
