"""Adjusts libraries to life in a session.

`_imports` calls `adapt_NAME` when the user first imports NAME.
"""

from __future__ import annotations

import _thread
import os
import sys

from repld.core import children, sources, streams, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def adapt_asyncio(module: Any) -> None:
    from repld.adapters import default_loop

    default_loop.adapt()


def adapt_inspect(module: Any) -> None:
    getfile = module.getfile

    def getfile_of_cell_class(object: Any) -> Any:
        is_ours = isinstance(object, type) and object.__module__ == "__main__"
        return (
            is_ours and sources.class_files.get(object.__qualname__.partition(".")[0])
        ) or getfile(object)

    module.getfile = getfile_of_cell_class


def _as_task(task: tasks.Task, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    tasks.of_thread[_thread.get_ident()] = task
    children.hand_thread_to(task)
    try:
        return work(*args, **kwargs)
    finally:
        children.hand_thread_to(None)
        tasks.of_thread.pop(_thread.get_ident(), None)


def adapt_threading(module: Any) -> None:
    start, bootstrap, excepthook = (
        module.Thread.start,
        module.Thread._bootstrap_inner,
        module.excepthook,
    )
    # Before Python 3.13, whichever thread imports `threading` first is taken for the main one.
    if module.main_thread().ident != tasks.MAIN_THREAD:
        module._active[tasks.MAIN_THREAD] = module._active.pop(module.main_thread().ident)
        module.main_thread()._ident = tasks.MAIN_THREAD

    def start_for_task(thread: Any) -> None:
        thread._repld_owner = tasks.current()
        start(thread)

    def bootstrap_as_task(thread: Any) -> None:
        is_pool_thread = (
            getattr(getattr(thread, "_target", None), "__module__", "")
            == "concurrent.futures.thread"
        )
        if is_pool_thread or not hasattr(thread, "_repld_owner"):
            bootstrap(thread)
        else:
            _as_task(thread._repld_owner, bootstrap, thread)

    def report(failure: Any) -> None:
        from repld.core import errors

        if not tasks.current().done:
            excepthook(failure)
        elif failure.exc_type is not SystemExit:
            errors.report_background(
                tasks.current(), f"Thread {failure.thread.name} raised:", failure.exc_value
            )

    module.Thread.start, module.Thread._bootstrap_inner, module.excepthook = (
        start_for_task,
        bootstrap_as_task,
        report,
    )


def adapt_concurrent_futures_thread(module: Any) -> None:
    submit = module.ThreadPoolExecutor.submit

    def submit_for_task(pool: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A subclass may send the work to another interpreter, where our wrapper cannot go.
        if type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, fn, *args, **kwargs)
        return submit(pool, _as_task, tasks.current(), fn, *args, **kwargs)

    module.ThreadPoolExecutor.submit = submit_for_task


def adapt_multiprocessing_context(module: Any) -> None:
    # Only a forked child has the functions that cells defined.
    if sys.platform == "linux":
        module._default_context._default_context = module._concrete_contexts["fork"]


def adapt_multiprocessing_connection(module: Any) -> None:
    # Managers listen on a unix socket, which a sandbox allows none of.
    if "REPLD_SANDBOXED" in os.environ:
        module.default_family = "AF_INET"


def adapt_sqlite3_dbapi2(module: Any) -> None:
    """The loop changes threads during slow cells, which is safe where SQLite serializes its own
    calls.
    """
    import functools

    connect = module.connect
    probe = connect(":memory:")
    serialized = ("THREADSAFE=1",) in probe.execute("pragma compile_options").fetchall()
    probe.close()

    @functools.wraps(connect)
    def connect_for_any_thread(*args: Any, **kwargs: Any) -> Any:
        if len(args) < 5:
            kwargs.setdefault("check_same_thread", False)
        return connect(*args, **kwargs)

    if serialized:
        module.connect = connect_for_any_thread


def adapt_bdb(module: Any) -> None:
    stop_here, get_stack = module.Bdb.stop_here, module.Bdb.get_stack

    def stop_outside_our_code(debugger: Any, frame: Any) -> Any:
        if not tasks.is_ours(frame.f_code.co_filename):
            return stop_here(debugger, frame)
        if frame.f_code.co_filename == "<repld.core.cells>" and frame.f_code.co_name in (
            "show",
            "finish",
        ):
            debugger.set_continue()
        return False

    def get_users_stack(debugger: Any, frame: Any, traceback: Any) -> Any:
        stack, place = get_stack(debugger, frame, traceback)
        ours = [
            index
            for index, (entry, _) in enumerate(stack[:place])
            if tasks.is_ours(entry.f_code.co_filename)
        ]
        first = ours[-1] + 1 if ours else 0
        return stack[first:], place - first

    module.Bdb.stop_here, module.Bdb.get_stack = stop_outside_our_code, get_users_stack


def adapt_pdb(module: Any) -> None:
    """From Python 3.14, quitting would ask to end the process."""

    def quit_cell(debugger: Any, argument: str) -> bool:
        """Leave the debugger, and end the cell."""
        debugger._user_requested_quit = True
        debugger.set_quit()
        return True

    module.Pdb.do_q = module.Pdb.do_quit = module.Pdb.do_exit = module.Pdb.do_EOF = quit_cell


def end_debugging() -> None:
    pdb = sys.modules["pdb"]
    if isinstance(getattr(sys.gettrace(), "__self__", None), pdb.Pdb):
        sys.settrace(None)
    # From Python 3.14, `breakpoint()` reuses one debugger, which never stops again once it has
    # quit.
    if last := getattr(pdb.Pdb, "_last_pdb_instance", None):
        getattr(last, "stop_trace", bool)()
        pdb.Pdb._last_pdb_instance = None


def adapt_getpass(module: Any) -> None:
    def getpass(prompt: str = "Password: ", stream: Any = None, **options: object) -> str:
        from repld.core import prompts, secrets

        tasks.flush_user_streams()
        streams.emit(tasks.current(), str(prompt).encode(errors="replace"))
        line = prompts.read_line(asking="Password")
        if not line:
            raise EOFError
        secret = line.removesuffix("\n")
        secrets.remember(secret)
        return secret

    module.getpass = getpass


def adapt_matplotlib(module: Any) -> None:
    if "MPLBACKEND" not in os.environ:
        module.rcParams["backend"] = "agg"


def adapt_matplotlib_pyplot(module: Any) -> None:
    from repld.adapters import images

    images.replace_windows(module)
