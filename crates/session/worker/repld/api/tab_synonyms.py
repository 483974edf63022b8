"""The methods of a tab that repld-tool's gists call, in terms of ours and of Chrome's protocol."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Iterable
from typing import Any

from repld.api import gates
from repld.api.page_actions import PageActions, Paths, Place, Text


class TabSynonyms(PageActions):
    @property
    def capture_bodies(self) -> bool:
        return True

    @capture_bodies.setter
    def capture_bodies(self, is_wanted: bool) -> None:
        if not is_wanted:
            raise ValueError("an attached tab's bodies are always captured; detach it instead")

    async def enable_capture(self) -> None:
        """Attaches the tab, if it has been detached. Capture needs no more."""
        await self._do("idle", timeout=0, quiet=0)

    async def cdp(self, method: str, /, **params: object) -> Any:
        return await self._do("cdp", method=method, params=params)

    async def cookies(self) -> list[dict[str, Any]]:
        return list(await self._do("cookies"))

    async def pin(self, reason: str = "", guard_unload: bool = True) -> None:
        """Shows the person that the tab is in use, and has Chrome ask before they leave it."""
        await self._do("pin", reason=reason, guard_unload=guard_unload)

    async def unpin(self) -> None:
        await self._do("unpin")

    def ask(self, prompt: object, **options: Any) -> Any:
        return gates.ask(prompt, **options)

    def confirm(self, prompt: object, **options: Any) -> Any:
        return gates.confirm(prompt, **options)

    def choose(self, prompt: object, options: Iterable[object], **others: Any) -> Any:
        return gates.choose(prompt, options, **others)

    async def wait_for_idle(self, *, timeout: float = 5, quiet: float = 0.5) -> int:
        """Waits until no request has been open for `quiet` seconds. Returns the milliseconds."""
        return int(await self._do("idle", timeout=timeout, quiet=quiet))

    # Our actions set their own pace, and code always runs as a gesture, so these take
    # repld-tool's arguments for that and pass them over.

    async def js(self, code: str, *, await_promise: bool = True, user_gesture: bool = True) -> Any:
        return await super().js(code, await_promise=await_promise)

    async def type_text(
        self, selector: str, text: str, press_enter: bool = False, *, delay_ms: int = 0
    ) -> Text:
        return await super().type_text(selector, text, press_enter)

    async def drag(
        self, source: Place, to: Place, *, steps: int = 0, duration_ms: int = 0, dwell_ms: int = 0
    ) -> Text:
        return await super().drag(source, to)

    async def scroll(
        self,
        selector: Place | None = None,
        dy: float = 0,
        dx: float = 0,
        *,
        steps: int = 0,
        duration_ms: int = 0,
    ) -> Text:
        return await super().scroll(selector, dy, dx)

    async def click(
        self,
        selector: Place,
        *,
        button: str = "left",
        count: int = 1,
        files: Paths = (),
        click_count: int | None = None,
    ) -> Text:
        return await super().click(selector, button=button, count=click_count or count, files=files)

    async def select_option(self, selector: str, option: str) -> Text:
        return await self.select(selector, option)

    async def dismiss_dialog(self, accept: bool = True, prompt_text: str | None = None) -> Text:
        return await self.dialog(accept, prompt_text)

    async def keys(self, keys: Iterable[str], *, delay_ms: int = 0) -> None:
        for key in keys:
            await self.key(key)
            await asyncio.sleep(delay_ms / 1000)

    async def front(self) -> None:
        await self.cdp("Page.bringToFront")

    async def set_viewport(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        await self.cdp("Emulation.setDeviceMetricsOverride", **size)

    async def wheel(self, x: float, y: float, *, dy: float = 0, dx: float = 0) -> None:
        await self.front()
        turn = {"type": "mouseWheel", "x": x, "y": y, "deltaX": dx, "deltaY": dy}
        await self.cdp("Input.dispatchMouseEvent", **turn)

    async def grant_permissions(self, permissions: list[str], origin: str | None = None) -> None:
        origin = origin or await self.js("location.origin")
        await self.cdp("Browser.grantPermissions", permissions=permissions, origin=origin)

    async def http_client(self, *, base_url: str | None = None, **options: Any) -> Any:
        """An `httpx.AsyncClient` with the tab's cookies."""
        httpx = importlib.import_module("httpx")
        jar = httpx.Cookies()
        for cookie in await self.cookies():
            jar.set(cookie["name"], cookie["value"], cookie["domain"], cookie["path"])
        base_url = base_url or await self.js("location.origin")
        return httpx.AsyncClient(base_url=base_url, cookies=jar, **options)
