"""Telling the agent something."""

from __future__ import annotations

from repld.core import wire


def notify(content: object, **meta: object) -> None:
    """Pushes an event to the agent. `kind=` names its kind; every value is sent as text."""
    wire.send("notify", content=str(content), meta={k: str(v) for k, v in meta.items()})
