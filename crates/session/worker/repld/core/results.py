"""Keeps `_` and `_N` from being the reason that memory runs out.

Results that nothing else holds have a budget, past which the oldest go. And before the daemon ends
a session for its memory, it has us drop them all.
"""

from __future__ import annotations

import gc

from repld.core import cells, sizes, tasks, wire, worker

_SMALL = 64 << 10
_BUDGET = min(512 << 20, worker.settings["memory_limit"] // 8)
_TRANSPARENT = (list, tuple, dict, set, str, bytes, int)
# Each result that is large, or that may hold memory which we cannot see: its identity and size.
_kept: dict[str, tuple[int, int]] = {}
dropped: set[str] = set()


def weigh(name: str) -> None:
    value = cells.namespace[name]
    size = sizes.Scale(whole_buffers=True).weigh(value, most_objects=300)
    if size < _SMALL and type(value) in _TRANSPARENT:
        return
    if not _kept:
        wire.send("holds_results")
    _kept[name] = (id(value), size)
    if sum(size for _, size in list(_kept.values())) > _BUDGET:
        _drop_oldest(newest=name)


def _still_kept() -> list[str]:
    for name, (identity, _) in list(_kept.items()):
        if id(cells.namespace.get(name)) != identity:
            _kept.pop(name, None)
    return list(_kept)


def _drop_oldest(newest: str) -> None:
    scale = sizes.Scale(whole_buffers=True)
    # What a variable holds would not be freed, so it is weighed first and counts for no result.
    for name, value in list(cells.namespace.items()):
        if not _is_result(name):
            scale.weigh(value, most_objects=100)
    total = 0
    for name in reversed(_still_kept()):
        if _kept[name][1] < _SMALL:
            continue
        size = scale.weigh(cells.namespace[name], most_objects=300)
        total += size
        if total > _BUDGET and size >= _SMALL and name != newest:
            _drop(name)


def _is_result(name: object) -> bool:
    return type(name) is str and name.startswith("_") and name.strip("_0123456789") == ""


def _drop(name: str) -> None:
    value = cells.namespace.pop(name, None)
    _kept.pop(name, None)
    dropped.add(name)
    for underscore, result in list(cells.underscores.items()):
        if result is value:
            cells.underscores[underscore] = None
            if cells.namespace.get(underscore) is value:
                del cells.namespace[underscore]
                dropped.add(underscore)


def free_all() -> None:
    """But for those that running code mentions."""
    mentioned = {name for task in list(tasks.running.values()) for name in task.names()}
    needed = {id(value) for name, value in list(cells.namespace.items()) if name in mentioned}
    for name in _still_kept():
        if _kept[name][0] not in needed:
            _drop(name)
    _kept.clear()
    gc.collect()
    wire.send("freed_results")
