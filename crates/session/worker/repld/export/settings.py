"""Settings of the process and of libraries, which code can change with no variable of its own."""

from __future__ import annotations

import enum
import os
import sys
from typing import Any

from repld.core import imports
from repld.export import literals, reach

_SETTING_ENVIRONMENT = {"load_dotenv", "putenv", "unsetenv"}
_SETTING_STYLE = {"rc", "rcdefaults", "set_context", "set_palette", "set_style", "set_theme"}
# The session has its own of these.
_NOT_OF_STYLE = ("backend", "backend_fallback", "figure.max_open_warning", "interactive")
_OTHER_SETTERS = {
    *("reset_option", "set_default_device", "set_default_dtype", "set_option"),
    *("set_printoptions", "seterr", "setlocale", "setrecursionlimit"),
}


def changed_by(reached: reach.Reach) -> dict[str, object]:
    """Each that the code may have changed, with a statement that sets it as it is now."""
    mentioned = reached.mentioned
    statements: dict[str, str | None] = {}
    if id(os.environ) in reached.changed or mentioned & _SETTING_ENVIRONMENT:
        statements["os.environ"] = _call("_set_environment({})", changes_to_environment())
    if "chdir" in mentioned:
        statements["the working folder"] = _call('_module("os").chdir({})', os.getcwd())
    if id(sys.path) in reached.changed:
        statements["sys.path"] = _call("_extend_path{}", _additions_to_path())
    if library := sys.modules.get("matplotlib"):
        is_styled = mentioned & _SETTING_STYLE or {"style", "use"} <= mentioned
        if is_styled or id(library.rcParams) in reached.changed:
            statements["matplotlib.rcParams"] = _call("_set_style({})", _changes_to_style(library))
    statements.update({f"what {name}() sets": None for name in mentioned & _OTHER_SETTERS})
    return {name: {"set_by": code} if code else "lost" for name, code in statements.items()}


def _call(template: str, value: object) -> str | None:
    code = literals.of("", value)
    return code and template.format(code)


def changes_to_environment() -> dict[str, str | None]:
    """Since the session began."""
    first, now = imports.first_environment, os.environ.copy()
    names = sorted({*first, *now})
    return {name: now.get(name) for name in names if now.get(name) != first.get(name)}


def _additions_to_path() -> tuple[list[str], list[str]]:
    """Those before the standard library, and those after it."""
    entries = list(map(str, sys.path))
    middle = entries.index(os.path.dirname(os.__file__))
    before, after = (
        [entry for entry in part if entry not in imports.first_path]
        for part in (entries[:middle], entries[middle:])
    )
    return before, after


def _changes_to_style(library: Any) -> dict[str, object]:
    def as_plain(value: object) -> object:
        if isinstance(value, enum.Enum):
            return value.name
        return repr(value) if type(value).__name__ == "Cycler" else value

    # Its own way of reading would choose a backend.
    return {
        name: as_plain(value)
        for name, value in dict.items(library.rcParams)
        if name not in _NOT_OF_STYLE and value != library.rcParamsOrig.get(name)
    }
