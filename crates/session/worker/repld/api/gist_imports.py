"""Puts our `import` in place only while code may run that imports a gist which is already loaded.

Python asks no hook about a module that it has loaded, so giving an edited gist's new code takes a
replacement of `__import__`. That slows every import statement, so other code keeps Python's own.
"""

from __future__ import annotations

import builtins
import dis
import importlib
from collections.abc import Iterable
from types import CodeType

from repld.api import gists
from repld.core import cells, project, sources, tasks
from repld.core.patches import Patches

_CO_NEWLOCALS = 0x2
# Code that mentions one of these may import anything.
_INDIRECT = {"import_module", "__import__", "reload", "exec", "run_path"}
_ANYTHING = "*"
_patches = Patches()
# What the functions of cells, gists and the project import, as those may be called at any time.
_imported_by_functions: set[str] = set()


def _imported_by(every_code: Iterable[CodeType]) -> set[str]:
    found = set()
    for code in every_code:
        if not _INDIRECT.isdisjoint(code.co_names):
            found.add(_ANYTHING)
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            imports = [step for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
            found.update(step.argval.partition(".")[0] for step in imports)
    return found


def _note_functions(every_code: Iterable[CodeType]) -> None:
    functions = (code for code in every_code if code.co_flags & _CO_NEWLOCALS)
    _imported_by_functions.update(_imported_by(functions))


def note_module(every_code: list[CodeType]) -> None:
    """It is about to be run."""
    _note_functions(every_code)
    if _has_gist(_imported_by(every_code)):
        _replace_import()


def _has_gist(names: set[str]) -> bool:
    return _ANYTHING in names or not names.isdisjoint(gists.made_from)


def _replace_import() -> None:
    _patches.set(builtins, "__import__", gists.import_fresh)
    _patches.set_with_aliases(importlib, "import_module", gists.import_module_fresh)
    _patches.set_with_aliases(importlib, "reload", gists.reload_fresh)


def review(ending: tasks.Task | None = None, may_restore: bool = True) -> None:
    running = [task for task in list(tasks.running.values()) if task is not ending]
    names = _imported_by(code for task in running for code in task.code)
    if _has_gist(names | _imported_by_functions):
        _replace_import()
    elif may_restore:
        _patches.undo()


def _note_earlier_functions() -> None:
    of_cells = [reference() for reference, _ in list(sources.used_by_code.values())]
    _note_functions(code for code in of_cells if code)
    for every_code in list(project.code_by_path.values()):
        _note_functions(every_code)


def _before_cell(task: tasks.Task) -> None:
    _note_functions(task.code)
    review()


_note_earlier_functions()
cells.before_cell.append(_before_cell)
cells.after_task.append(review)
