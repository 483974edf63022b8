"""Ends a run that cannot go on with its template, for the command to start again with none."""

from __future__ import annotations

import os
import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from repld.runs.log import Log


def give_up(log: Log, cause: str) -> NoReturn:
    """The command starts again, unless that could do twice what must be done once."""
    if not log.is_ours():
        _stop(f"{cause}, so this process was stopped. Use --cold")
    # A script may call pytest, and have done anything before.
    is_script = importing.is_projects(getattr(sys.modules["__main__"], "__file__", None))
    is_pytest = "_pytest.config" in sys.modules and not is_script
    if is_pytest and importing.CHANGING_VARIABLE in os.environ:
        log.add("again", "")
        # In this way, fixtures are torn down first.
        sys.modules["_pytest.outcomes"].exit(f"repld: {cause}, so the tests start again")
    if is_pytest or not _has_had_effects(log.began):
        log.add("again", "")
        os._exit(0)
    log.add("stopped", "")
    _stop(f"{cause}, so this run was stopped. Run it again")


def _stop(text: str) -> NoReturn:
    os.write(2, f"[repld: {text}]\n".encode(errors="replace"))
    raise SystemExit(1)


def _has_had_effects(began: int) -> bool:
    try:
        with open("/proc/self/io") as file:
            written = int(file.read().partition("wchar:")[2].split()[0])
    except (OSError, IndexError):
        return True
    # Bytecode that Python has cached is no effect.
    for module in list(sys.modules.values()):
        stamp = importing.stamp(_cached(module))
        if stamp and stamp[0] > began - 10**7:
            written -= stamp[1]
    has_read_input = sys.stdin is not sys.__stdin__ or _has_been_read(sys.stdin)
    reaches_out = not {"subprocess", "socket", "shutil"}.isdisjoint(sys.modules)
    return written > 0 or has_read_input or (reaches_out and _has_used_them())


def _cached(module: object) -> str:
    return str(getattr(importing.namespace_of(module).get("__spec__"), "cached", None))


def _has_been_read(stream: Any) -> bool:
    """Python refuses to change the encoding of a stream once that has happened."""
    try:
        stream.reconfigure(encoding=stream.encoding, errors=stream.errors)
    except (OSError, ValueError):
        return True
    return False


def _has_used_them() -> bool:
    """Whether the run has had a child process, or has a socket open."""
    with open(f"/proc/self/task/{os.getpid()}/stat") as file:
        childrens_faults = int(file.read().rpartition(")")[2].split()[8])
    paths = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd") if int(name) > 2]
    links = [os.readlink(path) for path in paths if os.path.lexists(path)]
    return childrens_faults > 0 or any(link.startswith(("socket:", "pipe:")) for link in links)
