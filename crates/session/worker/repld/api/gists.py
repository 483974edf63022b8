"""Imports gists by their bare names, afresh once they have changed."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
import threading
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from repld.core import imports

_import, _import_module, _reload = builtins.__import__, importlib.import_module, importlib.reload
# For each loaded gist, the text of every gist file that went into it. Times cannot tell two quick
# edits apart.
_made_from: dict[str, dict[str, bytes]] = {}
_reloading = threading.RLock()


def locate(name: str) -> str | None:
    paths = (
        os.path.join(folder, end)
        for folder in imports.gist_folders
        for end in (f"{name}/__init__.py", f"{name}.py")
    )
    return next(filter(os.path.isfile, paths), None)


def _text(path: str) -> bytes | None:
    try:
        with open(path, "rb", 0) as file:
            return file.read()
    except OSError:
        return None


def find_spec(name: str) -> ModuleSpec | None:
    path = locate(name.removeprefix(imports.HIDDEN_GIST))
    if builtins.__import__ is _import:
        vars(builtins)["__import__"], vars(importlib)["import_module"] = (
            _import_fresh,
            _import_module_fresh,
        )
        vars(importlib)["reload"] = _reload_fresh
    return importlib.util.spec_from_file_location(name, path) if path else None


def _is_loading(name: str) -> bool:
    return getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False)


def _depend_on(files: dict[str, bytes]) -> None:
    """A gist that imports another is out of date when that one is."""
    for name in filter(_is_loading, list(_made_from)):
        _made_from[name].update(files)


def code_of(name: str, path: str) -> Any:
    """Never through cached bytecode."""
    text = _text(path) or b""
    top = name.partition(".")[0]
    if name == top:
        _made_from[top] = {}
    _made_from.get(top, {})[path] = text
    _depend_on({path: text})
    return compile(text, path, "exec", dont_inherit=True)


def _fresh(name: str, load: Callable[[], Any]) -> Any:
    top = name.partition(".")[0]
    if top not in _made_from and (top in sys.modules or not imports.is_gist(top)):
        return load()
    with _reloading:
        module, files = sys.modules.get(top), _made_from.get(top, {})
        has_moved = getattr(module, "__file__", None) != locate(
            top.removeprefix(imports.HIDDEN_GIST)
        )
        if module and (
            _is_loading(top)
            or not (has_moved or any(_text(path) != text for path, text in files.items()))
        ):
            _depend_on(dict(files))
            return load()

        def members() -> list[str]:
            return [other for other in list(sys.modules) if other.partition(".")[0] == top]

        last_good = {member: sys.modules.pop(member) for member in members()}
        try:
            return load()
        except BaseException:
            if last_good:
                for member in members():
                    del sys.modules[member]
                sys.modules.update(last_good)
                _made_from[top] = files
            raise


def _import_fresh(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if level or (name in sys.modules and name.partition(".")[0] not in _made_from):
        return _import(name, globals, locals, fromlist, level)
    return _fresh(name, lambda: _import(name, globals, locals, fromlist, level))


def _import_module_fresh(name: str, package: str | None = None) -> Any:
    return _fresh(name, lambda: _import_module(name, package))


def _reload_fresh(module: types.ModuleType) -> types.ModuleType:
    """Python refuses to reload a module that a later import has replaced."""
    name = getattr(module, "__name__", "")
    if name.partition(".")[0] not in _made_from or sys.modules.get(name) is module:
        return _reload(module)
    latest: types.ModuleType = _import_module_fresh(name)
    vars(module).update(vars(latest))
    return latest


def load_for_tool(name: str) -> Any:
    is_hidden = name not in _made_from and (name in sys.modules or imports.is_hidden_gist(name))
    return _import_module_fresh(imports.HIDDEN_GIST + name if is_hidden else name)
