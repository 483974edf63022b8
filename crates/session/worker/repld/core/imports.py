"""The import path, and hooks that notice imports of the project, of gists and of some libraries."""

from __future__ import annotations

import os
import sys

from repld.core import sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

project_folder = ""
source_folder: str | None = None
gist_folders: list[str] = []
# What an export starts from too.
first_environment = os.environ.copy()
first_path: list[str] = []
# Whether edited modules are brought up to date.
reloads = "REPLD_NO_RELOAD" not in os.environ
# A gist that something else hides is loaded under this prefix, for its tools alone.
HIDDEN_GIST = "_gist_"
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + "/", "<frozen ")
# For each library, the module of `repld.adapters` that has `adapt_LIBRARY`.
_ADAPTERS = {
    "IPython.core.display_functions": "display",
    "bdb": "debugger",
    "getpass": "passwords",
    "matplotlib": "figures",
    "matplotlib.pyplot": "figures",
    "multiprocessing.connection": "pools",
    "multiprocessing.context": "pools",
    "multiprocessing.popen_forkserver": "pools",
    "multiprocessing.popen_spawn_posix": "pools",
    "pandas": "display",
    "pdb": "debugger",
    "plotly.io._renderers": "charts",
    "polars": "display",
}
on_import: dict[str, list[Callable[[Any], object]]] = {}


def when_imported(name: str, action: Callable[[Any], object]) -> None:
    """Calls `action` with that module, now if it has been imported, and at each later import."""
    on_import.setdefault(name, []).append(action)
    if module := sys.modules.get(name):
        action(module)


def adapt(name: str, adapter: str) -> None:
    def load_and_adapt(module: Any) -> None:
        home = __import__(f"repld.adapters.{adapter}", fromlist=["*"])
        getattr(home, "adapt_" + name.lower().replace(".", "_"))(module)

    when_imported(name, load_and_adapt)


class Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if (name in on_import and target is None) or (path is None and is_gist(name)):
            from repld.core import finding

            return finding.find_spec(name, path)
        return None


def has_module(folder: str, name: str) -> bool:
    paths = (folder + name + ".py", folder + name + "/__init__.py")
    return "\0" not in name and any(os.access(path, os.F_OK) for path in paths)


def is_gist(name: str) -> bool:
    return any(has_module(folder, name.removeprefix(HIDDEN_GIST)) for folder in gist_folders)


def is_library(path: str) -> bool:
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return is_installed or path.startswith(_STANDARD_LIBRARY)


def is_projects(path: object) -> bool:
    """Any module but the libraries' is, since an editable install can be anywhere."""
    return type(path) is str and path.endswith((".py", ".so")) and not is_library(path)


def install(project: str, gists: list[str]) -> None:
    global project_folder
    project_folder = os.path.join(project, "")
    gist_folders[:] = [os.path.join(folder, "") for folder in gists]
    _add_to_path(project)
    first_path[:] = sys.path
    _find_ours_always()
    _watch_compiling()
    _watch_loading()
    sys.meta_path.insert(0, Finder())
    when_imported("linecache", sources.share_with_linecache)
    for name, adapter in _ADAPTERS.items():
        adapt(name, adapter)


def _add_to_path(project: str) -> None:
    """After the standard library, before installed packages."""
    global source_folder
    installed = [index for index, entry in enumerate(sys.path) if entry.endswith("-packages")]
    place = installed[0] if installed else len(sys.path)
    sys.path[place:place] = dict.fromkeys([os.getcwd(), project])
    source = project_folder + "src"
    if os.path.isdir(source) and not os.path.exists(source + "/__init__.py"):
        source_folder = source + "/"
        sys.path.append(source)


def _find_ours_always() -> None:
    """Our modules load on first use, which can be while a test has emptied `sys.meta_path`."""
    machinery: Any = sys.modules["_frozen_importlib"]
    find_elsewhere = machinery._find_spec
    ours: Any = __spec__.loader

    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        return ours.find_spec(name) or find_elsewhere(name, path, target)

    machinery._find_spec = find_spec


def _has_usual_finders() -> bool:
    """While a test has emptied `sys.meta_path`, our modules cannot import the standard library."""
    ours: object = __spec__.loader
    return any(finder is ours for finder in sys.meta_path or ())


def _watch_compiling() -> None:
    loader_class = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_code = loader_class.get_code

    def get_watched_code(loader: Any, fullname: str) -> Any:
        path = loader.path
        if type(path) is not str or type(fullname) is not str or not _has_usual_finders():
            return get_code(loader, fullname)
        if path.startswith(tuple(gist_folders)):
            from repld.api import gists

            return gists.code_of(fullname, path)
        is_the_projects = path.startswith(project_folder) and not is_library(path)
        if is_the_projects or (source_folder and has_module(source_folder, fullname)):
            from repld.core import project

            return project.code_of(loader, fullname, get_code, is_the_projects)
        return get_code(loader, fullname)

    loader_class.get_code = get_watched_code


def _watch_loading() -> None:
    """Every loader's modules pass through these three."""
    machinery: Any = sys.modules["_frozen_importlib"]
    set_attributes = machinery._init_module_attrs

    def set_and_note(spec: Any, module: object, **options: bool) -> Any:
        if not _has_usual_finders():
            return set_attributes(spec, module, **options)
        if is_projects(spec.origin):
            from repld.current import loading

            loading.note(spec, module)
        elif spec.origin is None and type(spec.loader).__module__ == "__main__":
            __import__("repld.current.loading")
        return set_attributes(spec, module, **options)

    def watched(run: Callable[..., Any]) -> Callable[..., Any]:
        def load(spec: Any, *arguments: object) -> Any:
            if is_projects(spec.origin) and _has_usual_finders():
                from repld.current import loading

                return loading.load(run, spec, *arguments)
            if sys.getprofile() and "repld.current.loading" in sys.modules:
                with sys.modules["repld.current.import_calls"].Recording(False):
                    return run(spec, *arguments)
            return run(spec, *arguments)

        return load

    machinery._init_module_attrs = set_and_note
    machinery._load_unlocked = watched(machinery._load_unlocked)
    machinery._exec = watched(machinery._exec)
