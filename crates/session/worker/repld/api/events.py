"""Telling the agent something."""

from __future__ import annotations

from repld.core import tasks, wire


def notify(content: object, **meta: object) -> None:
    """Pushes an event to the agent. `kind=` names its kind; every value is sent as text."""
    texts = {key: str(value) for key, value in meta.items()}
    wire.send("notify", task=tasks.current().number, content=str(content), meta=texts)
