"""A variable is the session's, as `rows`, or in a module, as `mymod.rows`."""

from __future__ import annotations

import sys

from repld.core import cells

ABSENT = object()


def value_of(name: str) -> object:
    holder, _, last = name.rpartition(".")
    if not holder:
        return cells.namespace.get(name, ABSENT)
    if module := sys.modules.get(holder):
        return vars(module).get(last, ABSENT)
    return getattr(value_of(holder), last, ABSENT)


def as_code(name: str) -> str:
    """An expression of an export."""
    return f'_module("{name}")' if "." in name else name
