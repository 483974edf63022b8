"""Loads the project's own modules, and tells the daemon of them so that it can notice an edit."""

from __future__ import annotations

import os
import sys

from repld.core import cells, imports, sources, tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable


class Loaded:
    """A module as it was when it was last loaded."""

    def __init__(self, name: str, stamp: tuple[int, int], text_hash: int) -> None:
        self.name = name
        self.stamp = stamp
        self.text_hash = text_hash
        self.every_code: list[CodeType] = []


by_path: dict[str, Loaded] = {}


def stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_mtime_ns, status.st_size


def code_of(loader: Any, name: str, get_code: Callable[..., Any], is_the_projects: bool) -> Any:
    path = loader.path
    if os.getpid() != cells.worker_pid:
        return get_code(loader, name)
    if not is_the_projects:
        _name_other_copy(name, path)
        return get_code(loader, name)
    try:
        modified, size = stamp(path)
        text = loader.get_data(path)
    except OSError:
        return get_code(loader, name)
    wire.send("imported", name=name, path=path, modified=modified, size=size)
    loaded = Loaded(name, (modified, size), hash(text))
    earlier = by_path.get(path)
    if earlier and _is_mistaken_for(loaded, earlier) and not _remove_bytecode(path):
        # So that the next load does not trust that bytecode either.
        loaded.text_hash = earlier.text_hash
        code = loader.source_to_code(text, path)
    else:
        code = get_code(loader, name)
    every_code = loaded.every_code = sources.with_inner_code([code])
    by_path[path] = loaded
    offer_main_names(every_code)
    if gist_imports := sys.modules.get("repld.api.gist_imports"):
        gist_imports.note_module(every_code)
    return code


def _is_mistaken_for(new: Loaded, old: Loaded) -> bool:
    """Cached bytecode cannot tell apart two edits of one size within a second."""
    keys = {(modified // 10**9, size) for modified, size in (new.stamp, old.stamp)}
    return len(keys) == 1 and new.text_hash != old.text_hash


def _remove_bytecode(path: str) -> bool:
    """Returns whether there is none now."""
    try:
        os.remove(sys.modules["_frozen_importlib_external"].cache_from_source(path))
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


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
