"""Makes a fork of the template into the process that the command would have been, and runs it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.runs.prologue import Prologue

_machinery: Any = sys.modules["_frozen_importlib_external"]


def lead_group(pid: int) -> None:
    """Parent and child both do, so that it holds whichever goes on first."""
    try:
        os.setpgid(pid, 0)
    except OSError:
        return


def signal(pid: int, number: int, to_group: bool) -> None:
    try:
        os.kill(-pid if to_group and os.getpgid(pid) == pid else pid, number)
    except OSError:
        return


def take_place(order: dict[str, Any]) -> None:
    _place_descriptors(order["received"], order["descriptors"])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        _open_again(stream)
    for name, value in order["variables"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if inherited := order["inherited"]:
        os.umask(inherited["umask"])
        for number in inherited["ignored_signals"]:
            _signal.signal(number, _signal.SIG_IGN)
        for limit, soft, hard in inherited["limits"]:
            _set_limit(limit, soft, hard)
        os.nice(max(0, inherited["nice"] - os.nice(0)))


def _place_descriptors(received: list[int], places: list[int]) -> None:
    above = max(places + received) + 1
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, above) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, place in zip(moved, places):
        os.dup2(descriptor, place)
        os.close(descriptor)


def _open_again(stream: Any) -> None:
    """As Python does at its start. The object stays, since a library may hold it."""
    name = stream.name
    is_unbuffered = stream.write_through
    mode = "rb" if stream is sys.stdin else "wb"
    buffering = 0 if is_unbuffered and mode == "wb" else -1
    buffer: Any = open(stream.fileno(), mode, buffering, closefd=False)  # noqa: SIM115
    getattr(buffer, "raw", buffer).name = name
    by_line = not is_unbuffered and (buffer.isatty() or stream is sys.stderr)
    stream.__init__(buffer, stream.encoding, stream.errors, "\n", by_line, is_unbuffered)


def _set_limit(limit: int, soft: int, hard: int) -> None:
    """No process can raise its hard limit, which is then the daemon's."""
    ours = resource.getrlimit(limit)[1]

    def within_ours(value: int) -> int:
        return min(value, ours, key=lambda each: each % 2**64)

    resource.setrlimit(limit, (within_ours(soft), within_ours(hard)))


def run(arguments: list[str], prologue: Prologue) -> None:
    """`arguments` are a script and its own, or `-m`, a module and its own."""
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[-2:] = arguments
    has_safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    is_module = arguments[0] == "-m"
    if not has_safe_path:
        folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(arguments[0]))
        sys.path.insert(0, folder)
    prologue.begin()
    try:
        if is_module:
            sys.argv[:] = ["-m", *arguments[2:]]
            __import__("runpy")._run_module_as_main(arguments[1])
        else:
            sys.argv[:] = arguments
            _run_script(os.path.join(os.getcwd(), arguments[0]))
    except SystemExit:
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            prologue.abandon()
        _hide_our_frames()
        raise
    finally:
        prologue.end()


def _run_script(path: str) -> None:
    namespace = vars(sys.modules["__main__"])
    namespace.update(__file__=path, __loader__=_machinery.SourceFileLoader("__main__", path))
    if sys.version_info < (3, 15):
        namespace["__cached__"] = None
    with open(path, "rb") as file:
        text = file.read()
    exec(compile(text, path, "exec", dont_inherit=True), namespace)


def _hide_our_frames() -> None:
    """The exception goes on, so that Python ends in its own way, as by SIGINT for an interrupt."""
    hook = sys.excepthook

    def without_ours(kind: Any, error: BaseException, trace: Any) -> None:
        while trace and trace.tb_frame.f_code.co_filename.startswith(("<repld", "<string>")):
            trace = trace.tb_next
        sys.excepthook = hook
        sys.last_traceback = trace
        hook(kind, error.with_traceback(trace), trace)

    sys.excepthook = without_ours
