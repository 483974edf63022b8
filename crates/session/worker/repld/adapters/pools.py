"""`multiprocessing`, whose new interpreters cannot import what cells defined."""

from __future__ import annotations

import os
import sys
import types
from typing import Any

from repld.core import cells, children, sources, stacks, tasks

_REMEDY = (
    "{} was defined in a cell, so a process that starts by spawn or forkserver cannot import it. "
    'Use multiprocessing.get_context("fork"), or move it into a module of the project'
)


def adapt_multiprocessing_context(module: Any) -> None:
    # Only a forked child has the functions that cells defined. This was the default until 3.14.
    if sys.platform == "linux" and sys.version_info >= (3, 14):
        module._default_context._default_context = module._concrete_contexts["fork"]


def adapt_multiprocessing_connection(module: Any) -> None:
    # Managers listen on a unix socket, which a sandbox on an older kernel allows none of.
    if "REPLD_SANDBOXED" in os.environ:
        try:
            module.socket.socket(module.socket.AF_UNIX).close()
        except PermissionError:
            module.default_family = "AF_INET"


def adapt_multiprocessing_popen_spawn_posix(module: Any) -> None:
    """A pool's worker would die of such a task, and the pool wait for its result for ever."""
    pickler = module.reduction.ForkingPickler
    if not hasattr(pickler, "reducer_override"):
        pickler.reducer_override = _refuse_definitions_of_cells


def adapt_multiprocessing_popen_forkserver(module: Any) -> None:
    adapt_multiprocessing_popen_spawn_posix(module)
    launch = module.Popen._launch

    # The process is the server's child, so no thread of ours shows which task started it.
    def launch_for_task(self: Any, process: object) -> None:
        launch(self, process)
        children.adopt_process(self.pid, tasks.current())

    module.Popen._launch = launch_for_task


def _refuse_definitions_of_cells(pickler: object, value: Any) -> Any:
    is_definition = type(value) is types.FunctionType or issubclass(type(value), type)
    if is_definition and _is_from_a_cell(value) and _is_for_a_new_interpreter():
        import pickle

        raise pickle.PicklingError(_REMEDY.format(value.__qualname__))
    return NotImplemented


def _is_from_a_cell(value: Any) -> bool:
    if getattr(value, "__module__", None) != "__main__":
        return False
    # A new interpreter runs the session's init file, as it would a script.
    init_file = cells.namespace.get("__file__")
    if isinstance(value, type):
        home = sources.class_files.get(value.__qualname__.partition(".")[0])
    else:
        home = getattr(value, "__wrapped__", value).__code__.co_filename
    return init_file is None or home != init_file


def _is_for_a_new_interpreter() -> bool:
    if sys.modules["multiprocessing.context"].get_spawning_popen():
        return True
    # A queue's lock has a name only if it must be found by a process that is no fork.
    for frame in reversed(stacks.of_thread(sys._getframe())):
        if frame.f_globals.get("__name__") in ("multiprocessing.queues", "multiprocessing.pool"):
            names = frame.f_locals
            queue = names.get("outqueue") or names.get("self")
            lock = names.get("writelock") or getattr(queue, "_wlock", None)
            return getattr(getattr(lock, "_semlock", None), "name", None) is not None
    return False
