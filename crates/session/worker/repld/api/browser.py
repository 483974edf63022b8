"""`browser` and its tabs.

The work is done in the daemon, so tabs and traffic outlive this session.
"""

from __future__ import annotations

import base64
import json
import os
import warnings
from pathlib import Path
from typing import Any

from repld.api.headers import Headers
from repld.api.page_actions import PageActions
from repld.core import calls


def _ask(operation: str, /, **arguments: object) -> Any:
    return calls.call("browser", **{operation: arguments})


async def _await(operation: str, /, **arguments: object) -> Any:
    return await calls.call_async("browser", **{operation: arguments})


def _content(body: dict[str, str]) -> str | bytes:
    return base64.b64decode(body["base64"]) if "base64" in body else body["text"]


class Row:
    """One captured request. Each hop of a redirect is a row of its own."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.request_id = f"r{fields['id']}"
        self.target_id: str = fields["target"]
        self.method: str = fields["method"]
        self.url: str = fields["url"]
        self.status: int | None = fields["status"]
        self.type: str = fields["type"]
        self.size: int | None = fields["size"]
        self.started: float = fields["started"]
        self.time_ms: float | None = fields["time_ms"]
        self.error: str | None = fields["error"]
        self.post_data: str | None = fields["post_data"]
        self._fields = fields

    @property
    def request_headers(self) -> Headers:
        return Headers(json.loads(self._fields["request_headers"]))

    @property
    def response_headers(self) -> Headers:
        return Headers(json.loads(self._fields["response_headers"]))

    def text(self) -> str:
        body = Tab(self.target_id).body(self.request_id)
        return body if isinstance(body, str) else body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.text())

    def __repr__(self) -> str:
        return (
            f"<{self.request_id} {self.method} {self.url} -> "
            f"{self.status or self.error or 'pending'}>"
        )


class Tab(PageActions):
    """An attached tab. Actions return what changed, and raise if they could not be done."""

    def __init__(self, target_id: str) -> None:
        self.target_id = target_id

    @property
    def url(self) -> str:
        return str(_ask("info", target=self.target_id)["url"])

    @property
    def title(self) -> str:
        return str(_ask("info", target=self.target_id)["title"])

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
        encoded = None
        if isinstance(body, (bytes, bytearray, memoryview)):
            encoded = base64.b64encode(body).decode()
            body = None
        elif not (body is None or isinstance(body, str)):
            headers = Headers(headers or {})
            headers["Content-Type"] = headers.get("Content-Type", "application/json")
            body = json.dumps(body)
        response = await self._do(
            "fetch", url=url, method=method, body=body, headers=headers, body_base64=encoded
        )
        content = _content(response)
        try:
            parsed = json.loads(content) if response.get("is_json") else content
        except ValueError:
            parsed = content
        return {"status": response["status"], "ok": response["ok"], "body": parsed}

    async def screenshot(self, full_page: bool = False) -> Path:
        """Shows the picture in the reply, and returns its path."""
        return Path(await self._do("screenshot", full_page=full_page))

    async def cookies(self) -> list[dict[str, Any]]:
        return list(await self._do("cookies"))

    async def cdp(self, method: str, /, **params: object) -> Any:
        return await self._do("cdp", method=method, params=params)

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

    def console(self, level: str | None = None, source: str | None = None) -> list[dict[str, Any]]:
        return list(_ask("console", target=self.target_id, level=level, source=source))

    def request(self, request_id: str) -> Row:
        return Row(_ask("request", target=self.target_id, request_id=request_id))

    def body(self, request_id: str) -> str | bytes:
        body = _ask("body", target=self.target_id, request_id=request_id)
        if "warning" in body:
            warnings.warn(f"{request_id}: {body['warning']}", stacklevel=2)
        return _content(body)

    def har(self, path: str | Path) -> Path:
        """Writes the tab's traffic as HAR 1.2.

        It holds credentials, so only you can read the file.
        """
        text = _ask("har", target=self.target_id)
        with open(
            path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.write(text)
        return Path(path)

    def clear(self) -> None:
        _ask("clear", target=self.target_id)


class Browser:
    """The person's Chrome."""

    async def get(self, glob: str, timeout: float | None = None) -> Tab:
        """Attaches a tab whose URL matches, waiting up to `timeout` seconds for one."""
        return Tab((await _await("get", glob=glob, timeout=timeout))["target_id"])

    async def open(self, url: str, wait_for: str | None = None) -> Tab:
        return Tab((await _await("open", url=url, wait_for=wait_for))["target_id"])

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

    def clear(self) -> None:
        _ask("clear")


browser = Browser()
