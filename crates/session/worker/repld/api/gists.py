"""Imports gists by their bare names. One that cannot be reloaded in place is loaded afresh."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from repld.core import cells, finding, imports, project, sources, streams, tasks
from repld.current import modules, watching

_import = builtins.__import__
_import_module = importlib.import_module
_reload = importlib.reload
# For each loaded gist, the path of every gist file that went into it.
made_from: dict[str, set[str]] = {}


def locate(name: str) -> str | None:
    paths = (
        os.path.join(folder, end)
        for folder in imports.gist_folders
        for end in (f"{name}/__init__.py", f"{name}.py")
    )
    return next(filter(os.path.isfile, paths), None)


def find_spec(name: str) -> ModuleSpec | None:
    if finding.find_elsewhere(name, None):
        note = f"[the gist {name} is hidden by a module of that name; rename it]"
        streams.emit_block(tasks.current(), note)
        return None
    path = locate(name.removeprefix(imports.HIDDEN_GIST))
    return importlib.util.spec_from_file_location(name, path) if path else None


def _is_loading(name: str) -> bool:
    return getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False)


def _depend_on(files: set[str]) -> None:
    """A gist that imports another is out of date when that one is."""
    for name in filter(_is_loading, list(made_from)):
        made_from[name].update(files)


def code_of(name: str, path: str) -> Any:
    """Never through cached bytecode."""
    top = name.partition(".")[0]
    if name == top:
        made_from[top] = set()
    made_from.get(top, set()).add(path)
    _depend_on({path})
    with open(path, "rb") as file:
        source = file.read()
    code = compile(source, path, "exec", dont_inherit=True)
    if "__repld_deps__" in code.co_names:
        from repld.api import gist_deps

        folder = next(folder for folder in imports.gist_folders if path.startswith(folder))
        root = os.path.dirname(os.path.dirname(folder))
        gist_deps.provide(top.removeprefix(imports.HIDDEN_GIST), source, root)
    _prepare_for(sources.with_inner_code([code]))
    return code


def _prepare_for(every_code: list[types.CodeType]) -> None:
    from repld.api import gist_imports

    gist_imports.review(may_restore=False)
    gist_imports.note_module(every_code)
    project.offer_main_names(every_code)
    names = {name for code in every_code for name in code.co_names}
    cells.provide_for(every_code, names.difference(cells.offered_names))


def _is_out_of_date(name: str) -> bool:
    """Even after what can be reloaded in place has been."""
    if watching.has_changes():
        from repld.current import reloading

        reloading.catch_up()
    path = locate(name.removeprefix(imports.HIDDEN_GIST))
    has_moved = getattr(sys.modules[name], "__file__", None) != path
    stale = {module.path for module in list(modules.loaded.values()) if module.problem}
    return has_moved or not stale.isdisjoint(made_from[name])


def _fresh(name: str, load: Callable[[], Any]) -> Any:
    top = name.partition(".")[0]
    if top not in made_from and (top in sys.modules or not imports.is_gist(top)):
        return load()
    with watching.lock:
        files = made_from.get(top, set())
        if top in sys.modules and (_is_loading(top) or not _is_out_of_date(top)):
            _depend_on(set(files))
            return load()

        def members() -> list[str]:
            return [other for other in list(sys.modules) if other.partition(".")[0] == top]

        last_good = {member: sys.modules.pop(member) for member in members()}
        records = [record for record in map(modules.of, last_good.values()) if record]
        for record in records:
            modules.remove(record)
        try:
            return load()
        except BaseException:
            if last_good:
                for member in members():
                    del sys.modules[member]
                sys.modules.update(last_good)
                made_from[top] = files
                for record in records:
                    modules.add(record)
            raise


def import_fresh(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if level or (name in sys.modules and name.partition(".")[0] not in made_from):
        return _import(name, globals, locals, fromlist, level)
    return _fresh(name, lambda: _import(name, globals, locals, fromlist, level))


def import_module_fresh(name: str, package: str | None = None) -> Any:
    return _fresh(name, lambda: _import_module(name, package))


def reload_fresh(module: types.ModuleType) -> types.ModuleType:
    """Python refuses to reload a module that a later import has replaced."""
    name = getattr(module, "__name__", "")
    if name.partition(".")[0] not in made_from or sys.modules.get(name) is module:
        return _reload(module)
    latest: types.ModuleType = import_module_fresh(name)
    vars(module).update(vars(latest))
    return latest


def load_for_tool(name: str) -> Any:
    is_hidden = name not in made_from and (
        name in sys.modules or bool(finding.find_elsewhere(name, None))
    )
    return import_module_fresh(imports.HIDDEN_GIST + name if is_hidden else name)
