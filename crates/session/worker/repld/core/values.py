"""Short descriptions of values for a traceback.

No code of the user's runs, nor that of a class we do not know: a Django queryset's `repr` would
query the database.
"""

from __future__ import annotations

import itertools
import types
from collections import deque
from collections.abc import Iterable
from typing import Any

from repld.core import secrets
from repld.core.sizes import class_attributes, library_class

_TEXT_CHARS = 60
_MOST_CHARS = 120
_ITEMS = 4
_COLUMNS = 8
_BRACKETS = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}
_SIMPLE = (type(None), bool, float, complex, range, type(Ellipsis))
# Their exact instances have a `repr` that is short and runs only the library's own code.
_TRUSTED = (
    ("datetime", "date"),
    ("datetime", "timedelta"),
    ("decimal", "Decimal"),
    ("fractions", "Fraction"),
    ("pathlib", "PosixPath"),
    ("pathlib", "PurePosixPath"),
    ("uuid", "UUID"),
)
MISSING = object()


def class_name(value: object) -> str:
    return str(type.__dict__["__name__"].__get__(type(value)))


def _is_exactly(value: object, *kinds: object) -> bool:
    """`in` would ask a metaclass's `__eq__`."""
    return any(type(value) is kind for kind in kinds)


def attribute(owner: object, name: str) -> object:
    """What is stored under that name, or `MISSING`. Never a property's value."""
    of_class = _of_class(type(owner), name)
    try:
        if type(of_class) is types.MemberDescriptorType:
            return of_class.__get__(owner)
        if of_class is not MISSING and _of_class(type(of_class), "__get__") is not MISSING:
            return MISSING
        getter = _of_class(type(owner), "__dict__")
        has_own = _is_exactly(getter, types.GetSetDescriptorType, types.MemberDescriptorType)
        return dict.get(getter.__get__(owner), name, of_class) if has_own else of_class
    except (AttributeError, TypeError):
        return MISSING


def _of_class(kind: type, name: str) -> Any:
    return next(class_attributes(kind, name), MISSING)


class Describer:
    def __init__(self, hidden: secrets.Hidden) -> None:
        self._hidden = hidden

    def describe(self, name: str, value: object) -> str:
        try:
            text = self._hidden.mask(self._named(name, value, depth=0))
        except Exception:
            # Another thread has changed it, or it is half made.
            text = f"<{class_name(value)}>"
        return text if len(text) <= _MOST_CHARS else text[: _MOST_CHARS - 1] + "…"

    def _named(self, name: object, value: object, depth: int) -> str:
        is_blank = value is None or type(value) is bool
        if secrets.is_name_of_one(name) and not is_blank:
            return secrets.MASK
        return self._text(value, depth)

    def _text(self, value: Any, depth: int) -> str:
        kind = type(value)
        if self._hidden.is_secret(value):
            return secrets.MASK
        if _is_exactly(value, *_SIMPLE):
            return repr(value)
        if issubclass(kind, library_class("enum", "Enum")):
            return f"{class_name(value)}.{attribute(value, '_name_')}"
        if issubclass(kind, int):
            bits = int.bit_length(value)
            return int.__repr__(value) if bits < 200 else f"<int of {bits} bits>"
        if issubclass(kind, (str, bytes, bytearray)):
            return self._string(value)
        if issubclass(kind, dict):
            return self._dict(value, depth)
        container: Any
        for container, brackets in _BRACKETS.items():
            if issubclass(kind, container):
                return self._sequence(container, brackets, value, depth)
        return self._of_library(value, depth) or f"<{class_name(value)}>"

    def _string(self, value: Any) -> str:
        base: Any = next(kind for kind in (str, bytes, bytearray) if issubclass(type(value), kind))
        start = self._hidden.start_of(base.__getitem__(value, slice(100_000)), _TEXT_CHARS * 10)
        if base is str:
            start = secrets.mask_credentials(str(start))
        else:
            start = base(secrets.mask_credentials(base.decode(start, "latin-1")), "latin-1")
        length = base.__len__(value)
        is_cut = len(start) > _TEXT_CHARS
        return repr(start[:_TEXT_CHARS]) + (f"… (len {length})" if is_cut else "")

    def _dict(self, value: dict[Any, Any], depth: int) -> str:
        def pair(key: object, item: object) -> str:
            return f"{self._text(key, depth + 1)}: {self._named(key, item, depth + 1)}"

        pairs = (pair(key, item) for key, item in dict.items(value))
        return _listing("{}", pairs, dict.__len__(value), depth)

    def _sequence(self, container: Any, brackets: str, value: Any, depth: int) -> str:
        count = container.__len__(value)
        if count == 0 and brackets == "{}":
            return "set()"
        if count == 2 and container in (tuple, list):
            # As a header is often given.
            name, item = container.__iter__(value)
            if secrets.is_name_of_one(name):
                return f"{brackets[0]}{self._text(name, depth + 1)}, {secrets.MASK}{brackets[1]}"
        items = (self._text(item, depth + 1) for item in container.__iter__(value))
        is_single = count == 1 and container is tuple
        return _listing("(,)" if is_single else brackets, items, count, depth)

    def _of_library(self, value: Any, depth: int) -> str | None:
        name = class_name(value)
        if _is_exactly(value, *itertools.starmap(library_class, _TRUSTED)):
            return repr(value)
        if _is_exactly(value, library_class("datetime", "datetime")):
            # A time zone may be the user's own class.
            naive = value.replace(tzinfo=None).isoformat(" ")
            return f"<datetime {naive}{' with a time zone' if value.tzinfo is not None else ''}>"
        if issubclass(type(value), array := library_class("numpy", "ndarray")):
            return f"<{name} shape={array.shape.__get__(value)} {array.dtype.__get__(value)}>"
        if issubclass(type(value), scalar := library_class("numpy", "generic")):
            return self._text(scalar.item(value), depth + 1)
        if _is_exactly(value, *(library_class(home, "DataFrame") for home in ("pandas", "polars"))):
            columns = (self._text(column, 2) for column in value.columns[:_COLUMNS])
            more = ", …" if value.shape[1] > _COLUMNS else ""
            return f"<{name} shape={value.shape} columns=[{', '.join(columns)}{more}]>"
        tensors = (library_class("torch", "Tensor"), library_class("torch.nn", "Parameter"))
        series = (library_class("pandas", "Series"), library_class("polars", "Series"))
        if _is_exactly(value, *tensors, *series):
            return f"<{name} shape={tuple(value.shape)} {value.dtype}>"
        return None


def _listing(brackets: str, items: Iterable[str], count: int, depth: int) -> str:
    shown = list(itertools.islice(items, _ITEMS if depth < 2 else 0))
    is_cut = count > len(shown)
    text = brackets[0] + ", ".join(shown + ["…"] * is_cut) + brackets[1:]
    # The length comes first, where cutting the text cannot lose it.
    return f"(len {count}) {text}" if is_cut and depth == 0 else text
