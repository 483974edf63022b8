"""Notes the files that Python writes or removes after a checkpoint, for a rollback to name.

An audit hook would see the same, but it can never be removed, and it slows much else.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from repld.core.patches import Patches

# Shared with every copy, so it outlasts a crash.
descriptor, _path = tempfile.mkstemp()
os.remove(_path)
_noted: set[bytes] = set()
# Modules that have their own name for one of the functions.
_ALIASES = (("tarfile", "bltn_open"), ("bz2", "_builtin_open"))


def begin() -> int:
    """Returns the place from which `since` reads."""
    _noted.clear()
    return os.fstat(descriptor).st_size


def since(place: int) -> list[str]:
    size = os.fstat(descriptor).st_size - place
    return os.fsdecode(os.pread(descriptor, size, place)).split("\0")[:-1]


def _note(named: Any) -> None:
    if not isinstance(named, (str, bytes, os.PathLike)):
        return
    try:
        path = os.fsencode(os.path.abspath(named))
        is_uninteresting = path.startswith((b"/proc/", b"/dev/")) or b"__pycache__" in path
        if path not in _noted and not is_uninteresting:
            _noted.add(path)
            os.write(descriptor, path + b"\0")
    except (OSError, TypeError, ValueError):
        # The call itself then meets the bad path or the full disk, and says so.
        return


def _of_open(file: Any = None, mode: Any = "r", *args: Any, **kwargs: Any) -> None:
    if type(mode) is str and mode.strip("rbt"):
        _note(file)


def _of_os_open(
    path: Any = None, flags: Any = 0, *args: Any, dir_fd: Any = None, **rest: Any
) -> None:
    if isinstance(flags, int) and flags & (os.O_WRONLY | os.O_RDWR) and dir_fd is None:
        _note(path)


def _of_removal(path: Any = None, *args: Any, dir_fd: Any = None, **rest: Any) -> None:
    if dir_fd is None:
        _note(path)


def _of_rename(src: Any = None, dst: Any = None, *args: Any, **folders: Any) -> None:
    if all(folder is None for folder in folders.values()):
        _note(src)
        _note(dst)


class _Noting:
    """A class, as a function would become a method where a built-in one does not."""

    def __init__(self, function: Any, note: Callable[..., None], home: str) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._note = note
        self._name = f"{home}:{function.__name__}"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._note(*args, **kwargs)
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return repr(self._function)

    def __reduce__(self) -> tuple[object, ...]:
        import pkgutil

        return pkgutil.resolve_name, (self._name,)


def _install() -> None:
    patches = Patches()
    noting = {open: _Noting(open, _of_open, "io")}
    patches.set(io, "open", noting[open])
    notes: dict[str, Callable[..., None]] = {
        "open": _of_os_open,
        "remove": _of_removal,
        "unlink": _of_removal,
        "rmdir": _of_removal,
        "rename": _of_rename,
        "replace": _of_rename,
    }
    for name, note in notes.items():
        function = getattr(os, name)
        noting[function] = _Noting(function, note, "os")
        patches.set_with_aliases(os, name, noting[function])
        # Libraries look a function up in this set before they use it so.
        if function in os.supports_dir_fd:
            os.supports_dir_fd.add(noting[function])
    aliases = [(builtins, "open"), *((sys.modules.get(home), name) for home, name in _ALIASES)]
    # Before Python 3.11, pathlib has its own names too.
    if accessor := getattr(sys.modules.get("pathlib"), "_NormalAccessor", None):
        aliases += [(accessor, name) for name in notes]
    for owner, name in aliases:
        if wrapper := noting.get(getattr(owner, name, None)):  # type: ignore[arg-type]
            patches.set(owner, name, wrapper)


_install()
