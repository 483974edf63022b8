"""Says where a running task's code is, by looking at its stack from another thread.

It imports no file, as each system call costs a wait for a busy main thread.
"""

from __future__ import annotations

import sys

from repld.core import imports, sources, stacks, tasks, worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_LINE_CHARS = 100


def of_task(number: int) -> str | None:
    task = tasks.running.get(number)
    frames = _frames(task) if task else []
    own = [frame for frame in frames if stacks.is_users(frame.f_code.co_filename)]
    if not own:
        return None
    innermost = own[-1]
    line = _line_of(innermost)
    if len(line) > _LINE_CHARS:
        line = line[: _LINE_CHARS - 1] + "…"
    places = " > ".join(dict.fromkeys(map(_place, (own[0], innermost))))
    deeper = [frame.f_code.co_filename for frame in frames[frames.index(innermost) + 1 :]]
    libraries = [stacks.library_of(file) for file in deeper if not stacks.is_hidden(file)]
    inside = f" (in {libraries[0]})" if libraries else ""
    return f"{places}: {line}{inside}" if line else places + inside


def _line_of(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    text = sources.texts.get(file)
    if text is None:
        try:
            with open(file, "rb", 0) as source:
                text = source.readall().decode(errors="replace")
        except OSError:
            return ""
    number = frame.f_lineno or 0
    return "".join(text.split("\n")[number - 1 : number]).strip()


def _frames(task: tasks.Task) -> list[FrameType]:
    threads = sys._current_frames()
    if task.on_loop is None:
        # The outermost two are of the command that started the worker, or are our own.
        return stacks.of_thread(threads.get(task.thread or 0))[2:]
    from repld.core import loop_watch

    thread = worker.runner.thread if worker.runner else None
    stepping = loop_watch.callback_frames(threads.get(thread or 0))
    if loop_watch.owner_of_callback(stepping) is task:
        return stepping
    return stacks.of_coroutine(task.on_loop.get_coro())


def _place(frame: FrameType) -> str:
    code = frame.f_code
    function = "" if code.co_name == "<module>" else f" in {code.co_name}"
    file = code.co_filename.removeprefix(imports.project_folder)
    return f"{file} line {frame.f_lineno}{function}"
