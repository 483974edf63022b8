"""Follows a run's imports: notes each library, and hands over those that are preloaded."""

from __future__ import annotations

import _warnings
import os
import sys

from repld.core import bytecode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.runs.lessons import Log
    from repld.runs.stock import Stock

machinery: Any = sys.modules["_frozen_importlib"]
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
# It names the test that is running, and so differs each time.
CHANGING_VARIABLE = "PYTEST_CURRENT_TEST"
# With those that a shell changes from one command to the next.
PASSING_VARIABLES = {CHANGING_VARIABLE, "_", "OLDPWD", "PWD", "SHLVL"}


def is_library(origin: object) -> bool:
    """A module that is no file, such as a built-in one, has no path for its origin."""
    if type(origin) is not str or origin in ("built-in", "frozen", "namespace"):
        return True
    return is_installed(origin) or f"{origin}/".startswith(_STANDARD_LIBRARY)


def is_installed(path: object) -> bool:
    return "/site-packages/" in f"{path}/" or "/dist-packages/" in f"{path}/"


def is_of_library(spec: Any) -> bool:
    """A namespace package has only its folders to tell by."""
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
    return is_library(spec.origin) and all(map(is_library, places))


def namespace_of(module: object) -> dict[str, Any]:
    """Runs none of its code, as `vars` would if it is lazy."""
    if not issubclass(type(module), type(sys)):
        return {}
    namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return namespace


def is_pytests(finder: object) -> bool:
    return type(finder).__name__ == "AssertionRewritingHook"


def is_for_import() -> bool:
    """Whether the caller of our `_find_spec` will load what it finds."""
    return sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"


def stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def have_changed(stamps: dict[str, tuple[int, ...] | None]) -> bool:
    return any(stamp(path) != earlier for path, earlier in stamps.items())


def variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in PASSING_VARIABLES}


def differences(before: dict[str, str], after: dict[str, str]) -> dict[str, str | None]:
    names = {name for name, _ in before.items() ^ after.items()}
    return {name: after.get(name) for name in sorted(names)}


def fork() -> int:
    """Python warns of any thread, and libraries' idle ones have been found harmless."""
    _warnings.filters.insert(0, ("ignore", None, DeprecationWarning, None, 0))
    try:
        return os.fork()
    finally:
        del _warnings.filters[0]


class Start:
    """The interpreter as it was before our code, and the files that made it so."""

    def __init__(self) -> None:
        names = list(sys.modules)
        self._modules = set(names[: names.index("repld")]) - {"__future__"}
        # Python 3.9 forgets the exit handlers when this is imported anew.
        self._modules.add("atexit")
        files = [getattr(sys.modules[name], "__file__", None) for name in self._modules]
        files += [os.path.realpath(sys.executable), os.path.join(sys.prefix, "pyvenv.cfg")]
        # Installing a package changes its folder.
        for folder in filter(is_library, sys.path):
            files.append(folder)
            if folder.endswith("-packages") and os.path.isdir(folder):
                files += [f"{folder}/{name}" for name in os.listdir(folder) if name[-4:] == ".pth"]
        self._stamps = {path: stamp(path) for path in files if path}
        self._folder = os.getcwd()
        self._ours: list[object] = []

    def restore(self) -> None:
        """Our modules go on working, but can import nothing more."""
        self._ours = [sys.modules.pop(name) for name in sys.modules.keys() - self._modules]
        del sys.meta_path[0]
        vars(sys.modules["__main__"]).pop("__warningregistry__", None)

    def is_outdated(self) -> bool:
        return have_changed(self._stamps) or stamp(self._folder) != stamp(".")


def follow(log: Log, stock: Stock | None) -> None:
    """Wraps the search, and not a finder, because pytest puts its own before all the others."""
    find_spec = machinery._find_spec
    at_start = variables()
    encoded: Any = os.environ
    last_seen = dict(encoded._data)
    log.begin()
    if stock:
        stock.open(log)
    # Finders remember what a folder held, and a run may come within the same tick of the clock.
    for folder in [folder for folder in sys.path_importer_cache if not is_library(folder)]:
        del sys.path_importer_cache[folder]

    def note(name: str) -> None:
        nonlocal last_seen
        if encoded._data != last_seen:
            last_seen = dict(encoded._data)
            log.add("variables", differences(at_start, variables()))
        log.add("import", name)

    def find_and_note(name: str, path: Any, target: Any = None) -> Any:
        if target is not None or not is_for_import():
            return find_spec(name, path, target)
        spec = (stock and stock.spec_for(name)) or find_spec(name, path)
        if spec and is_of_library(spec):
            note(name)
            if is_pytests(spec.loader):
                log.add("rewritten", name)
        elif spec and spec.has_location:
            bytecode.remove_if_misleading(spec.origin)
        return spec

    machinery._find_spec = find_and_note
