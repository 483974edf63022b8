"""Spares a run the taking apart of its libraries at exit, which can last longer than the run."""

from __future__ import annotations

import _io
import fcntl
import gc
import os
import sys

from repld.runs import importing, records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def leave_whole(libraries: dict[str, Any]) -> None:
    """Python takes apart only what is in `sys.modules`. This is the last of the exit handlers."""
    if _has_work_left():
        return
    if "torch._C" in libraries and sys.modules.get("torch._C") is libraries["torch._C"]:
        _skip_destructors(libraries)
    for name, module in libraries.items():
        if sys.modules.get(name) is module:
            del sys.modules[name]


def _skip_destructors(libraries: dict[str, Any]) -> None:
    """Those of torch's C++ take a quarter of a second, to free memory that is about to go.

    All C libraries' are skipped with them, so none may have a file to finish, or be the run's own.
    """
    for name, module in list(sys.modules.items()):
        file = str(records.namespace_of(module).get("__file__"))
        if file.endswith(".so") and name not in libraries and "/lib-dynload/" not in file:
            return
    libc = sys.modules["ctypes"].CDLL(None)
    if hasattr(libc, "on_exit") and not _has_file_open_for_writing():
        # They run last first. `_exit` is given the status, and `fflush` every stream.
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def _has_file_open_for_writing() -> bool:
    files = [
        int(name) for name in os.listdir("/proc/self/fd") if os.path.isfile(f"/proc/self/fd/{name}")
    ]
    return any(file > 2 and fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE for file in files)


def _has_work_left() -> bool:
    """Whether a library may hold a file to flush, or an object that the project finalizes."""
    standard = [sys.__stdout__, sys.__stderr__]
    standard += [getattr(stream, "buffer", None) for stream in standard]
    # What the template made is frozen, and so not listed.
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    for kind in kinds:
        home = records.namespace_of(sys.modules.get(kind.__module__))
        if kind.__module__ == "__main__" or not importing.is_library(home.get("__file__")):
            return True
    writers = {kind for kind in kinds if issubclass(kind, (_io.BufferedWriter, _io.BufferedRandom))}
    files = (each for each in objects if type(each) in writers)
    return any(not file.closed and file not in standard for file in files)
