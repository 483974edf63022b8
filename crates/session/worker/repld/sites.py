"""The base of the clients that `repld gist --from-traffic` writes.

Stored gists call this, so what it takes must keep its meaning.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, ClassVar, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from uuid import uuid4

from repld.api.browser import Tab, browser
from repld.api.headers import Headers
from repld.api.rows import Row

__all__ = ["CSRF", "NEW_KEY", "OMIT", "SiteClient"]


class _Marker(Enum):
    OMIT = "leaves a field out, where None sends null"
    CSRF = "the site's token against forged requests"
    NEW_KEY = "a new UUID at each call"


OMIT: Any = _Marker.OMIT
CSRF: Any = _Marker.CSRF
NEW_KEY: Any = _Marker.NEW_KEY

_Fields = dict[str, Any]
_Client = TypeVar("_Client", bound="SiteClient")
_BLANK = re.compile(r"\{\*?\}")
_OF_CSRF = re.compile("csrf|xsrf", re.IGNORECASE)
_OF_LOGIN = re.compile(r"\b(log|sign)[-_]?in\b", re.IGNORECASE)
# The token of the form that goes there, else the page's, else any form's.
_TOKEN_IN_PAGE = """((name, url) => {
    const fields = [...document.getElementsByName(name)];
    const own = fields.find((field) => field.form?.action === url);
    const meta = document.querySelector("meta[name=csrf-token], meta[name=_csrf]");
    return own?.value || meta?.content || fields[0]?.value || null;
})"""


def _filled(template: str, ids: Sequence[object]) -> str:
    """`{}` takes one segment, and `{*}` the path of a file."""
    values = iter(ids)

    def fill(blank: re.Match[str]) -> str:
        value = next(values)
        segments = str(value).split("/") if blank[0] == "{*}" else [str(value)]
        if any(segment in ("", ".", "..") for segment in segments):
            raise ValueError(f"{value!r} cannot be a part of a path")
        return "/".join(quote(segment, safe="") for segment in segments)

    return _BLANK.sub(fill, template)


def _route(template: str) -> str:
    """A regular expression for the URLs that it stands for."""
    return re.escape(template).replace(r"\{\}", "[^/]+").replace(r"\{\*\}", ".+")


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])


def _pairs(fields: _Fields) -> list[tuple[str, Any]]:
    pairs = []
    for name, value in fields.items():
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if item is not None:
                pairs.append((name, json.dumps(item) if isinstance(item, (bool, dict)) else item))
    return pairs


def _multipart(fields: _Fields, boundary: str) -> str:
    text = ""
    for name, value in _pairs(fields):
        if not isinstance(value, (str, int, float)):
            raise TypeError(f"{name} must be text; upload files through the page")
        heading = f'Content-Disposition: form-data; name="{name}"'
        text += f"--{boundary}\r\n{heading}\r\n\r\n{value}\r\n"
    return f"{text}--{boundary}--\r\n"


def _encoded(json_fields: _Fields | None, form: _Fields | None, headers: Headers) -> object:
    """The body, whose type it puts in `headers`."""
    if headers.get("content-type") == "multipart/form-data":
        boundary = uuid4().hex
        headers["content-type"] += f"; boundary={boundary}"
        return _multipart({**(form or {}), **(json_fields or {})}, boundary)
    if form is None:
        return json_fields
    headers["content-type"] = "application/x-www-form-urlencoded"
    return urlencode(_pairs(form))


def _fields_sent(row: Row) -> _Fields:
    body = row.post_data or ""
    try:
        return dict(json.loads(body))
    except (TypeError, ValueError):
        parts = re.findall(r'; name="([^"]*)"\r\n\r\n(.*)\r\n', body)
        return dict(parts or parse_qsl(body))


def _fault(response: _Fields, url: str, redirects: bool) -> str | None:
    if not response["ok"]:
        return f"{response['status']} {str(response['body'])[:300]}"
    was_sent_to_login = _OF_LOGIN.search(urlsplit(response["url"]).path)
    if was_sent_to_login and not _OF_LOGIN.search(urlsplit(url).path):
        return "the site asks for a login"
    if redirects and not response["redirected"]:
        return "the site showed the form again, so it has refused a field"
    return None


class SiteClient:
    """Calls a site through a tab, with that tab's cookies."""

    origin: ClassVar[str]
    common_headers: ClassVar[dict[str, Any]] = {}
    copied_headers: ClassVar[Sequence[str]] = ()

    def __init__(self, tab: Tab) -> None:
        self.tab = tab

    @classmethod
    async def _in_tab(cls: type[_Client], glob: str) -> _Client:
        """Headers are copied within a tab, so of a site's tabs it takes one that has sent them."""
        first = await browser.get(glob)
        site = _origin(first.url)
        tabs = [first, *(tab for tab in browser.tabs if _origin(tab.url) == site)]
        return max(map(cls, tabs), key=lambda client: client._fitness())

    def _fitness(self) -> tuple[int, bool]:
        """How many of the headers to copy its tab has sent, and whether it has called the API."""
        api = self.origin + "/"
        sent = [self.tab.network(url=api, header=name, limit=1) for name in self.copied_headers]
        calls = [self.tab.network(url=api, type=kind, limit=1) for kind in ("Fetch", "XHR")]
        return sum(map(len, sent)), any(calls)

    async def _send(
        self,
        method: str,
        path: str,
        *ids: object,
        query: _Fields | None = None,
        json: _Fields | None = None,
        form: _Fields | None = None,
        body: object = None,
        headers: _Fields | None = None,
        copied: Sequence[str] = (),
        redirects: bool = False,
    ) -> Any:
        """Returns the response's body.

        `body` replaces `json` and `form`. The headers that `copied` names are taken from the latest
        request to the same endpoint. `redirects` says that the site redirects when it accepts this.
        """
        template = self.origin + path if path.startswith("/") else path
        url = _filled(template, ids)
        query, json, form = [await self._resolved(fields, url) for fields in (query, json, form)]
        sent = await self._copies(self.copied_headers, url, ".*")
        sent.update(await self._copies(copied, url, f"{method} {_route(template)}"))
        for name, value in {**self.common_headers, **(headers or {})}.items():
            if value is not None:
                sent[name] = str(uuid4()) if value is NEW_KEY else value
        if body is None:
            body = _encoded(json, form, sent)
        if search := urlencode(_pairs(query or {})):
            url += f"?{search}"
        response = await self.tab._response(url, method, body, sent)
        fault = _fault(response, url, redirects)
        if fault is None:
            return response["body"]
        if missing := [name for name in copied if name not in sent]:
            fault += f" (do this once in the tab, to capture {', '.join(missing)})"
        elif response["status"] in (401, 403, 419):
            fault += " (if the login is stale, reload the tab)"
        raise RuntimeError(f"{method} {url}: {fault}")

    async def _graphql(
        self,
        method: str,
        path: str,
        *,
        query: str | None = None,
        variables: _Fields | None = None,
        strings: Sequence[str] = (),
        envelope: _Fields | None = None,
        batched: bool = False,
        **options: Any,
    ) -> Any:
        """Returns the whole response, and raises if that has errors and no data.

        `strings` go where the query has `$__0`, `$__1` and so on.
        """
        given = {name: value for name, value in (variables or {}).items() if value is not OMIT}
        request = {**(envelope or {}), "variables": given}
        if query:
            request["query"] = re.sub(
                r"\$__(\d+)",
                lambda blank: json.dumps(strings[int(blank[1])], ensure_ascii=False),
                query,
            )
        if method == "GET":
            answer = await self._send(method, path, query=request, **options)
        else:
            answer = await self._send(
                method, path, body=[request] if batched else request, **options
            )
        if batched and isinstance(answer, list):
            (answer,) = answer
        if isinstance(answer, dict) and answer.get("errors"):
            data = answer.get("data") or {}
            if all(value is None for value in data.values()):
                raise RuntimeError(f"GraphQL errors: {json.dumps(answer['errors'])[:1000]}")
        return answer

    async def _resolved(self, fields: _Fields | None, url: str) -> _Fields | None:
        if fields is None:
            return None
        return {
            name: await self._token(name, url) if value is CSRF else value
            for name, value in fields.items()
            if value is not OMIT
        }

    def _captured(self, url: str, header: str | None = None) -> Iterator[Row]:
        """The requests to its origin, the latest first, fetched as far back as they are read."""
        start = _origin(url) + "/"
        limit = 4
        while True:
            rows = self.tab.network(url=start, header=header, limit=limit)
            yield from (row for row in rows if row.url.startswith(start))
            if len(rows) < limit:
                return
            limit *= 8

    async def _copies(self, names: Sequence[str], url: str, request: str) -> Headers:
        """Those headers, from the latest requests whose method and URL match `request`."""
        found = Headers()
        for name in names:
            for row in self._captured(url, name):
                if re.fullmatch(request, f"{row.method} {row.url.partition('?')[0]}"):
                    found[name] = row.request_headers[name]
                    break
            is_wanted = name not in found and _OF_CSRF.search(name)
            if is_wanted and (token := await self._token_of_page(name, url)):
                found[name] = token
        return found

    async def _token(self, name: str, url: str) -> Any:
        # The page's is the newer: a login changes it.
        if token := await self._token_of_page(name, url, may_be_cookie=False):
            return token
        for row in self._captured(url):
            if name in (sent := _fields_sent(row) or dict(parse_qsl(urlsplit(row.url).query))):
                return sent[name]
        if token := await self._token_of_page(name, url):
            return token
        raise RuntimeError(f"neither the page nor a captured request has {name}; open the form")

    async def _token_of_page(self, name: str, url: str, may_be_cookie: bool = True) -> Any:
        """Never for another origin than the page's own."""
        if _origin(self.tab.url) != _origin(url):
            return None
        token = await self.tab.js(f"{_TOKEN_IN_PAGE}(...{json.dumps([name, url])})")
        if token or not may_be_cookie:
            return token
        cookies = [each for each in await self.tab.cookies() if _OF_CSRF.search(each["name"])]
        return unquote(cookies[0]["value"]) if cookies else None
