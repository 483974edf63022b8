"""What a repld session offers to Python code.

Each name loads on first use, to keep start-up short.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HOMES = {
    "notify": "_events",
    "display": "_images",
    "defer": "_background",
    "every": "_triggers",
    "watch": "_triggers",
    "webhook": "_triggers",
    "browser": "_browser",
    "ask": "_gates",
    "confirm": "_gates",
    "choose": "_gates",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'repld' has no attribute {name!r}")
    return getattr(__import__(f"repld.{_HOMES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
