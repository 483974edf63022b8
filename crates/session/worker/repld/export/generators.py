"""The generators of random numbers that libraries share among all their callers."""

from __future__ import annotations

import sys

from repld.export import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.core.tasks import Task

# The first word of a Mersenne Twister that has been seeded, until it is drawn from.
_UNUSED = 0x8000_0000


def states(even_unused: bool = True) -> dict[str, Any]:
    """By module, as plain data."""
    found: dict[str, Any] = {}
    if get_state := _function("random", "getstate"):
        state = get_state()
        if even_unused or state[1][0] != _UNUSED:
            found["random"] = state
    if get_state := _function("numpy.random", "get_state"):
        state = get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            state["state"]["key"] = state["state"]["key"].tolist()
        if even_unused or state["state"].get("key", [0])[0] != _UNUSED:
            found["numpy.random"] = state
    if get_state := _function("torch", "get_rng_state"):
        found["torch"] = bytes(get_state().tolist())
    return found


def _function(module: str, name: str) -> Any:
    """`None` until that library has been imported."""
    return getattr(sys.modules.get(module), name, None)


def changed_since(before: dict[str, Any]) -> dict[str, Any]:
    now = states(even_unused=False)
    return {module: state for module, state in now.items() if state != before.get(module)}


def as_code(by_module: dict[str, Any]) -> list[str]:
    """Statements of an export, which put the generators in those states."""
    import base64
    import pickle
    import zlib

    def packed(state: object) -> str:
        return base64.b64encode(zlib.compress(pickle.dumps(state, 4))).decode()

    return [f'_set_generator("{module}", "{packed(state)}")' for module, state in by_module.items()]


@harmless
def record_draws(task: Task) -> None:
    """For a task that an export leaves out."""
    before = states()

    @harmless
    def record(task: Task) -> None:
        if drawn := changed_since(before):
            task.record(left={"cause": "unrepeatable", "generators": as_code(drawn)})

    task.on_end.append(record)
