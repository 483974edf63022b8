"""Says where a running task's code is, by looking at its stack from another thread.

It imports no file, as each system call costs a wait for a busy main thread.
"""

from __future__ import annotations

import sys

from repld.core import imports, sources, stacks, tasks, worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_LINE_CHARS = 100
_MOST_NESTED_TASKS = 20


def of_task(number: int) -> str | None:
    task = tasks.running.get(number)
    frames = _with_awaited_tasks(_frames(task), task.on_loop) if task else []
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
        frames = stacks.of_thread(threads.get(task.thread or 0))
        # The outermost two are of the command that started the worker, or are our own. A scratch
        # cell can also have its parent's cell below it.
        serving = [place for place, frame in enumerate(frames) if worker.is_serving(frame)]
        return frames[max([2, *serving]) :]
    from repld.core import loop_watch

    thread = worker.runner.thread if worker.runner else None
    stepping = loop_watch.callback_frames(threads.get(thread or 0))
    if loop_watch.owner_of_callback(stepping) is task:
        return stepping
    return stacks.of_coroutine(task.on_loop.get_coro())


def _with_awaited_tasks(frames: list[FrameType], running: Any) -> list[FrameType]:
    """Goes on into the asyncio task that these frames wait for, or the first of several."""
    seen = {running}
    latest = frames
    for _ in range(_MOST_NESTED_TASKS):
        candidates = [getattr(running, "_fut_waiter", None), *_held_by_asyncio(latest)]
        running = next((task for task in _unfinished_tasks(candidates) if task not in seen), None)
        if running is None:
            break
        seen.add(running)
        latest = stacks.of_coroutine(running.get_coro())
        frames = frames + latest
    return frames


def _held_by_asyncio(frames: list[FrameType]) -> list[Any]:
    """The variables of asyncio's frames past the user's last, as in `run`, `wait` or a group."""
    held: list[Any] = []
    for frame in reversed(frames):
        file = frame.f_code.co_filename
        if stacks.is_users(file):
            break
        if stacks.library_of(file) == "asyncio":
            variables = dict(frame.f_locals)
            fields = getattr(variables.get("self"), "__dict__", {})
            held[:0] = [*variables.values(), fields.get("_tasks"), fields.get("_todo")]
    return held


def _unfinished_tasks(values: list[Any]) -> Iterator[Any]:
    asyncio = sys.modules.get("asyncio")
    future_class = getattr(asyncio, "Future", ())
    for value in values:
        for item in list(value) if type(value) in (list, set) else [value]:
            if issubclass(type(item), future_class) and not item.done():
                # What `gather` returns has children.
                is_task = hasattr(item, "get_coro")
                yield from [item] if is_task else _unfinished_tasks(getattr(item, "_children", []))


def _place(frame: FrameType) -> str:
    code = frame.f_code
    function = "" if code.co_name == "<module>" else f" in {code.co_name}"
    file = code.co_filename.removeprefix(imports.project_folder)
    return f"{file} line {frame.f_lineno}{function}"
