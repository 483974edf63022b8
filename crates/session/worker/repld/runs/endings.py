"""Notices the end of a run's prologue: a script's first output, or the end of pytest's collecting.

A collection error ends it too, or a warm run might not have that error.
"""

from __future__ import annotations

import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Endings:
    def __init__(self, end: Callable[[], None], abandon: Callable[[], None]) -> None:
        self._end = end
        self._writers: list[tuple[Any, object]] = []
        self._plugin = _Plugin(self._forget_streams, end, abandon)
        self._plugin_manager: Any = None

    def watch(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            self._watch_stream(stream)

    def _watch_stream(self, stream: Any) -> None:
        write = stream.write

        def end_and_write(text: str) -> Any:
            if self._writers:
                self._end()
            return write(text)

        stream.write = end_and_write
        self._writers.append((stream, end_and_write))

    def _forget_streams(self) -> None:
        for stream, writer in self._writers:
            if vars(stream).get("write") is writer:
                del stream.write
        self._writers = []

    def notice_import(self, name: str) -> None:
        """Joins pytest as it imports its own plugins. Failing that, its first output is the end."""
        if self._plugin_manager or not name.startswith("_pytest."):
            return
        frame = importing.frame_of("import_plugin")
        # The project may go on in any way after it has called pytest.
        if frame and not importing.frame_of("<module>", importing.is_projects):
            self._plugin_manager = frame.f_locals["self"]
            self._plugin_manager.register(self._plugin, "repld")

    def stage(self) -> str:
        if self._plugin_manager is None:
            return "script"
        return "configuring" if self._writers else "collecting"

    def forget(self) -> None:
        self._forget_streams()
        if self._plugin_manager and self._plugin_manager.is_registered(self._plugin):
            self._plugin_manager.unregister(self._plugin)


def _first(hook: Any) -> Any:
    """As `pytest.hookimpl(tryfirst=True)`, which cannot be imported here."""
    hook.pytest_impl = {"tryfirst": True}
    return hook


class _Plugin:
    def __init__(
        self, begin: Callable[[], None], end: Callable[[], None], abandon: Callable[[], None]
    ) -> None:
        self._begin = begin
        self._end = end
        self._abandon = abandon

    @_first
    def pytest_sessionstart(self) -> None:
        self._begin()

    @_first
    def pytest_keyboard_interrupt(self) -> None:
        self._abandon()

    @_first
    def pytest_exception_interact(self) -> None:
        self._end()

    @_first
    def pytest_collection_finish(self) -> None:
        self._end()

    @_first
    def pytest_runtestloop(self) -> None:
        """With xdist, this process collects nothing."""
        self._end()
