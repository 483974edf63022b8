"""The methods of a tab that read its page and act on it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any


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

    async def js(self, code: str) -> Any:
        return await self._do("js", code=code)

    async def click(self, selector: str) -> Text:
        return Text(await self._do("click", selector=selector))

    async def hover(self, selector: str) -> Text:
        return Text(await self._do("hover", selector=selector))

    async def type_text(self, selector: str, text: str, press_enter: bool = False) -> Text:
        return Text(await self._do("type", selector=selector, text=text, press_enter=press_enter))

    async def key(self, key: str) -> Text:
        return Text(await self._do("key", key=key))

    async def select(self, selector: str, options: str | list[str]) -> Text:
        """Picks options by value or by text."""
        options = [options] if isinstance(options, str) else options
        return Text(await self._do("select", selector=selector, options=options))

    async def set_files(self, selector: str, paths: str | Path | list[str | Path]) -> Text:
        files = [
            str(Path(path).resolve()) for path in (paths if isinstance(paths, list) else [paths])
        ]
        for file in files:
            if not os.path.exists(file):
                raise FileNotFoundError(f"There is no file {file}")
        return Text(await self._do("set_files", selector=selector, paths=files))

    async def dialog(self, accept: bool, text: str | None = None) -> Text:
        return Text(await self._do("dialog", accept=accept, text=text))

    async def navigate(self, url: str) -> Text:
        return Text(await self._do("navigate", url=url))

    async def reload(self) -> Text:
        return Text(await self._do("reload"))

    async def wait_for(self, selector: str, timeout: float = 5) -> Text:
        return Text(await self._do("wait_for", selector=selector, timeout=timeout))

    async def tree(self) -> Text:
        return Text(await self._do("tree"))
