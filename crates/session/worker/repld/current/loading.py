"""Takes note of each module of the project as it loads, whatever its loader."""

from __future__ import annotations

import sys

from repld.core import bytecode, cells, imports, tasks
from repld.current import import_calls, modules, requests, watching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# The names in `sys.modules` at the last look for modules that were made by hand.
_seen: set[str] = set()


def note(spec: Any, module: object) -> None:
    """It is about to be run."""
    namespace = modules.namespace_of(module)
    if namespace is None:
        return
    if id(namespace) in modules.by_namespace:
        from repld.current import old_code

        old_code.leave_behind(modules.by_namespace[id(namespace)])
    bytecode.remove_if_misleading(spec.origin)
    _add(spec.name, spec.origin, namespace, spec.loader)


def _add(name: str, path: str, namespace: dict[str, Any], loader: object) -> None:
    module = modules.Module(name, path, namespace, loader)
    # One in an archive has no file of its own.
    if module.file.text is not None:
        modules.add(module)


def load(run: Callable[..., Any], spec: Any, *arguments: object) -> Any:
    key = (spec.name, spec.origin)
    earlier = modules.loaded.get(key)
    try:
        with import_calls.Recording(imports.reloads):
            loaded = run(spec, *arguments)
    except BaseException:
        if failed := modules.loaded.get(key):
            modules.remove(failed)
        if earlier:
            modules.add(earlier)
        raise
    if module := modules.loaded.pop(key, None):
        modules.loaded[key] = module
    return loaded


def _note_those_made_by_hand() -> None:
    """A loader need not say which file it reads, but the module's `__file__` tells afterwards."""
    if len(sys.modules) == len(_seen):
        return
    now = sys.modules.copy()
    for name in now.keys() - _seen:
        namespace = modules.namespace_of(now[name])
        if namespace is None or id(namespace) in modules.by_namespace or name == "__main__":
            continue
        path = namespace.get("__file__")
        if imports.is_projects(path) and (name, path) not in modules.loaded:
            _add(name, str(path), namespace, namespace.get("__loader__"))
    _seen.clear()
    _seen.update(now)


def _needs_a_look() -> bool:
    has_news = "repld.current.reloading" in sys.modules and _reloading().has_news()
    return watching.has_changes() or has_news


def _reloading() -> Any:
    return __import__("repld.current.reloading", fromlist=["*"])


def _before_cell(task: tasks.Task) -> None:
    if _needs_a_look():
        _reloading().catch_up_for(task)


def _after_task(task: tasks.Task) -> None:
    _note_those_made_by_hand()
    if _needs_a_look():
        _reloading().conclude(task)
    if imports.reloads and tasks.is_shared:
        from repld.current import between_cells

        between_cells.begin()


cells.before_any_cell.append(_before_cell)
cells.after_task.append(_after_task)
requests.install()
