"""The import path, and hooks that notice imports of the project and of libraries that need
adapting.
"""

from __future__ import annotations

import os
import sys

from repld.core import sources, streams, tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

gist_folders: list[str] = []
# A gist that something else hides is loaded under this prefix, for its tools alone.
HIDDEN_GIST = "_gist_"
_ADAPTED = {
    "asyncio",
    "bdb",
    "concurrent.futures.thread",
    "getpass",
    "inspect",
    "linecache",
    "matplotlib",
    "matplotlib.pyplot",
    "multiprocessing.connection",
    "multiprocessing.context",
    "pdb",
    "sqlite3.dbapi2",
    "threading",
}


def _adapt(name: str, module: Any) -> None:
    # Newer Pythons import this one at start-up, which should not pay for compiling the rest.
    if name == "linecache":
        sources.share_with_linecache()
    else:
        from repld.adapters import libraries

        getattr(libraries, "adapt_" + name.replace(".", "_"))(module)


class _AdaptingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _adapt(module.__name__, module)


class _AdaptingFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if path is None and is_gist(name):
            from repld.api import gists

            if not is_hidden_gist(name):
                return gists.find_spec(name)
            streams.emit_block(
                tasks.current(), f"[the gist {name} is hidden by a module of that name; rename it]"
            )
        spec = _find_elsewhere(name, path) if name in _ADAPTED and target is None else None
        if spec:
            spec.loader = _AdaptingLoader(spec.loader)
        return spec


def _find_elsewhere(name: str, path: Any) -> Any:
    others = [
        finder
        for finder in sys.meta_path
        if hasattr(finder, "find_spec") and type(finder) is not _AdaptingFinder
    ]
    specs = (finder.find_spec(name, path) for finder in others)
    # A bare folder is a namespace package to Python, but is no module that someone wrote.
    return next((spec for spec in specs if spec and spec.loader and spec.origin), None)


def is_hidden_gist(name: str) -> bool:
    return _find_elsewhere(name, None) is not None


def is_gist(name: str) -> bool:
    name = name.removeprefix(HIDDEN_GIST)
    return any(
        os.access(folder + name + end, os.F_OK)
        for folder in gist_folders
        for end in (".py", "/__init__.py")
    )


def install(project: str, gists: list[str]) -> None:
    gist_folders[:] = [os.path.join(folder, "") for folder in gists]
    _add_to_path(project)
    _report_imports_from(project)
    sys.meta_path.insert(0, _AdaptingFinder())
    for name in _ADAPTED.intersection(sys.modules):
        _adapt(name, sys.modules[name])


def _add_to_path(project: str) -> None:
    """After the standard library, before installed packages."""
    installed = [index for index, entry in enumerate(sys.path) if entry.endswith("-packages")]
    sys.path.insert(installed[0] if installed else len(sys.path), project)
    source_layout = os.path.join(project, "src")
    if os.path.isdir(source_layout) and not os.path.exists(
        os.path.join(source_layout, "__init__.py")
    ):
        sys.path.append(source_layout)


def _report_imports_from(project: str) -> None:
    """The daemon tells the agent when one of these files changes."""
    loader_class = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_code, inside, seen = loader_class.get_code, os.path.join(project, ""), set()
    environment = os.path.join(sys.base_prefix, "lib", "python")

    def get_project_code(loader: Any, name: str) -> Any:
        path = loader.path
        if path.startswith(tuple(gist_folders)):
            from repld.api import gists

            return gists.code_of(name, path)
        if not path.startswith(inside) or "-packages/" in path or path.startswith(environment):
            return get_code(loader, name)
        status = os.stat(path)
        wire.send(
            "imported", name=name, path=path, modified=status.st_mtime_ns, size=status.st_size
        )
        if path in seen:
            # Cached bytecode cannot tell apart two edits of one size within a second.
            return loader.source_to_code(loader.get_data(path), path)
        seen.add(path)
        return get_code(loader, name)

    loader_class.get_code = get_project_code
