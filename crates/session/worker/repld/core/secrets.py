"""Keeps secrets out of our descriptions of values."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

MASK = "***"
# A shorter secret occurs in other text by chance, and masking it there would give it away.
_SHORTEST_INSIDE = 4
_ELLIPSIS = re.compile(r"(\.\.\.|…)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME_OF_SECRET = re.compile(
    r"passw|passphrase|secret|credential|authorization|cookie|apikey|token\b"
    r"|\b(pw|pwd|pass|pin|otp|auth|bearer|jwt|creds?|dsn|session ?id)\b"
    r"|\b(api|access|private|signing|encryption|master|license|ssh|aws|app|client) keys?\b"
)
_IN_TEXT = (
    re.compile(r"(://[^/:@\s]*:)[^/\s]+(?=@)"),
    # A token in the place of a user's name.
    re.compile(r"(://)[\w-]{20,}(?=@|:\*)"),
    re.compile(r"(\b(?:Bearer|Basic) )\S{8,}"),
    # Names that mean a secret only in a URL.
    re.compile(r"""(?i)([?&#](?:key|code|sig|[\w-]{0,20}signature)=)[^\s"'&#]+"""),
)
# A URL inside another has its signs escaped.
_NAMING = re.compile(
    r"""(?:%[0-9A-Fa-f]{2})?([\w-]{2,100})(?:\\?["']|\]|%5D)?\s?(?:[=:]|%3[Dd])\s?"""
)
_VALUE = re.compile(
    r"""(\\?["'])(?:\\.|[^\\])*?(\1|$)|(?:(?i:bearer|basic|token|digest) )?[^\s"'&;,]+"""
)
_typed: set[str] = set()


def remember(secret: str) -> None:
    """It was typed at a password prompt."""
    if secret:
        _typed.add(secret)


def is_name_of_one(name: Any) -> bool:
    if type(name) is bytes:
        name = name[:100].decode(errors="replace")
    if type(name) is not str or len(name) > 100:
        return False
    # `key` alone is far more often a dict's. A constant such as `OPENAI_KEY` is not.
    if name.isupper() and name.endswith("_KEY"):
        return True
    return bool(_NAME_OF_SECRET.search(" ".join(_WORD.findall(name)).lower()))


def mask_credentials(text: str) -> str:
    """Masks those that a URL, a header or `name=value` gives away as such."""
    for pattern in _IN_TEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    pieces = []
    done = 0
    # Each name is looked at, also one within the value of another, as in `https://host?token=`.
    for naming in _NAMING.finditer(text):
        is_secrets = naming.start() >= done and is_name_of_one(naming[1])
        if is_secrets and (value := _VALUE.match(text, naming.end())):
            pieces += [text[done : naming.end()], value[1] or "", MASK, value[2] or ""]
            done = value.end()
    return "".join(pieces) + text[done:]


class Hidden:
    """What was typed at password prompts, and any `others`."""

    def __init__(self, others: Iterable[str] = ()) -> None:
        self._secrets = sorted({*_typed.copy(), *others}, key=len, reverse=True)

    def is_secret(self, value: Any) -> bool:
        """Whether it is a secret, or a telling part of one. Runs none of the user's code."""
        kind = type(value)
        if not self._secrets or not issubclass(kind, (str, bytes, bytearray, int)) or kind is bool:
            return False
        longest = len(self._secrets[0])
        if issubclass(kind, int):
            is_short = int.bit_length(value) <= min(4 * longest, 1000)
            return is_short and int.__repr__(value) in self._secrets
        if issubclass(kind, str):
            text = str.__getitem__(value, slice(longest + 1))
        else:
            text = bytes(memoryview(value)[: 4 * longest + 1]).decode(errors="replace")
        is_telling = len(text) >= _SHORTEST_INSIDE
        return text in self._secrets or (
            is_telling and any(text in typed for typed in _typed.copy())
        )

    def start_of(self, value: str | bytes, length: int) -> str | bytes:
        """The start of `value`, with each secret masked before it is cut."""
        secrets = [secret for secret in self._secrets if len(secret) >= _SHORTEST_INSIDE]
        # Enough to fill `length` even if all of it is masked.
        value = value[: (length + 1) * max([1, *(len(_encoded(secret)) for secret in secrets)])]
        for secret in secrets:
            if isinstance(value, str):
                value = value.replace(secret, MASK)
            else:
                value = value.replace(_encoded(secret), MASK.encode())
        return value[:length]

    def mask(self, description: str) -> str:
        """For text that other code has made of a value, and may have escaped or cut."""
        for secret in self._secrets:
            for spelling in _spellings(secret):
                if len(secret) >= _SHORTEST_INSIDE:
                    description = _mask_at_cuts(description.replace(spelling, MASK), spelling)
                else:
                    for quote in "'\"":
                        description = description.replace(quote + spelling + quote, MASK)
        return description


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
        before = pieces[index - 1]
        after = pieces[index + 1]
        if size := _overlap(before, secret):
            pieces[index - 1] = before[:-size] + MASK
        if size := _overlap(secret, after):
            pieces[index + 1] = MASK + after[size:]
    return "".join(pieces)


def _overlap(left: str, right: str) -> int:
    """How many characters both end `left` and begin `right`. One alone is chance."""
    sizes = range(min(len(left), len(right)), 1, -1)
    return next((size for size in sizes if left.endswith(right[:size])), 0)
