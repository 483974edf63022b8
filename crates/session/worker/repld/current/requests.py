"""Has a hosted server take up edits as a request arrives, so that it gets the new handler."""

from __future__ import annotations

import sys

from repld.core import imports, tasks
from repld.current import watching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each server's module, the class and the method that a request passes first. Flask's and
# Django's own servers are built on `http.server`.
_ENTRANCES = {
    "aiohttp.web_protocol": ("RequestHandler", "data_received"),
    "http.server": ("BaseHTTPRequestHandler", "parse_request"),
    "tornado.web": ("Application", "find_handler"),
    "uvicorn.protocols.http.h11_impl": ("H11Protocol", "data_received"),
    "uvicorn.protocols.http.httptools_impl": ("HttpToolsProtocol", "data_received"),
    "waitress.channel": ("HTTPChannel", "received"),
}
_WHERE_SERVERS_WAIT = ("selectors", "socket", "waitress.wasyncore")


def _guard_entrance(module: Any) -> None:
    import functools

    class_name, method_name = _ENTRANCES[module.__name__]
    owner = getattr(module, class_name, None)
    enter = getattr(owner, method_name, None)
    if enter is None:
        return

    @functools.wraps(enter)
    def catch_up_and_enter(*arguments: object, **options: object) -> object:
        _catch_up()
        return enter(*arguments, **options)

    setattr(owner, method_name, catch_up_and_enter)


def _guard_accepting(module: Any) -> None:
    """For any other server, whose requests cannot be told apart but whose connections can."""
    import functools

    kind = getattr(module, "socket", None)
    if not isinstance(kind, type):
        return
    initialize = kind.__init__  # type: ignore[misc]

    # Wrapping `accept` would put our frame where others look for a server that waits.
    @functools.wraps(initialize)
    def catch_up_and_initialize(*arguments: object, **options: object) -> None:
        if "fileno" in options and sys._getframe(1).f_code.co_name == "accept":
            _catch_up()
        initialize(*arguments, **options)

    kind.__init__ = catch_up_and_initialize  # type: ignore[misc]


def _catch_up() -> None:
    if imports.reloads and _may_reload():
        # With the lock, it also waits for a reload that another thread has begun.
        with watching.lock:
            if watching.has_changes():
                from repld.current import between_cells

                between_cells.reload_once_saved(_may_reload)


def _may_reload() -> bool:
    """A cell that is computing keeps the code that it began with. One that only serves does not."""
    if tasks.plain_cell is None or tasks.get_ident() == tasks.MAIN_THREAD:
        return True
    frame: Any = sys._current_frames()[tasks.MAIN_THREAD]
    if frame.f_globals.get("__name__") in _WHERE_SERVERS_WAIT:
        return True
    while frame and frame.f_code.co_name != "serve_forever":
        frame = frame.f_back
    return frame is not None


def install() -> None:
    imports.when_imported("socket", _guard_accepting)
    for name in _ENTRANCES:
        imports.when_imported(name, _guard_entrance)
