"""Child processes are not copied. A copy must neither wait for its source's, nor end them.

An idle pool starts new workers when the copy first uses it. Other children are named in the reply.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Collection
from typing import Any

from repld.copies import finalizers
from repld.core.handover import Refusal
from repld.core.patches import Patches
from repld.current.heap import Heap

# A pool hands out a result just before it forgets the job.
_TIME_TO_FORGET = 0.2
_KILLED = -9
_UNKNOWN_TO_ASYNCIO = 255
_POOLS = {
    ("multiprocessing.pool", "Pool"),
    ("concurrent.futures.process", "ProcessPoolExecutor"),
    ("loky.process_executor", "ProcessPoolExecutor"),
    ("joblib.externals.loky.process_executor", "ProcessPoolExecutor"),
}
_TRACKERS = ("multiprocessing", "loky.backend", "joblib.externals.loky.backend")
_disowned: set[int] = set()
_patches = Patches()


class ChildProcesses:
    def __init__(self, heap: Heap) -> None:
        self._pools = heap.of_kinds(_is_live_pool) if _has_semaphores() else []
        _await_idle(self._pools)
        self._children = _direct_children()
        helpers = [getattr(each, "_pid", None) for each in _trackers()]
        helpers.append(getattr(_fork_server(), "_forkserver_pid", None))
        for pool in self._pools:
            helpers += [worker.pid for worker in _workers_of(pool)]
        others = {*self._children, *(each.pid for each in _handles())}.difference(helpers)
        self.names = [name for pid in sorted(others) if (name := _name_of(pid))]

    def threads_of_pools(self) -> list[int]:
        """They would take the workers for dead, and kill the rest of them."""
        names = ("_worker_handler", "_task_handler", "_result_handler", "_executor_manager_thread")
        threads = [getattr(pool, name, None) for pool in self._pools for name in names]
        return [thread.ident for thread in threads if thread and thread.is_alive()]

    def disown(self, keeps_trackers: bool) -> None:
        """In a copy."""
        for handle in _handles():
            handle._parent_pid = os.getpid()
            if handle._popen.returncode is None:
                handle._popen.returncode = _KILLED
        for tracker in _trackers():
            if tracker._fd is not None and not (keeps_trackers and tracker._check_alive()):
                os.close(tracker._fd)
                tracker._fd = tracker._pid = None
        if server := _fork_server():
            server._forkserver_pid = None
            # Its socket is in that folder, which goes with the source.
            sys.modules["multiprocessing.process"].current_process()._config.pop("tempdir", None)
        for pool in self._pools:
            _renew(pool)
        if self._children and "subprocess" in sys.modules:
            _disown_subprocesses(self._children)


def descriptors_of_trackers() -> list[int]:
    """A tracker removes shared memory once these have closed, so checkpoints keep it alive."""
    return [tracker._fd for tracker in _trackers() if tracker._fd is not None]


def inodes_of_named_semaphores() -> list[int]:
    if not _has_semaphores():
        return []
    with os.scandir("/dev/shm") as entries:
        return [entry.inode() for entry in entries if entry.name.startswith("sem.")]


def _has_semaphores() -> bool:
    """Every process pool has some. This is far quicker than looking for pools."""
    if "_multiprocessing" not in sys.modules:
        return False
    with open("/proc/self/maps", "rb") as maps:
        return b"/dev/shm/sem." in maps.read()


def _trackers() -> list[Any]:
    modules = [sys.modules.get(f"{package}.resource_tracker") for package in _TRACKERS]
    return [module._resource_tracker for module in modules if module]


def _fork_server() -> Any:
    return getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)


def _handles() -> list[Any]:
    handles = getattr(sys.modules.get("multiprocessing.process"), "_children", ())
    return [handle for handle in list(handles) if handle._popen]


def _direct_children() -> set[int]:
    found: set[int] = set()
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/children") as listing:
            found.update(map(int, listing.read().split()))
    return found


def _name_of(pid: int) -> str | None:
    """`None` if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as status:
            name, _, rest = status.read().partition("(")[2].rpartition(") ")
    except OSError:
        return None
    return None if rest.startswith("Z") else f"{name} (pid {pid})"


