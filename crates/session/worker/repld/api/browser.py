"""`browser` and its tabs.

The work is done in the daemon, so tabs and traffic outlive this session.
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

from repld.api import readiness, rows
from repld.api.browser_calls import BrowserTimeout, NoChrome
from repld.api.browser_calls import ask as _ask
from repld.api.browser_calls import ask_async as _await
from repld.api.headers import Headers
from repld.api.page_actions import Text
from repld.api.rows import Record, Row
from repld.api.tab_synonyms import TabSynonyms

_SIZE_IN_PNG = 16
_PARSED = "document.readyState !== 'loading'"


class _Response(dict[str, Any]):
    """repld-tool's gists look up `base64Encoded`. Our bodies never are."""

    def __missing__(self, key: str) -> bool:
        if key != "base64Encoded":
            raise KeyError(key)
        return False

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle must load where there is no session."""
        return dict, (list(self.items()),)


def _open_privately(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    # A file that was there keeps its mode otherwise.
    if os.path.isfile(path):
        os.fchmod(descriptor, 0o600)
    return descriptor


class Tab(TabSynonyms):
    """An attached tab. Actions return what changed, and raise if they could not be done."""

    def __init__(self, target_id: str) -> None:
        self.target_id = target_id
        self._ready: str | None = None

    @property
    def url(self) -> str:
        return str(_ask("info", target=self.target_id)["url"])

    @property
    def title(self) -> str:
        return str(_ask("info", target=self.target_id)["title"])

    @property
    def type(self) -> str:
        """`page` or `iframe`."""
        return str(_ask("info", target=self.target_id)["type"])

    def __repr__(self) -> str:
        return f"<Tab {self.target_id} {self.url}>"

    async def _do(self, operation: str, /, **arguments: object) -> Any:
        return await _await(operation, target=self.target_id, **arguments)

    async def fetch(
        self,
        url: str,
        method: str = "GET",
        body: object = None,
        headers: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """Returns `status`, `ok` and `body`, which is parsed if it is JSON and is bytes if it is
        not text.
        """
        response = await self._response(url, method, body, headers)
        return _Response((key, response[key]) for key in ("status", "ok", "body"))

    async def _response(
        self, url: str, method: str, body: object, headers: dict[str, str] | None
    ) -> dict[str, Any]:
        encoded = None
        if isinstance(body, (bytes, bytearray, memoryview)):
            encoded = base64.b64encode(body).decode()
            body = None
        elif not (body is None or isinstance(body, str)):
            headers = Headers(headers or {})
            headers["Content-Type"] = headers.get("Content-Type", "application/json")
            body = json.dumps(body)
        response: dict[str, Any] = await self._do(
            "fetch", url=url, method=method, body=body, headers=headers, body_base64=encoded
        )
        response["body"] = rows.content_of(response)
        if response.get("is_json"):
            with suppress(ValueError):
                response["body"] = json.loads(response["body"])
        return response

    async def _when_ready(self, sign: str | None) -> Tab:
        """The sign is waited for after each later navigation too."""
        self._ready = sign
        if sign:
            await readiness.wait(self, sign)
        return self

    async def navigate(self, url: str, wait_for: str | None = None) -> Text:
        changes = await super().navigate(url, wait_for)
        await self._when_ready(self._ready)
        return changes

    async def reload(self) -> Text:
        changes = await super().reload()
        await self._when_ready(self._ready)
        return changes

    async def screenshot(
        self, full_page: bool = False, *, path: str | Path | None = None, force: bool = False
    ) -> Any:
        """Shows the picture in the reply, and returns its path.

        Given a `path`, it saves a copy there, and returns `path`, `width`, `height` and `bytes`.
        `force` changes nothing, as no size is refused.
        """
        shown = Path(await self._do("screenshot", full_page=full_page))
        if path is None:
            return shown
        png = Path(shutil.copyfile(shown, path)).read_bytes()
        width, height = struct.unpack_from(">II", png, _SIZE_IN_PNG)
        return {"path": str(path), "width": width, "height": height, "bytes": len(png)}

    async def close(self) -> None:
        await self._do("close")

    def network(
        self,
        url: str | None = None,
        method: str | None = None,
        status: int | None = None,
        type: str | None = None,
        since: float | None = None,
        include_assets: bool = False,
        header: str | None = None,
        limit: int | None = None,
    ) -> list[Row]:
        """Newest first. `url` is a substring with `*` wildcards, and `since` is a `time.time()`.

        `header` names one that the request must have.
        """
        filters = dict(
            url=url,
            method=method,
            status=status,
            type=type,
            since=since,
            header=header,
            limit=limit,
        )
        return list(
            map(
                Row,
                _ask("network", target=self.target_id, include_assets=include_assets, **filters),
            )
        )

    def console(
        self, level: str | None = None, source: str | None = None, since: float | None = None
    ) -> list[Record]:
        messages = _ask("console", target=self.target_id, level=level, source=source)
        return [Record(each) for each in messages if since is None or each["time"] >= since]

    def request(self, request_id: str) -> Row:
        return Row(_ask("request", target=self.target_id, request_id=request_id))

    def body(self, request_id: str) -> str | bytes:
        return rows.body_of(self.target_id, request_id)

    def har(self, path: str | Path, reveal: bool = False) -> Path:
        """Writes the tab's traffic as HAR 1.2, with credentials masked unless `reveal` is true.

        Only you can read the file.
        """
        text = _ask("har", target=self.target_id, reveal=bool(reveal))
        with open(path, "w", encoding="utf-8", opener=_open_privately) as file:
            file.write(text)
        return Path(path)

    def clear(self) -> None:
        _ask("clear", target=self.target_id)


class Browser:
    """The person's Chrome."""

    async def get(
        self,
        glob: str,
        timeout: float | None = None,
        *,
        fresh: bool = False,
        ready: str | None = None,
    ) -> Tab:
        """Attaches a tab whose URL matches, or else a frame from another site that does.

        It waits up to `timeout` seconds for one. `fresh` passes over those that match already.
        `ready` is a selector or a JavaScript expression to wait for.
        """
        return await (await self._find(glob, timeout, fresh))._when_ready(ready)

    async def _find(self, glob: str, timeout: float | None, fresh: bool) -> Tab:
        found = await _await("get", glob=glob, timeout=timeout, fresh=fresh)
        tab = Tab(found["target_id"])
        # Chrome tells of these as they begin to load.
        if fresh or found["type"] == "iframe":
            await readiness.wait(tab, _PARSED)
        return tab

    async def open(self, url: str, wait_for: str | None = None, *, ready: str | None = None) -> Tab:
        tab = Tab((await _await("open", url=url, wait_for=wait_for))["target_id"])
        return await tab._when_ready(ready)

    async def acquire(
        self,
        pattern: str,
        *,
        open: str | None = None,
        ready: str | None = None,
        timeout: float | None = None,
    ) -> Tab:
        """Gets a tab that matches. If there is none it opens `open`, or else `pattern` itself."""
        try:
            tab = await self._find(pattern, timeout, fresh=False)
        except (BrowserTimeout, NoChrome):
            return await self.open(open or pattern, ready=ready)
        return await tab._when_ready(ready)

    async def fetch(
        self,
        url: str,
        method: str = "GET",
        body: object = None,
        headers: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """From an attached tab: one of that site if there is one, else the first."""
        tabs = await _await("tabs")
        if not tabs:
            raise RuntimeError("no tab is attached; use browser.get or browser.open first")
        site = url.split("/")[:3]
        chosen = next((tab for tab in tabs if tab["url"].split("/")[:3] == site), tabs[0])
        return await Tab(chosen["target_id"]).fetch(url, method, body, headers)

    async def watch(self, pattern: str) -> list[Tab]:
        """Attaches matching tabs, now and as they appear."""
        return [Tab(tab["target_id"]) for tab in await _await("attach", pattern=pattern)]

    async def detach(self, pattern: str | None = None) -> None:
        await _await("detach", pattern=pattern)

    async def pages(self) -> list[dict[str, str]]:
        return list(await _await("pages"))

    @property
    def tabs(self) -> list[Tab]:
        return [Tab(tab["target_id"]) for tab in _ask("tabs")]

    def sql(self, query: str) -> list[dict[str, Any]]:
        """A SELECT on the views `requests`, `messages` and `console`."""
        return list(_ask("sql", query=query))

    def clear(self, target: str | None = None) -> None:
        _ask("clear", target=target)


browser = Browser()
