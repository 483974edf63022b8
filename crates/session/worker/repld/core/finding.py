"""Finds a gist, or a library that must be adapted once it has loaded."""

from __future__ import annotations

import sys

from repld.core import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def find_spec(name: str, path: Any) -> Any:
    if path is None and imports.is_gist(name):
        from repld.api import gists

        if spec := gists.find_spec(name):
            return spec
    spec = find_elsewhere(name, path) if name in imports.on_import else None
    if spec:
        spec.loader = _AdaptingLoader(spec.loader)
    return spec


def find_elsewhere(name: str, path: Any) -> Any:
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and type(finder) is not imports.Finder:
            spec = finder.find_spec(name, path)
            # A bare folder is a namespace package to Python, but is no module that someone wrote.
            if spec and spec.loader and spec.origin:
                return spec
    return None


class _AdaptingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for action in imports.on_import[module.__spec__.name]:
            action(module)
