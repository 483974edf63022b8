"""Tells a look from a change, by comparing what the code can get at before and after it runs."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from repld.core import tasks
from repld.export import files, generators, harmless, reach, settings, state, variables


class Watch:
    def __init__(self, roots: Iterable[object], is_quick: bool = False) -> None:
        """`roots` are as for `state.record`."""
        self.roots = list(roots)
        self._is_quick = is_quick
        self._began = time.time()
        self._reached = reach.Reach(self.roots)
        values = self.roots + list(map(variables.value_of, self._reached.names))
        self._values = [value for value in values if not reach.is_constant(value)]
        self._digests = self._digests_now()
        self._generators = generators.states()

    def _digests_now(self) -> list[int | None]:
        return list(map(state.Writing(self._is_quick).digest_of, self._values))

    def has_seen_change(self) -> bool:
        """To the insides of those values, or to a generator, a module or a file."""
        return bool(
            state.UNKNOWN in self._digests
            or generators.changed_since(self._generators)
            or self._digests != self._digests_now()
            or any("." in name for name in self._reached.rebound)
            or settings.changed_by(self._reached)
            or files.Changes(self._reached, self._began).digests
        )


def rebound_since(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    absent = variables.ABSENT
    names = {*before, *now}
    return [name for name in names if before.get(name, absent) is not now.get(name, absent)]


@harmless
def watch_parallel(task: tasks.Task) -> None:
    """As a `parallel` cell is about to run."""
    # Beforehand, as this cell may be what ends them.
    for other in list(tasks.running.values()):
        if other.code and other is not task:
            record_timing_at_end(other)
    watch = Watch(task.code, is_quick=True)

    @harmless
    def record(task: tasks.Task) -> None:
        if watch.has_seen_change():
            state.record(task, "beside", watch.roots)

    task.on_end.append(record)


def record_timing_at_end(task: tasks.Task) -> None:
    """For a cell that others run beside, so that a rerun may not end as it did."""
    if _record_timing not in task.on_end:
        task.on_end.append(_record_timing)


def _record_timing(task: tasks.Task) -> None:
    state.record(task, "timing", task.code)
