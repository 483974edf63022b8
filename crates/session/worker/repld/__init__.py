"""What a repld session offers to Python code.

Each name loads on first use, to keep start-up short.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HOMES = {
    "notify": "api.events",
    "display": "adapters.display",
    "defer": "api.background",
    "every": "api.triggers",
    "watch": "api.triggers",
    "webhook": "api.triggers",
    "pull": "api.pulling",
    "no_display": "api.gist_helpers",
    "browser": "api.browser",
    "ask": "api.gates",
    "confirm": "api.gates",
    "choose": "api.gates",
}
__all__ = list(_HOMES)
# These must be imported: a cell that says `Image` or `tool` has its own in mind.
_HOMES |= dict.fromkeys(("Image", "tool", "load_dotenv"), "api.gist_helpers")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'repld' has no attribute {name!r}")
    return getattr(__import__(f"repld.{_HOMES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return list(_HOMES)
