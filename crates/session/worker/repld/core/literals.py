"""Writes a value as code, for an export that cannot compute it again."""

from __future__ import annotations

import math
import re
from typing import Any

from repld.core import secrets

MOST_BYTES = 64 << 10
_WORDS = re.compile(rb"[A-Za-z_][\w-]{2,100}")


def of(name: str, value: object) -> str | None:
    """`None` unless it is small, plain data that nothing marks as a secret."""
    if secrets.is_name_of_one(name) or not _is_small_and_plain(value):
        return None
    text = repr(value)
    return text if len(text) <= MOST_BYTES and not _may_have_secret(text) else None


def of_pickle(name: str, parts: list[bytearray]) -> str | None:
    """`parts` are a pickle and its buffers. The names of an object's fields are in the first."""
    if sum(map(len, parts)) > MOST_BYTES:
        return None
    words = {name, *(word.decode() for word in _WORDS.findall(parts[0]))}
    if any(map(secrets.is_name_of_one, words)) or _may_have_secret(parts[0].decode("latin-1")):
        return None
    return f"_unpickle({', '.join(repr(bytes(part)) for part in parts)})"


def _may_have_secret(text: str) -> bool:
    return secrets.Hidden().mask(secrets.mask_credentials(text)) != text


def _is_small_and_plain(value: object) -> bool:
    """Runs none of the user's code. A value that contains itself runs out of room."""
    room = MOST_BYTES
    waiting: list[Any] = [value]
    while waiting:
        item = waiting.pop()
        kind = type(item)
        if kind in (str, bytes, list, tuple, set, dict):
            room -= len(item)
        elif kind is int:
            room -= item.bit_length() ** 2 // 1000
        elif not (item is None or kind is bool or (kind is float and math.isfinite(item))):
            return False
        if room < 0:
            return False
        if kind in (list, tuple, set, dict):
            waiting += [*item, *item.values()] if kind is dict else item
    return True
