"""The methods of a tab that read its page and act on it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Union

# A selector, or a point of the window.
Place = Union[str, tuple[float, float]]
Paths = Union[str, Path, Sequence[Union[str, Path]]]


def _selector(place: Place) -> str:
    return place if isinstance(place, str) else f"at={place[0]},{place[1]}"


def _existing(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, (str, Path)) else paths
    files = [os.path.abspath(path) for path in listed]
    for file in files:
        if not os.path.exists(file):
            raise FileNotFoundError(f"There is no file {file}")
    return files


class Text(str):
    """Shown as it reads, not as a quoted string."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle must load where there is no session."""
        return str, (str(self),)


class PageActions:
    async def _do(self, operation: str, /, **arguments: object) -> Any:
        raise NotImplementedError

    async def js(self, code: str, *, await_promise: bool = True) -> Any:
        return json.loads(await self._do("js", code=code, await_promise=await_promise))

    async def click(
        self, selector: Place, *, button: str = "left", count: int = 1, files: Paths = ()
    ) -> Text:
        """`files` answers the file chooser that the click opens."""
        options = dict(button=button, count=count, files=_existing(files))
        return Text(await self._do("click", selector=_selector(selector), **options))

    async def hover(self, selector: Place) -> Text:
        return Text(await self._do("hover", selector=_selector(selector)))

    async def drag(self, source: Place, to: Place) -> Text:
        return Text(await self._do("click", selector=_selector(source), drag_to=_selector(to)))

    async def scroll(self, selector: Place | None = None, dy: float = 0, dx: float = 0) -> Text:
        """Turns the wheel over an element, or over the middle of the window.

        With no distance, it brings the element into view.
        """
        place = None if selector is None else _selector(selector)
        return Text(await self._do("scroll", selector=place, dx=dx, dy=dy))

    async def type_text(self, selector: str, text: str, press_enter: bool = False) -> Text:
        """Also picks in a `<select>`, and sets sliders, dates and code editors."""
        return Text(await self._do("type", selector=selector, text=text, press_enter=press_enter))

    async def key(self, key: str) -> Text:
        return Text(await self._do("key", key=key))

    async def select(self, selector: str, options: str | list[str]) -> Text:
        """Picks options by value or by text."""
        options = [options] if isinstance(options, str) else options
        return Text(await self._do("select", selector=selector, options=options))

    async def set_files(self, selector: str, paths: Paths) -> Text:
        return Text(await self._do("set_files", selector=selector, paths=_existing(paths)))

    async def dialog(self, accept: bool, text: str | None = None) -> Text:
        return Text(await self._do("dialog", accept=accept, text=text))

    async def navigate(self, url: str, wait_for: str | None = None) -> Text:
        return Text(await self._do("navigate", url=url, wait_for=wait_for))

    async def reload(self) -> Text:
        return Text(await self._do("reload"))

    async def wait_for(self, selector: str, timeout: float = 5) -> Text:
        return Text(await self._do("wait_for", selector=selector, timeout=timeout))

    async def tree(self, selector: str | None = None, grep: str | None = None) -> Text:
        return Text(await self._do("tree", selector=selector, grep=grep))
