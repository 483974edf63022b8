"""Keeps what was typed at a password prompt out of our descriptions of values."""

from __future__ import annotations

import json
import re

MASK = "***"
# A shorter secret occurs in other text by chance, and masking it there would give it away.
_SHORTEST_INSIDE = 4
_ELLIPSIS = re.compile(r"(\.\.\.|…)")
_typed: set[str] = set()


def remember(secret: str) -> None:
    if secret:
        _typed.add(secret)


def is_secret(value: object) -> bool:
    """Whether it is a secret, or a telling part of one. Runs none of the user's code."""
    kind = type(value)
    if not _typed or not issubclass(kind, (str, bytes, bytearray, int)) or kind is bool:
        return False
    longest = max(map(len, _typed))
    if isinstance(value, int):
        return int.bit_length(value) <= 4 * longest and int.__repr__(value) in _typed
    if isinstance(value, str):
        text = str.__getitem__(value, slice(longest + 1))
    else:
        text = bytes(memoryview(value)[: 4 * longest + 1]).decode(errors="replace")  # type: ignore[arg-type]
    is_telling = len(text) >= _SHORTEST_INSIDE
    return any(text == secret or (is_telling and text in secret) for secret in _typed.copy())


def start_of(value: str | bytes, length: int) -> str | bytes:
    """The start of `value`, with each secret masked before it is cut."""
    secrets = [secret for secret in _longest_first() if len(secret) >= _SHORTEST_INSIDE]
    # Enough to fill `length` even if all of it is masked.
    value = value[: (length + 1) * max([1, *(len(_encoded(secret)) for secret in secrets)])]
    for secret in secrets:
        if isinstance(value, str):
            value = value.replace(secret, MASK)
        else:
            value = value.replace(_encoded(secret), MASK.encode())
    return value[:length]


def mask(description: str) -> str:
    """For text that other code has made of a value, and may have escaped or cut."""
    for secret in _longest_first():
        for spelling in _spellings(secret):
            if len(secret) >= _SHORTEST_INSIDE:
                description = _mask_at_cuts(description.replace(spelling, MASK), spelling)
            else:
                for quote in "'\"":
                    description = description.replace(quote + spelling + quote, MASK)
    return description


def _longest_first() -> list[str]:
    return sorted(_typed.copy(), key=len, reverse=True)


def _encoded(secret: str) -> bytes:
    return secret.encode(errors="replace")


def _spellings(secret: str) -> list[str]:
    # A repr escapes a single quote only where the text also has a double one.
    with_both_quotes = secret + '"'
    spellings = {
        secret,
        repr(secret)[1:-1],
        repr(with_both_quotes)[1:-2],
        repr(_encoded(secret))[2:-1],
        repr(_encoded(with_both_quotes))[2:-2],
        json.dumps(secret)[1:-1],
    }
    return sorted(spellings, key=len, reverse=True)


def _mask_at_cuts(description: str, secret: str) -> str:
    """Masks the start of the secret before an ellipsis, and its end after one."""
    pieces = _ELLIPSIS.split(description)
    for index in range(1, len(pieces), 2):
        before, after = pieces[index - 1], pieces[index + 1]
        if size := _overlap(before, secret):
            pieces[index - 1] = before[:-size] + MASK
        if size := _overlap(secret, after):
            pieces[index + 1] = MASK + after[size:]
    return "".join(pieces)


def _overlap(left: str, right: str) -> int:
    """How many characters both end `left` and begin `right`. One alone is chance."""
    sizes = range(min(len(left), len(right)), 1, -1)
    return next((size for size in sizes if left.endswith(right[:size])), 0)
