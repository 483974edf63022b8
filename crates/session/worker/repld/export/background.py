"""What a cell takes from work that an export may not run, such as a trigger."""

from __future__ import annotations

from types import CodeType
from weakref import WeakKeyDictionary

from repld.core import tasks, worker
from repld.export import files, generators, harmless, progress, reach, settings, state, variables

_DRAWING = {"choice", "gauss", "randint", "randn", "random", "sample", "shuffle", "uniform"}
# To see whether a value changes during a cell takes two digests, which must cost little.
_MOST_WATCHED_BYTES = 1 << 20
_WAITING = {"sleep", "wait"}
# For a trigger between two calls: which rest that is, and what it can get at.
_at_rest: WeakKeyDictionary[tasks.Task, tuple[int | None, reach.Reach]] = WeakKeyDictionary()
_overlaps: dict[int, _Overlap] = {}


class _Work:
    """Another task, as a cell found it. The task lets go of its code as it ends."""

    def __init__(self, task: tasks.Task, made_at: dict[str, int] | None = None) -> None:
        self.task = task
        # The cell's statement that made it, if the cell did.
        self.made_at = made_at
        self.function = str(getattr(task.work, "__name__", ""))
        # Those that it may change, as they were then.
        self.settings: dict[str, object] = {}
        # The variables for which an export stops anyway, before the cell.
        self.lost: set[str] = set()
        self._roots = [task.work, *task.code]
        self._rest = task.rest

    def has_run_since(self) -> bool:
        return self._rest is None or self.task.rest != self._rest

    def reach(self, beside: reach.Reach) -> reach.Reach:
        rest = self.task.rest
        known = _at_rest.get(self.task)
        if rest is None or known is None or known[0] != rest:
            known = _at_rest[self.task] = rest, reach.Reach(self._roots, beside)
        return known[1]

    def send(self, cell: tasks.Task, fields: dict[str, object]) -> None:
        """As what the cell began with."""
        if any(fields.values()):
            state.send(cell, {"found": self.task.number}, {"function": self.function, **fields})


def _shared(work: reach.Reach, cell: reach.Reach) -> set[str]:
    """The variables that the work may change and the cell may use."""
    return set(filter(cell.has, work.names | work.rebound))


def _both_draw(work: reach.Reach, cell: reach.Reach) -> bool:
    return bool(work.mentioned & _DRAWING and cell.mentioned & _DRAWING)


@harmless
def watch_cell(cell: tasks.Task) -> None:
    """As it is about to run."""
    # A short cell has the loop stopped, and our own time must not make it a long one.
    if runner := worker.runner:
        runner.reclaim()
    try:
        with state.lost_on_failure(cell, {"found": None}):
            _record_ended(cell)
            _record_running(cell)
    finally:
        if runner:
            runner.offer()


def _record_ended(cell: tasks.Task) -> None:
    if ended := tasks.ended_triggers[:]:
        del tasks.ended_triggers[: len(ended)]
        functions, beginnings = zip(*ended)
        state.record(cell, {"found": None}, functions, min(beginnings))


def _record_running(cell: tasks.Task) -> None:
    own = reach.Reach(cell.code)
    for task in list(tasks.running.values()):
        if task is cell or task.is_the_parents or _does_nothing(task):
            continue
        work = _Work(task)
        reached = work.reach(own)
        shared = _shared(reached, own)
        work.settings = settings.changed_by(reached)
        _overlap_of(cell).add(work, shared)
        if task.rest == 0:
            continue
        writing = state.Writing(is_quick=True, runs_again=bool(task.code))
        found = writing.variables(shared & reached.names, shared & reached.rebound, reached)
        work.lost = {name for name, value in found.items() if value == "lost"}
        drawn = generators.states(even_unused=False) if _both_draw(reached, own) else {}
        fields = {"variables": {**found, **work.settings}, "generators": generators.as_code(drawn)}
        work.send(cell, {**fields, **files.Changes(reached, task.began).as_fields()})


def _does_nothing(task: tasks.Task) -> bool:
    code = getattr(task.work, "__code__", None)
    return code is not None and not (code.co_names or code.co_freevars or code.co_argcount)


@harmless
def watch_new_trigger(trigger: tasks.Task) -> None:
    """The cell that makes it may go on to use what it does."""
    cell = tasks.current()
    if cell.code and not _does_nothing(trigger):
        _overlap_of(cell).add(_Work(trigger, progress.present_place(cell)), set())


def _overlap_of(cell: tasks.Task) -> _Overlap:
    if cell.number not in _overlaps:
        _overlaps[cell.number] = _Overlap()
        cell.on_end.append(_record_overlap)
    return _overlaps[cell.number]


@harmless
def _record_overlap(cell: tasks.Task) -> None:
    with state.lost_on_failure(cell, {"found": None}):
        _overlaps.pop(cell.number).record(cell)


class _Overlap:
    """The work that may run while a cell does, and so make it compute something else."""

    def __init__(self) -> None:
        self._works: list[_Work] = []
        self._before: dict[str, int | None] = {}

    def add(self, work: _Work, shared: set[str]) -> None:
        self._works.append(work)
        self._before.update({name: _mark_of(name) for name in shared - self._before.keys()})

    def record(self, cell: tasks.Task) -> None:
        works = [work for work in self._works if work.has_run_since()]
        if not works:
            return
        own = reach.Reach(cell.code)
        disturbers, starts = [], []
        for work in works:
            reached = work.reach(own)
            work.send(cell, files.Changes(reached, cell.began).as_fields())
            shared = _shared(reached, own) - work.lost
            changed = set(filter(self._has_changed, shared))
            # The cell may have taken out what the work had put in.
            written = {name for name in shared if id(variables.value_of(name)) in reached.changed}
            doubtful = changed | written | (shared & reached.rebound)
            concerns_all = _both_draw(reached, own) or settings.changed_by(reached) != work.settings
            if start := _first_use(cell, None if concerns_all else doubtful, work.made_at):
                starts.append(start)
                fields = {"task": work.task.number, "function": work.function}
                disturbers.append({**fields, "has_changed": concerns_all or bool(changed)})
        if starts:
            place, rest = min(starts, key=lambda start: _order(start[0]))
            cell.record(disturbed=disturbers)
            state.record(cell, {"disturbed": place}, rest)

    def _has_changed(self, name: str) -> bool:
        mark = _mark_of(name)
        return mark is not None and (mark == state.UNKNOWN or mark != self._before.get(name))


def _mark_of(name: str) -> int | None:
    """What shows a change of that variable. `None` if it has no data."""
    value = variables.value_of(name)
    if state.is_larger(value, _MOST_WATCHED_BYTES):
        return state.UNKNOWN
    return None if value is variables.ABSENT else state.Writing(is_quick=True).digest_of(value)


def _order(place: dict[str, int]) -> tuple[int, int]:
    return place["line"], place["column"]


def _first_use(
    cell: tasks.Task, names: set[str] | None, made_at: dict[str, int] | None
) -> tuple[dict[str, int], list[object]] | None:
    """As `progress.rest_from`, for the first statement after `made_at` that uses one of `names`.

    `None` is for a setting or a generator, which any statement may use.
    """

    def is_first(place: dict[str, int], code: CodeType) -> bool:
        if made_at and _order(place) < _order(made_at):
            return False
        reached = reach.Reach([code])
        if place == made_at:
            # It has the trigger's function, and so all that it changes.
            return bool(reached.mentioned & _WAITING)
        return names is None or any(map(reached.has, names))

    return progress.rest_from(cell, is_first) if names != set() or made_at else None
