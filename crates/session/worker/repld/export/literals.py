"""Writes a value as code, for an export that cannot compute it again."""

from __future__ import annotations

import math
import pickle
import re
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

from repld.core import secrets, sizes
from repld.export import reach, variables

MOST_BYTES = 64 << 10
_WORDS = re.compile(rb"[A-Za-z_][\w-]{2,100}")
# A pickle of these libraries' objects has all that there is to them.
_OF_DATA = (
    *("collections", "datetime", "decimal", "fractions", "pathlib", "uuid"),
    *("numpy", "pandas", "polars"),
)
_OF_NUMBERS = (
    *(("random", "Random"), ("numpy.random", "RandomState")),
    *(("torch", "Generator"), ("torch", "Tensor")),
)


class _Unwritable(Exception):
    pass


def of(name: str, value: object, known: dict[int, str] | None = None) -> str | None:
    """`None` unless it is small data that nothing marks as a secret.

    `known` has the names of objects that the export has too, by their identity.
    """
    if secrets.is_name_of_one(name):
        return None
    # Far quicker than to find that out by writing it.
    if sizes.Scale().weigh(value, 300) > 64 * MOST_BYTES:
        return None
    try:
        text = _Writer(known or {}).write(value, is_whole=True)
    except Exception:
        # Also a value that contains itself, or that cannot be pickled.
        return None
    return text if len(text) <= 4 * MOST_BYTES and not _may_have_secret(text) else None


def of_weights(name: str, value: Any, known: dict[int, str]) -> str | None:
    """For a model or an optimizer of torch, which can be given its state but not be made again."""
    kinds = (
        sizes.library_class("torch.nn", "Module"),
        sizes.library_class("torch.optim", "Optimizer"),
    )
    if not issubclass(type(value), kinds):
        return None
    try:
        return of(name, dict(value.state_dict()), known)
    except Exception:
        # Its class may have a `state_dict` of its own.
        return None


def of_pickle(name: str, parts: Sequence[bytes | bytearray]) -> str | None:
    """`parts` are a pickle and its buffers. The names of an object's fields are in the first."""
    if sum(map(len, parts)) > MOST_BYTES:
        return None
    words = {name, *(word.decode() for word in _WORDS.findall(parts[0]))}
    if any(map(secrets.is_name_of_one, words)) or _may_have_secret(parts[0].decode("latin-1")):
        return None
    return _unpickling(parts)


def _unpickling(parts: Sequence[bytes | bytearray]) -> str:
    return f"_unpickle({', '.join(repr(bytes(part)) for part in parts)})"


def _may_have_secret(text: str) -> bool:
    """The daemon looks for those of the environment, in Python's values as in R's."""
    return secrets.Hidden().mask(secrets.mask_credentials(text)) != text


class _Writer:
    def __init__(self, known: dict[int, str]) -> None:
        self._known = known
        self._room = MOST_BYTES

    def write(self, value: Any, is_whole: bool = False) -> str:
        kind = type(value)
        if id(value) in self._known and not is_whole:
            return self._known[id(value)]
        if kind in (str, bytes, bytearray, list, tuple, set, frozenset, dict):
            self._use(len(value))
        elif kind is int:
            self._use(value.bit_length() ** 2 // 1000)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, int, float, str, bytes, bytearray, range):
            return repr(value)
        if kind is list:
            return f"[{self._each(value)}]"
        if kind is tuple:
            return f"({self._each(value)}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{self._each(value)}])"
        if kind is dict:
            pairs = (f"{self.write(key)}: {self.write(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind is ModuleType:
            return f"_module({value.__name__!r})"
        own_classes = kind.__mro__[:-1]
        if (
            own_classes
            and all(map(_is_plain_class, own_classes))
            and (name := _name_of_class(kind))
        ):
            return f"_instance({variables.as_code(name)}, {self.write(vars(value))})"
        return self._pickled(value)

    def _each(self, items: Iterable[object]) -> str:
        return ", ".join(map(self.write, items))

    def _use(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _Unwritable

    def _pickled(self, value: object) -> str:
        kind = type(value)
        is_numbers = any(kind is sizes.library_class(*each) for each in _OF_NUMBERS)
        is_data = kind.__module__.partition(".")[0] in _OF_DATA or kind is complex
        if not (is_numbers or is_data):
            raise _Unwritable
        if sizes.Scale(whole_buffers=True).weigh(value) > 16 * MOST_BYTES:
            raise _Unwritable
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [pickled, *(bytes(buffer.raw()) for buffer in buffers)]
        self._use(sum(map(len, parts)))
        # Their bytes spell any word now and then.
        text = _unpickling(parts) if is_numbers else of_pickle("", parts)
        if text is None:
            raise _Unwritable
        return text


def _is_plain_class(kind: type) -> bool:
    """Of the cells or the project, and with all of an instance's state in `__dict__`."""
    return reach.is_own(kind) and "__slots__" not in vars(kind)


def _name_of_class(kind: type) -> str | None:
    """That of the variable which still has it."""
    name = f"{kind.__module__}.{kind.__name__}".removeprefix("__main__.")
    return name if variables.value_of(name) is kind else None
