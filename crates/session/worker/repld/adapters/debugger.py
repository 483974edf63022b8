"""pdb stays out of the worker's own code, and can ask for input from background work."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from repld.core import cells, stacks, tasks

# The tasks that stand in for background work while it is being debugged, by thread.
_stand_ins: dict[int, tasks.Task] = {}
_IMPORT_HOOKS = ("repld.current.", "repld.core.imports", "repld.core.finding")


def _works_for_import_hooks(frame: Any) -> bool:
    """Whether it is a library's code that they have called. `load` only passes the import on."""
    while frame and not stacks.is_users(frame.f_code.co_filename):
        is_of_a_hook = str(frame.f_globals.get("__name__")).startswith(_IMPORT_HOOKS)
        if is_of_a_hook and frame.f_code.co_name != "load":
            return True
        frame = frame.f_back
    return False


def adapt_bdb(module: Any) -> None:
    stop_here = module.Bdb.stop_here
    get_stack = module.Bdb.get_stack

    @functools.wraps(stop_here)
    def stop_outside_our_code(debugger: Any, frame: Any) -> Any:
        code = frame.f_code
        module_name = frame.f_globals.get("__name__")
        is_in_our_package = isinstance(module_name, str) and module_name.startswith("repld.")
        if not (is_in_our_package or tasks.is_ours(code.co_filename)):
            return stop_here(debugger, frame) and not _works_for_import_hooks(frame)
        has_left_the_cell = code.co_name in ("show", "finish", "_swap_sigint_handler")
        if has_left_the_cell:
            debugger.set_continue()
        return False

    @functools.wraps(get_stack)
    def get_users_stack(debugger: Any, frame: Any, traceback: Any) -> Any:
        stack, place = get_stack(debugger, frame, traceback)
        files = [entry.f_code.co_filename for entry, _ in stack[:place]]
        starts = [index for index, file in enumerate(files) if file.startswith("<repld.core.")]
        first = starts[-1] + 1 if starts else 0
        return stack[first:], place - first

    module.Bdb.stop_here = stop_outside_our_code
    module.Bdb.get_stack = get_users_stack


def adapt_pdb(module: Any) -> None:
    interaction = module.Pdb.interaction

    @functools.wraps(interaction)
    def interact_in_a_task(debugger: Any, frame: Any, *rest: Any) -> Any:
        if debugger.stdin is not sys.__stdin__ or os.getpid() != cells.worker_pid:
            return interaction(debugger, frame, *rest)
        from repld.core import prompts

        task = tasks.current()
        if prompts.can_ask(task):
            if _end_debugging not in task.on_end:
                task.on_end.append(_end_debugging)
            return interaction(debugger, frame, *rest)
        return _interact_for_background(
            debugger, frame, lambda: interaction(debugger, frame, *rest)
        )

    module.Pdb.interaction = interact_in_a_task
    _record_for_export(module.Pdb)
    if sys.version_info >= (3, 14):
        _quit_without_asking(module.Pdb)


def _record_for_export(pdb_class: Any) -> None:
    from repld.export import steering

    reset, onecmd = pdb_class.reset, pdb_class.onecmd

    @functools.wraps(reset)
    def note_entry(debugger: Any) -> None:
        caller: Any = sys._getframe(1)
        if debugger.stdin is sys.__stdin__ and caller.f_code.co_name == "set_trace":
            steering.note_breakpoint(caller.f_locals.get("frame"))
        reset(debugger)

    @functools.wraps(onecmd)
    def watch_command(debugger: Any, line: str) -> Any:
        if debugger.stdin is not sys.__stdin__:
            return onecmd(debugger, line)
        with steering.watching_command(debugger, line):
            resumes = onecmd(debugger, line)
        if resumes:
            steering.note_step()
        return resumes

    pdb_class.reset, pdb_class.onecmd = note_entry, watch_command


def _interact_for_background(debugger: Any, frame: Any, interact: Any) -> Any:
    """Its own task has ended, or takes no input. So a new one asks, until the code goes on."""
    from repld.core import calls

    thread = tasks.get_ident()
    if thread not in _stand_ins or _stand_ins[thread].done:
        label = f"pdb in {frame.f_code.co_name}()" if frame else "pdb"
        _stand_ins[thread] = tasks.begin(calls.call("defer", label=label), has_stdin=True)
    task = _stand_ins[thread]
    task.interrupt = lambda frame: _cancel(task)
    earlier = tasks.of_context.set(task)
    try:
        return interact()
    finally:
        goes_on_freely = debugger.stoplineno == -1 and debugger.stopframe is debugger.botframe
        if task.cancelled or debugger.quitting or goes_on_freely or frame is None:
            del _stand_ins[thread]
            _forget_last_debugger(debugger)
            cells.finish(task, KeyboardInterrupt() if task.cancelled else None)
        tasks.of_context.reset(earlier)


def _cancel(task: tasks.Task) -> None:
    if task.input_wait:
        task.input_wait.resolve()
    else:
        # The code that was being stepped through has ended.
        cells.finish(task, KeyboardInterrupt())


def _quit_without_asking(pdb_class: Any) -> None:
    """From Python 3.14, quitting asks to end the process. In a session it ends the cell."""
    do_quit = pdb_class.do_quit

    @functools.wraps(do_quit)
    def quit_cell(debugger: Any, argument: str) -> Any:
        if debugger.stdin is sys.__stdin__:
            debugger.mode = None
        return do_quit(debugger, argument)

    pdb_class.do_q = pdb_class.do_quit = pdb_class.do_exit = quit_cell


def _end_debugging(task: tasks.Task) -> None:
    pdb = sys.modules["pdb"]
    if isinstance(getattr(sys.gettrace(), "__self__", None), pdb.Pdb):
        sys.settrace(None)
    if last := getattr(pdb.Pdb, "_last_pdb_instance", None):
        last.stop_trace()
        _forget_last_debugger(last)


def _forget_last_debugger(debugger: Any) -> None:
    """From Python 3.14, `breakpoint()` reuses one debugger, which never stops once it has quit."""
    pdb_class = sys.modules["pdb"].Pdb
    if getattr(pdb_class, "_last_pdb_instance", None) is debugger:
        pdb_class._last_pdb_instance = None
