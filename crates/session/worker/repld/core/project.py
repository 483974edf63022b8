"""Gives the project's modules what their code mentions, and names a copy that hides one."""

from __future__ import annotations

import os
import sys

from repld.core import cells, imports, sources, tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable


# The code of each file as it was last loaded, with that of all its functions.
code_by_path: dict[str, list[CodeType]] = {}


def code_of(loader: Any, name: str, get_code: Callable[..., Any], is_the_projects: bool) -> Any:
    if os.getpid() != cells.worker_pid:
        return get_code(loader, name)
    if not is_the_projects:
        _name_other_copy(name, loader.path)
        return get_code(loader, name)
    code = get_code(loader, name)
    prepare_for(loader.path, code)
    return code


def prepare_for(path: str, code: CodeType) -> None:
    every_code = code_by_path[path] = sources.with_inner_code([code])
    offer_main_names(every_code)
    if gist_imports := sys.modules.get("repld.api.gist_imports"):
        gist_imports.note_module(every_code)


def offer_main_names(every_code: list[CodeType]) -> None:
    """Lets a module say `from __main__ import notify`."""
    for code in every_code:
        if "__main__" in code.co_names:
            names = {name for each in every_code for name in each.co_names}
            cells.provide_for([], names)
            return


def _name_other_copy(name: str, path: str) -> None:
    ours = f"{imports.source_folder}{name}"
    if "-packages/" not in path or os.path.realpath(path).startswith(os.path.realpath(ours)):
        return
    text = (
        f"{name} was imported from {path}, not from the project's src/, so your edits will not "
        "show; to use those, run `pip install -e .` and restart"
    )
    wire.send("remark", task=tasks.current().number, text=text)
