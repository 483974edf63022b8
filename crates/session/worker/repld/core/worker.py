"""The worker's two readers: cells on the main thread, and what must not wait on a thread apart."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import sys
from _contextvars import Context

from repld.core import cells, imports, streams, tasks, wire
from repld.core.unmocked import os, select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from repld.core.loop_runner import Runner

# Runs the session's event loop, once there is one.
runner: Runner | None = None
_wake_reader, _wake_writer = os.pipe()
_inputs: list[tuple[str, wire.Message]] = []
# One context for all plain cells, so that decimal precision and the like last from cell to cell.
context = Context()
settings: wire.Message = {}
# Held while the control thread has an order in hand, which a copy must not carry out too.
obeying = tasks.allocate_lock()
# What a copy has to say in its first task.
on_arrival = ""
_is_copying = False


def main(settings_text: str) -> None:
    settings.update(wire.decode(settings_text))
    for descriptor in (wire.CONTROL, wire.CELLS, wire.INTERRUPTS, wire.HANDOVER):
        os.set_inheritable(descriptor, False)
    os.set_blocking(wire.INTERRUPTS, False)
    tasks.frame_magic = bytes(settings["magic"])
    tasks.latest = tasks.Task(0)
    _signal.signal(settings["signal"], _on_signal)
    _signal.signal(_signal.SIGINT, on_stray_sigint)
    faulthandler.register(settings["stack_signal"], wire.INTERRUPTS, all_threads=False)
    tasks.users_signals -= {settings["signal"], settings["stack_signal"]}
    cells.can_exit = settings["can_exit"]
    sys.argv[:] = [""]
    streams.install()
    imports.install(wire.path(settings["project"]), list(map(wire.path, settings["gist_folders"])))
    os.register_at_fork(before=_before_fork, after_in_child=tasks.own_threads.clear)
    tasks.start_own_thread(_serve_control)
    announce()
    try:
        _serve_cells()
    finally:
        # On its way out Python drops its handlers, and a late interrupt would then kill it with
        # files unflushed.
        _signal.signal(settings["signal"], _signal.SIG_IGN)
        from repld.core import leaving

        leaving.end_background_work(runner)
        leaving.prepare()


def announce() -> None:
    _inputs.clear()
    program = f"Python {sys.version.split()[0]} ({sys.executable})"
    wire.send("ready", pid=os.getpid(), program=program)


def _on_signal(signal: int, frame: FrameType | None) -> None:
    """The daemon signals to cancel a task, and when a scratch copy waits for a busy main thread."""
    global _is_copying, context
    tasks.on_interrupt_signal(signal, frame)
    if _is_copying or not _may_copy_at(frame):
        return
    _is_copying = True
    try:
        from repld.copies import offshoots

        is_copy = offshoots.make_scratches_now()
    except Exception:
        # It must not pass for the cell's. The order is met, or refused, once the cell has ended.
        return
    finally:
        _is_copying = False
    if is_copy:
        from _contextvars import copy_context

        # The interrupted cell is still in the other.
        context = copy_context()
        try:
            _serve_cells()
        finally:
            os._exit(0)


def _may_copy_at(frame: FrameType | None) -> bool:
    """Whether a scratch copy is wanted, and the main thread is in a task's own code."""
    is_on_loop = runner is not None and runner.thread == tasks.MAIN_THREAD
    if not (is_on_loop or (tasks.plain_cell and tasks.plain_cell.interrupt)):
        return False
    while frame:
        # We could need the very module that is half loaded.
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return False
        frame = frame.f_back
    if "repld.core.handover" not in sys.modules and not _is_readable(wire.HANDOVER):
        return False
    from repld.core import handover

    return bool(handover.tags_of(handover.SCRATCH))


