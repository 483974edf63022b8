"""What gists import from `repld` beside the built-in names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TypeVar

from repld.core import imports, tasks

_T = TypeVar("_T")
_SETTING = re.compile(r"""(?:export\s+)?([^#=\s]+)\s*=\s*(?:(["'])(.*)\2|(.*))""")


class Image:
    """A picture for a tool to return, alone or in a list with other things."""

    def __init__(self, data: bytes, mime_type: str = "image/png") -> None:
        self.data = data
        self.mime_type = mime_type

    def __repr__(self) -> str:
        return f"<Image of {len(self.data)} bytes, {self.mime_type}>"

    def _repr_mimebundle_(self, **options: object) -> dict[str, bytes]:
        # Pillow converts what is given as a JPEG, whatever it is.
        is_known = self.mime_type in ("image/png", "image/svg+xml")
        return {self.mime_type if is_known else "image/jpeg": self.data}


def tool(
    *,
    title: str | None = None,
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    open_world: bool | None = None,
) -> Callable[[_T], _T]:
    """Gives a `_tool_` function a title and hints for the client.

    They are read from the gist's text, so they must be literals.
    """
    return lambda function: function


def load_dotenv() -> None:
    """Sets the variables of the project's `.env` that are not set yet."""
    try:
        with open(imports.project_folder + ".env", encoding="utf-8-sig") as file:
            lines = file.read().splitlines()
    except (FileNotFoundError, IsADirectoryError):
        return
    for line in lines:
        if setting := _SETTING.fullmatch(line.strip()):
            os.environ.setdefault(setting[1], setting[3] if setting[2] else setting[4])


def no_display(value: _T) -> _T:
    """Returns the value, which the cell then does not show as its result."""
    tasks.current().unshown = value
    return value
