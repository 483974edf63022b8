"""The next step after an error, where we know one."""

from __future__ import annotations

import importlib.util
import os
import shlex
import sys
import traceback

from repld.core import imports, stacks, tasks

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


def for_error(error: BaseException) -> str:
    advice = _advice(error)
    return f"[{advice}]" if advice else ""


def _advice(error: BaseException) -> str | None:
    message = error.args[0] if error.args and type(error.args[0]) is str else ""
    if isinstance(error, NameError):
        return _for_missing_name(message.partition("'")[2].partition("'")[0])
    if isinstance(error, SystemExit):
        return "the session goes on, with its variables"
    if isinstance(error, EOFError) and not tasks.current().has_stdin:
        return "only a cell can read input"
    if "no locator available for file '<cell" in message:
        return (
            "numba caches only functions that are in a file. Drop cache=True, as the session keeps "
            "what it compiles, or move the function into a module"
        )
    if message == "no running event loop" and _was_called_by_a_module(error):
        return "to run it on the session's loop, put an `await` in the cell: await asyncio.sleep(0)"
    # Libraries often wrap the failure to import an optional dependency.
    for link in (error, error.__cause__, error.__context__):
        if isinstance(error, ImportError) and isinstance(link, ModuleNotFoundError) and link.name:
            return _for_missing_module(link.name)
    return None


def _was_called_by_a_module(error: BaseException) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_on_main_thread = tasks.current() is tasks.latest
    return is_on_main_thread and any(not stacks.is_hidden(file) and "/" in file for file in files)


def _for_missing_name(name: str) -> str | None:
    if name in getattr(sys.modules.get("repld.core.results"), "dropped", ()):
        return f"the result {name} was dropped to free memory; give a name to one that you need"
    if name.isidentifier() and imports.is_gist(name):
        return f"{name} is a gist; run: import {name}"
    return None


def install_command(*packages: str) -> str:
    python = shlex.quote(sys.executable)
    if os.path.exists(os.path.join(os.path.dirname(sys.prefix), "uv.lock")):
        return f"uv add {shlex.join(packages)}"
    if importlib.util.find_spec("pip"):
        return f"{python} -m pip install {shlex.join(packages)}"
    return f"uv pip install --python {python} {shlex.join(packages)}"


def _for_missing_module(module: str) -> str:
    importlib.invalidate_caches()
    if "." in module:
        return f"this session runs {sys.executable}"
    if imports.has_module("./", module):
        return f"{module} is in the current folder, which is not on the path: sys.path.append('.')"
    command = install_command(_DISTRIBUTIONS.get(module, module))
    return f"this session runs {sys.executable}; install into it with: {command}"