def _is_readable(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def _before_fork() -> None:
    if sys.version_info >= (3, 12):
        from repld.adapters import fork_warning

        fork_warning.spare_our_threads()


def on_stray_sigint(signal: int, frame: object) -> None:
    """Between plain cells there is nothing of the user's to interrupt, but in a forked child."""
    if os.getpid() != cells.worker_pid:
        raise KeyboardInterrupt


def wake_main_thread() -> None:
    os.write(_wake_writer, b".")


def read_cells() -> None:
    _inputs.extend(wire.receive(wire.CELLS))


def _serve_cells() -> None:
    while True:
        try:
            if runner:
                runner.reclaim()
            if not _inputs:
                _await_input()
                continue
            kind, message = _inputs.pop(0)
            if kind == "exit":
                return
            if kind == "copy":
                from repld.core import orders

                orders.make_offshoot(message["tag"])
            elif "step" in message:
                from repld.core import orders

                context.copy().run(orders.take_step, message["step"], message["task"])
            else:
                context.run(_start_cell, message)
        except (Exception, KeyboardInterrupt) as error:
            # If the user's code has closed our descriptors, this raises too, and the session ends
            # with that reason.
            select.select([wire.CELLS, _wake_reader], [], [], 0)
            from repld.core import errors

            what = "A signal handler raised outside any cell:"
            errors.report_unless_frequent(tasks.latest, what, error)


def is_serving(frame: FrameType) -> bool:
    return frame.f_code is _serve_cells.__code__


def _await_input() -> None:
    pause = runner.run_between_cells() if runner else None
    if _inputs:
        return
    readable = select.select([wire.CELLS, _wake_reader], [], [], pause)[0]
    if _wake_reader in readable:
        os.read(_wake_reader, 4096)
    if wire.CELLS in readable:
        read_cells()


def _cell_for(message: wire.Message) -> cells.Cell:
    if "give" not in message:
        return cells.Cell(message)
    from repld.api import pulling

    return pulling.Giving(message)


def _start_cell(message: wire.Message) -> None:
    cell = _cell_for(message)
    task = cell.task
    if tasks.has_children():
        from repld.core import children

        children.settle()
    streams.reopen_if_closed()
    cells.review_sharing(task)
    tasks.latest = task
    tasks.of_context.set(task)
    if message.get("announce"):
        streams.bring_to_front(task)
    error = rest = None
    try:
        try:
            _enter_plain_cell(task)
            if rest := cell.run():
                from repld.core import event_loop
        finally:
            task.interrupt = None
    except BaseException as raised:
        error = raised
    tasks.plain_cell = None
    _swap_sigint_handler(_signal.default_int_handler, on_stray_sigint)
    if rest and not error:
        event_loop.start_task(task, rest, keep_context=True)
    else:
        cells.finish(task, error)


def _enter_plain_cell(task: tasks.Task) -> None:
    def interrupt(frame: FrameType | None) -> None:
        if _signal.getsignal(_signal.SIGINT) is not _signal.default_int_handler:
            from repld.core import sigint

            if sigint.takes_cancel(task):
                return
        raise KeyboardInterrupt

    tasks.plain_cell = task
    task.thread = tasks.MAIN_THREAD
    if runner:
        runner.offer()
    # `asyncio.run` and others handle Ctrl-C only where they find Python's own handler.
    _swap_sigint_handler(on_stray_sigint, _signal.default_int_handler)
    task.earlier_sigint_handler = _signal.getsignal(_signal.SIGINT)
    task.interrupt = interrupt
    if task.cancelled:
        raise KeyboardInterrupt


def _swap_sigint_handler(old: object, new: object) -> None:
    if _signal.getsignal(_signal.SIGINT) is old:
        _signal.signal(_signal.SIGINT, new)


def _serve_control() -> None:
    while True:
        pid = cells.worker_pid
        # A thread that is blocked in `read` would be woken each time that the daemon reads the
        # other end.
        select.select([wire.CONTROL], [], [])
        with obeying:
            # In a copy, it may have been the source's channel that had something.
            for kind, message in wire.receive(wire.CONTROL) if pid == cells.worker_pid else ():
                if kind == "exit":
                    return
                try:
                    _obey(kind, message)
                except Exception as error:
                    # Without this thread, no prompt could be answered.
                    sys.excepthook(type(error), error, error.__traceback__)


def _obey(kind: str, message: wire.Message) -> None:
    if kind == "line":
        task = tasks.running.get(message["task"])
        if task and task.input_wait:
            task.input_wait.resolve(message["text"])
    elif kind == "flush":
        from repld.core import unfinished_lines

        unfinished_lines.flush()
    elif kind == "respond":
        if on_response := wire.awaited_responses.pop(message["id"], None):
            on_response(message["response"])
    elif kind == "query" and "fire" in message["query"] and "repld.api.triggers" in sys.modules:
        # In place, so that calls begin in the order in which they were sent.
        sys.modules["repld.api.triggers"].fire(message["id"], **message["query"]["fire"])
    else:
        # Imports and the user's code can block, and this thread must not.
        tasks.start_own_thread(_serve_aside, kind, message)


def _serve_aside(kind: str, message: wire.Message) -> None:
    from repld.core import orders

    orders.carry_out(kind, message)
