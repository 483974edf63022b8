"""Tells a look from a change, by comparing what the code can get at before and after it runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from weakref import WeakKeyDictionary

from repld.core import cells, tasks, worker
from repld.export import generators, harmless, reach, state

_ABSENT = object()
# For a trigger between two calls: which rest that is, and what it may have changed.
_at_rest: WeakKeyDictionary[tasks.Task, tuple[int | None, tuple[set[str], set[str]]]]
_at_rest = WeakKeyDictionary()


class Watch:
    def __init__(self, roots: Iterable[object]) -> None:
        """`roots` are as for `state.record`."""
        self.roots = list(roots)
        reached = reach.Reach(self.roots)
        variables = [cells.namespace.get(name) for name in reached.names]
        self._values = [value for value in self.roots + variables if not reach.is_constant(value)]
        self._digests = list(map(state.digest_of, self._values))
        self._generators = generators.states()

    def has_seen_change(self) -> bool:
        """To the insides of those values, or to a generator."""
        # These have a state that a digest does not see.
        if any(_is_used_up(value) for value in self._values):
            return True
        has_drawn = bool(generators.changed_since(self._generators))
        return has_drawn or self._digests != list(map(state.digest_of, self._values))


def _is_used_up(value: object) -> bool:
    return isinstance(value, Iterator) or "random" in type(value).__module__


def rebound_since(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    names = {*before, *now}
    return [name for name in names if before.get(name, _ABSENT) is not now.get(name, _ABSENT)]


@harmless
def watch_parallel(task: tasks.Task) -> None:
    """As a `parallel` cell is about to run."""
    # Beforehand, as this cell may be what ends them.
    for other in list(tasks.running.values()):
        if other.code and other is not task:
            record_timing_at_end(other)
    watch = Watch(task.code)

    @harmless
    def record(task: tasks.Task) -> None:
        if watch.has_seen_change():
            state.record(task, "beside", watch.roots)

    task.on_end.append(record)


@harmless
def record_found(task: tasks.Task) -> None:
    """As a cell is about to run: what it takes from work that an export may not run."""
    # A short cell has the loop stopped, and our own time must not make it a long one.
    if runner := worker.runner:
        runner.reclaim()
    try:
        _record_found(task)
    finally:
        if runner:
            runner.offer()


def _record_found(task: tasks.Task) -> None:
    if functions := tasks.ended_triggers[:]:
        del tasks.ended_triggers[: len(functions)]
        state.record(task, {"found": None}, functions)
    own = reach.Reach(task.code)
    for other in list(tasks.running.values()):
        if other is not task and not other.is_the_parents:
            names, rebound = _possible_changes(other, own)
            cause = {"found": other.number}
            state.record_variables(task, cause, names & own.names, rebound & own.read)


def _possible_changes(work: tasks.Task, beside: reach.Reach) -> tuple[set[str], set[str]]:
    """The variables that it may have changed in place, and those that it may have set."""
    rest = work.rest
    if rest is not None and work in _at_rest and _at_rest[work][0] == rest:
        return _at_rest[work][1]
    reached = reach.Reach([work.work, *work.code], beside)
    _at_rest[work] = rest, (reached.names, reached.rebound)
    return reached.names, reached.rebound


def record_timing_at_end(task: tasks.Task) -> None:
    """For a cell that others run beside, so that a rerun may not end as it did."""
    if _record_timing not in task.on_end:
        task.on_end.append(_record_timing)


def _record_timing(task: tasks.Task) -> None:
    state.record(task, "timing", task.code)
