"""What code has left behind, where an export cannot get that by running it again."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from repld.core import cells, tasks
from repld.export import generators, harmless, literals, reach
from repld.export.digest import _digest

_MOST_CHARS = 512 << 10
# Of this thread's work. A cancel waits for it.
_MOST_SECONDS = 1


@harmless
def record(task: tasks.Task, cause: object, roots: Iterable[object]) -> None:
    """`roots` are that code, compiled, and any other values that it had."""
    reached = reach.Reach(roots)
    # An unused generator is as the export has it, unless this code has seeded it.
    states = generators.states(even_unused=any("seed" in name for name in task.names()))
    variables = _variables(reached.names, reached.rebound)
    drawn = generators.as_code(states)
    task.record(left={"cause": cause, "variables": variables, "generators": drawn})


def record_variables(task: tasks.Task, cause: object, names: set[str], rebound: set[str]) -> None:
    """`names` are those that may have been changed in place."""
    if (names or rebound) and (variables := _variables(names, rebound)):
        task.record(left={"cause": cause, "variables": variables})


def digest_of(value: object) -> int | None:
    try:
        return _digest(value)
    except Exception:
        # Another thread has changed it, or it is half made.
        return None


def _variables(names: set[str], rebound: set[str]) -> dict[str, object]:
    values = dict(cells.namespace)
    kept = names - rebound
    known = {id(values[name]): name for name in kept if name in values}
    room, deadline = _MOST_CHARS, time.thread_time() + _MOST_SECONDS
    variables: dict[str, object] = {}
    for name in [*sorted(rebound), *sorted(kept)]:
        if name not in values:
            variables[name] = "absent"
            continue
        if time.thread_time() > deadline:
            variables[name] = "lost"
            continue
        value, is_rebound = values[name], name in rebound
        code = known.get(id(value)) if is_rebound else literals.of_weights(name, value, known)
        code = code or literals.of(name, value, known)
        if code and len(code) <= room:
            room -= len(code)
            variables[name] = {"rebound" if is_rebound else "refilled": code}
        elif not reach.is_constant(value) and (digest := digest_of(value)) is not None:
            variables[name] = {"digest": digest}
        elif is_rebound or isinstance(value, Iterator):
            variables[name] = "lost"
    return variables