def _pool_class(kind: type) -> Any:
    found = (base for base in kind.__mro__ if (str(base.__module__), base.__name__) in _POOLS)
    return next(found, None)


def _is_live_pool(kind: type) -> bool:
    is_of_threads = any(base.__name__ == "ThreadPool" for base in kind.__mro__)
    return bool(_pool_class(kind)) and not is_of_threads and "_is_dormant" not in vars(kind)


def _workers_of(pool: Any) -> list[Any]:
    if hasattr(pool, "_pool"):
        return list(pool._pool)
    return list((getattr(pool, "_processes", None) or {}).values())


def _await_idle(pools: list[Any]) -> None:
    def is_busy(pool: Any) -> bool:
        jobs = getattr(pool, "_cache", None) or getattr(pool, "_pending_work_items", None)
        return bool(jobs) and getattr(pool, "_state", None) != "TERMINATE"

    deadline = time.monotonic() + _TIME_TO_FORGET
    while busy := list(filter(is_busy, pools)):
        if time.monotonic() > deadline:
            kind = _pool_class(type(busy[0]))
            name = f"{kind.__module__}.{kind.__name__}"
            raise Refusal(f"a {name} has jobs in other processes. Wait for their results first")
        time.sleep(0.002)


def _renew(pool: Any) -> None:
    """Also wakes the pool's threads, so that they end."""
    kind = _pool_class(type(pool))
    finalizers.keep_for_ever(dict(vars(pool)))
    if kind.__name__ == "Pool":
        if getattr(pool, "_state", None) == "RUN":
            pool._taskqueue.put(None)
            pool._outqueue._writer.close()
            pool._change_notifier._writer.close()
            settings = (pool._initializer, pool._initargs, pool._maxtasksperchild, pool._ctx)
            _make_dormant(pool, functools.partial(kind.__init__, pool, pool._processes, *settings))
        return
    if wakeup := getattr(pool, "_executor_manager_thread_wakeup", None):
        wakeup.wakeup()
    if hasattr(pool, "_flags"):
        # joblib then makes another.
        broken = sys.modules[kind.__module__].BrokenProcessPool
        pool._flags.flag_as_broken(broken("its workers were not copied; get a new executor"))
    elif not getattr(pool, "_shutdown_thread", True):
        settings = (pool._max_workers, pool._mp_context, pool._initializer, pool._initargs)
        limit = getattr(pool, "_max_tasks_per_child", None)
        options = {"max_tasks_per_child": limit} if limit else {}
        _make_dormant(pool, functools.partial(kind.__init__, pool, *settings, **options))


def _make_dormant(pool: Any, start: Callable[[], object]) -> None:
    """Most copies never use the pool, and starting it is slow."""
    kind = type(pool)

    def wake(self: Any, name: str) -> Any:
        if name == "__class__":
            return kind
        self.__class__ = kind
        start()
        return getattr(self, name)

    members = {"__getattribute__": wake, "__del__": lambda self: None, "_is_dormant": True}
    pool.__class__ = type(kind.__name__, (kind,), {"__slots__": (), **members})


def _disown_subprocesses(pids: Collection[int]) -> None:
    """`Popen` would report status 0 for a process that is not its child, and asyncio 255."""
    _disowned.update(pids)
    popen = sys.modules["subprocess"].Popen
    of_asyncio = getattr(sys.modules.get("asyncio.subprocess"), "Process", None)
    for kind, name in ((popen, "poll"), (popen, "wait"), (of_asyncio, "wait")):
        if kind and not _patches.has(kind, name):
            _patches.set(kind, name, functools.partialmethod(_if_own_child, getattr(kind, name)))


def _if_own_child(process: Any, method: Any, *arguments: object, **options: object) -> object:
    if process.pid in _disowned and process.returncode in (None, _UNKNOWN_TO_ASYNCIO):
        raise ChildProcessError(
            f"pid {process.pid} is not a child of this copy of the session; use os.kill"
        )
    return method(process, *arguments, **options)
