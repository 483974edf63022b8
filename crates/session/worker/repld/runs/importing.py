"""What the other modules here need to know of imports, files and variables."""

from __future__ import annotations

import _warnings
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

machinery: Any = sys.modules["_frozen_importlib"]
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_SCRIPTS = os.path.dirname(sys.executable)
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


def is_projects(filename: object) -> bool:
    if type(filename) is not str or filename.startswith("<") or is_library(filename):
        return False
    # The scripts that an installer writes are not.
    folder, _, name = filename.rpartition("/")
    return folder != _SCRIPTS and name not in ("pytest", "py.test", "")


def is_standard(name: str, spec: Any) -> bool:
    """Importing such a module changes nothing for code that does not use it."""
    if "." in name:
        spec = namespace_of(sys.modules.get(name.partition(".")[0])).get("__spec__")
    origin = getattr(spec, "origin", None)
    # That one takes over `input`.
    return bool(origin) and is_library(origin) and not is_installed(origin) and name != "readline"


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


def frame_of(function: str, is_its_file: Callable[[str], bool] = bool) -> FrameType | None:
    """The innermost call of a function with that name."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_name == function and is_its_file(frame.f_code.co_filename):
            break
        frame = frame.f_back
    return frame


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


def without_warnings(function: Callable[..., Any], *arguments: object) -> Any:
    _warnings.filters.insert(0, ("ignore", None, Warning, None, 0))
    try:
        return function(*arguments)
    finally:
        del _warnings.filters[0]


def fork() -> int:
    """Python warns of any thread, and libraries' idle ones have been found harmless."""
    pid: int = without_warnings(os.fork)
    return pid
