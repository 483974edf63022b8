"""What code has left behind, where an export cannot get that by running it again."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from repld.core import sizes, tasks
from repld.export import files, generators, harmless, literals, reach, settings, variables
from repld.export.digest import _digest

_MOST_CHARS = 512 << 10
_MOST_ITEMS = 500_000
# Of this thread's work. A cancel waits for it.
_MOST_SECONDS = 1
# Where cell after cell could pay for it, a value that is larger or slower is not compared.
_MOST_QUICK_BYTES = 16 << 20
_MOST_QUICK_SECONDS = 0.05
# In place of a digest.
UNKNOWN = -1


def is_larger(value: object, size: int) -> bool:
    return sizes.Scale().weigh(value, 300) > size


def _is_of_texts(value: Any) -> bool:
    """A flat container with a text in it."""
    if type(value) not in (list, dict, set) or len(value) > literals.MOST_BYTES:
        return False
    items = list(value.values() if type(value) is dict else value)
    return all(map(reach.is_constant, items)) and any(type(item) in (str, bytes) for item in items)


class Writing:
    """Writes the variables of one state, within its room and its time."""

    def __init__(self, is_quick: bool, runs_again: bool = False) -> None:
        """`runs_again` says that an export has made what is no data, such as a function."""
        self._is_quick = is_quick
        self._runs_again = runs_again
        self._room = _MOST_CHARS
        self._deadline = time.thread_time() + _MOST_SECONDS

    def digest_of(self, value: object) -> int | None:
        """`None` if it has no data."""
        deadline = self._deadline
        if self._is_quick:
            if is_larger(value, _MOST_QUICK_BYTES):
                return UNKNOWN
            deadline = min(deadline, time.thread_time() + _MOST_QUICK_SECONDS)
        try:
            return _digest(value, deadline)
        except Exception:
            # It takes too long, does not tell its state, or another thread has changed it.
            return UNKNOWN

    def variables(
        self, names: set[str], rebound: set[str], reached: reach.Reach
    ) -> dict[str, object]:
        """`names` are those that `reached` may have changed in place."""
        values = {name: variables.value_of(name) for name in names | rebound}
        kept = sorted(names - rebound, key=lambda name: ("." in name, name))
        known = {id(values[name]): variables.as_code(name) for name in reversed(kept)}
        written = {
            name: self._variable(name, values[name], name in rebound, known, reached)
            for name in [*sorted(rebound), *kept]
        }
        return {name: value for name, value in written.items() if value}

    def _variable(
        self,
        name: str,
        value: object,
        is_rebound: bool,
        known: dict[int, str],
        reached: reach.Reach,
    ) -> object:
        if value is variables.ABSENT:
            return "absent"
        # It may be a login, and a checksum does for what has not changed.
        is_private = not is_rebound and _is_of_texts(value) and reached.seems_to_leave(value)
        if time.thread_time() < self._deadline and not is_private:
            code = known.get(id(value)) if is_rebound else literals.of_weights(name, value, known)
            code = code or literals.of(name, value, known)
            if code and len(code) <= self._room:
                self._room -= len(code)
                return {"rebound" if is_rebound else "refilled": code}
        if reach.is_constant(value) and not self._runs_again:
            return "lost"
        digest = self.digest_of(value)
        if digest is None:
            return "lost" if is_rebound and not self._runs_again else None
        return "lost" if digest == UNKNOWN else {"digest": digest}


@harmless
def record(
    task: tasks.Task, cause: object, roots: Iterable[object], since: float | None = None
) -> None:
    """`roots` are that code, compiled, and any other values that it had.

    `since` is when it began, if it is not the task's own.
    """
    with lost_on_failure(task, cause):
        reached = reach.Reach(roots, most_items=_MOST_ITEMS)
        send(task, cause, _fields(task, cause, reached, since or task.began))


@contextlib.contextmanager
def lost_on_failure(task: tasks.Task, cause: object) -> Iterator[None]:
    """An export must not go on as if there had been nothing to record."""
    try:
        yield
    except Exception:
        task.record(left={"cause": cause, "variables": {"what could not be recorded": "lost"}})


def _fields(
    task: tasks.Task, cause: object, reached: reach.Reach, since: float
) -> dict[str, object]:
    runs_again = cause == "timing"
    is_quick = cause == "beside" or (isinstance(cause, dict) and "disturbed" in cause)
    # Such failures are everyday work, and must not fill an export with the project's tables.
    names = reached.plainly_changed() if cause == "failed_in_module" else reached.names
    written = Writing(is_quick, runs_again).variables(names, reached.rebound, reached)
    if not runs_again:
        written.update(settings.changed_by(reached))
    # An unused generator is as the export has it, unless this code has seeded it.
    states = generators.states(even_unused=any("seed" in name for name in task.names()))
    changes = files.Changes(reached, since, searches_folder=cause == "unrepeatable")
    return {"variables": written, "generators": generators.as_code(states), **changes.as_fields()}


def send(task: tasks.Task, cause: object, fields: dict[str, object]) -> None:
    report_environment(task)
    task.record(left={"cause": cause, **fields})


def report_environment(task: tasks.Task) -> None:
    """The daemon keeps its secrets out of the values that the task records."""
    changes = settings.changes_to_environment()
    if added := {name: value for name, value in changes.items() if value}:
        task.record(environment=added)
