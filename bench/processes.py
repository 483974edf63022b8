"""Accounts for processes. One contender runs at a time, so all our descendants are its own."""

import ctypes
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

MB = 1e6
PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Keeps daemons among our descendants when they detach."""
    if libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot become a subreaper")


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def end_all() -> None:
    while left := descendants():
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=5)


def total_mb(field: str) -> float:
    """The sum of a field of smaps_rollup, such as Pss."""
    alive = (process for process in descendants() if process.status() != psutil.STATUS_ZOMBIE)
    rollups = "".join(Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in alive)
    return sum(map(int, re.findall(rf"^{field}:\s*(\d+)", rollups, re.MULTILINE))) * 1024 / MB


def page_tables_mb() -> float:
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in descendants())
    return sum(map(int, re.findall(r"VmPTE:\s*(\d+)", statuses))) * 1024 / MB


def peak_rss_mb(pid: int) -> float:
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / MB


def cpu_ms(pid: int) -> float:
    """From the process's CPU clock: the 10 ms ticks of /proc would hide a polling loop."""
    clock = ctypes.c_int()
    if libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value) * 1000
