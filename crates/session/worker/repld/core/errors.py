"""Tracebacks without our frames, and the next step where one is known."""

from __future__ import annotations

import os
import sys
import traceback
from types import FrameType
from typing import Any

from repld.core import imports, streams, tasks, wire

_DISTRIBUTIONS = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def _users_frames(stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in stack
        if not (tasks.is_ours(frame.filename) or "<frozen importlib" in frame.filename)
    ]


def describe(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    pending: list[Any] = [summary]
    while pending:
        link = pending.pop()
        link.stack[:] = _users_frames(link.stack)
        pending += filter(
            None, [link.__cause__, link.__context__, *(getattr(link, "exceptions", None) or ())]
        )
    return "".join(summary.format()) + _advice(error)


def describe_stack(frame: FrameType) -> str:
    frames = _users_frames(traceback.extract_stack(frame))
    loop_frames = [
        index for index, entry in enumerate(frames) if entry.filename.endswith("asyncio/events.py")
    ]
    return "".join(traceback.format_list(frames[loop_frames[0] + 1 if loop_frames else 0 :][-8:]))


def report(task: tasks.Task, error: BaseException, stopped: bool) -> None:
    if stopped:
        frames = _users_frames(traceback.extract_tb(error.__traceback__))
        frames = [frame for frame in frames if "/asyncio/" not in frame.filename]
        cell_frames = [frame for frame in frames if frame.filename.startswith("<cell")] or frames
        if cell_frames:
            streams.emit_block(
                task, "Interrupted at\n" + "".join(traceback.format_list(cell_frames[-1:]))
            )
        threads = sum(owner is task for owner in list(tasks.of_thread.values()))
        if threads:
            streams.emit_block(
                task, f"[{threads} thread(s) that it started still run; only a restart ends them]"
            )
        return
    if type(error).__name__ == "BdbQuit":
        streams.emit_block(task, "BdbQuit: the debugger ended the cell")
        return
    vars(sys).update(
        last_type=type(error), last_value=error, last_exc=error, last_traceback=error.__traceback__
    )
    streams.emit_block(task, describe(error))


def report_background(owner: tasks.Task, what: str, error: BaseException | None) -> None:
    wire.send(
        "background_error", task=owner.number, text=f"{what}\n{describe(error)}" if error else what
    )


def _advice(error: BaseException) -> str:
    missing = str(error).partition("'")[2].partition("'")[0] if isinstance(error, NameError) else ""
    if missing.isidentifier() and imports.is_gist(missing):
        return f"[{missing} is a gist; run: import {missing}]"
    if isinstance(error, SystemExit):
        return "[the session goes on, with its variables]"
    if isinstance(error, SyntaxError) and (error.text or "").lstrip()[:1] in ("%", "!"):
        return "[this is plain Python, with no % or ! commands; use subprocess.run]"
    if isinstance(error, EOFError) and not tasks.current().has_stdin:
        return "[only a cell can read input]"
    # Libraries often wrap the failure to import an optional dependency.
    for link in (error, error.__cause__, error.__context__):
        if isinstance(error, ImportError) and isinstance(link, ModuleNotFoundError) and link.name:
            return _install_advice(link.name)
    return ""


def _install_advice(module: str) -> str:
    import importlib.util
    import shlex

    importlib.invalidate_caches()
    if "." in module:
        return f"[this session runs {sys.executable}]"
    python, package = shlex.quote(sys.executable), shlex.quote(_DISTRIBUTIONS.get(module, module))
    if os.path.exists(os.path.join(os.path.dirname(sys.prefix), "uv.lock")):
        command = f"uv add {package}"
    elif importlib.util.find_spec("pip"):
        command = f"{python} -m pip install {package}"
    else:
        command = f"uv pip install --python {python} {package}"
    return f"[this session runs {sys.executable}; install into it with: {command}]"
