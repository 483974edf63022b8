"""Spares a run the taking apart of its libraries at exit, which can last longer than the run."""

from __future__ import annotations

import _io
import fcntl
import gc
import os
import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_GENERATOR: Any = type(letter for letter in "")


def leave_whole() -> None:
    """Python takes apart what is in `sys.modules`, and garbage. This is the last exit handler."""
    if _has_file_open_for_writing() or _has_work_left():
        gc.unfreeze()
        return
    modules = sys.modules.copy()
    files = {name: str(importing.namespace_of(modules[name]).get("__file__")) for name in modules}
    if "torch._C" in files:
        _skip_destructors(list(files.values()))
    kept: list[object] = []
    for name, file in files.items():
        if importing.is_installed(file) and name != "__main__":
            kept.append(sys.modules.pop(name))
    # A frozen cycle is never collected.
    kept.append(kept)
    gc.freeze()


def tidy_after(pid: int) -> None:
    """LLVM's OpenMP makes this file in each process, for a destructor to remove."""
    try:
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")
    except OSError:
        return


def at_once() -> NoReturn:
    """For a template, as the libraries' exit handlers are for the runs."""
    tidy_after(os.getpid())
    os._exit(0)


def _skip_destructors(files: list[str]) -> None:
    """Those of torch's C++ take a quarter of a second, to free memory that is about to go.

    All C libraries' are skipped with them, so none may be the project's own.
    """
    if any(file.endswith(".so") and not importing.is_library(file) for file in files):
        return
    libc = sys.modules["ctypes"].CDLL(None)
    if hasattr(libc, "on_exit"):
        # They run last first. `_exit` is given the status, and `fflush` every stream.
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def _has_file_open_for_writing() -> bool:
    files = [
        int(name) for name in os.listdir("/proc/self/fd") if os.path.isfile(f"/proc/self/fd/{name}")
    ]
    return any(file > 2 and fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE for file in files)


def _has_work_left() -> bool:
    """Whether a library may hold a file to flush, or an object that has its own finalizer."""
    standard = [sys.__stdout__, sys.__stderr__]
    standard += [getattr(stream, "buffer", None) for stream in standard]
    # What the template made is frozen, and so not listed.
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    for kind in kinds:
        home = importing.namespace_of(sys.modules.get(kind.__module__))
        is_in_python = type(kind.__del__) is type(at_once)
        is_a_packages = is_in_python and importing.is_installed(home.get("__file__"))
        if (
            is_a_packages
            or kind.__module__ == "__main__"
            or importing.is_projects(home.get("__file__"))
        ):
            return True
    writers = {kind for kind in kinds if issubclass(kind, (_io.BufferedWriter, _io.BufferedRandom))}
    for each in [each for each in objects if type(each) in writers or type(each) is _GENERATOR]:
        if type(each) in writers and _is_open(each) and each not in standard:
            return True
        is_under_way = type(each) is _GENERATOR and each.gi_frame
        if is_under_way and importing.is_projects(each.gi_code.co_filename):
            return True
    return False


def _is_open(file: Any) -> bool:
    return file.raw is not None and not file.closed
