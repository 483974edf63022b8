"""What the browser has captured. Each kind can also be read as repld-tool's gists read it."""

from __future__ import annotations

import base64
import json
import warnings
from typing import Any

from repld.api import browser_calls
from repld.api.headers import Headers


def content_of(answer: dict[str, str]) -> str | bytes:
    return base64.b64decode(answer["base64"]) if "base64" in answer else answer["text"]


def _described(content: str | bytes) -> dict[str, Any]:
    """As Chrome describes a body."""
    if isinstance(content, str):
        return {"body": str(content), "base64Encoded": False}
    return {"body": base64.b64encode(content).decode(), "base64Encoded": True}


class _Body:
    """Text or bytes that also has the keys `body` and `base64Encoded`."""

    def __getitem__(self: Any, key: Any) -> Any:
        return _described(self)[key] if isinstance(key, str) else self._kind.__getitem__(self, key)

    def get(self: Any, key: str, default: Any = None) -> Any:
        return _described(self).get(key, default)

    def __reduce__(self: Any) -> tuple[object, ...]:
        """A pickle must load where there is no session."""
        return self._kind, (self[:],)


class _TextBody(_Body, str):
    _kind = str


class _BinaryBody(_Body, bytes):
    _kind = bytes


def body_of(target: str, request_id: str) -> str | bytes:
    answer = browser_calls.ask("body", target=target, request_id=request_id)
    if "warning" in answer:
        warnings.warn(f"{request_id}: {answer['warning']}", stacklevel=3)
    content = content_of(answer)
    return _TextBody(content) if isinstance(content, str) else _BinaryBody(content)


class Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no {name}, only {', '.join(self)}")
        return self[name]

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle must load where there is no session."""
        return dict, (list(self.items()),)


class Row:
    """One captured request. Each hop of a redirect is a row of its own."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.id: int = fields["id"]
        self.request_id = f"r{self.id}"
        self.target_id: str = fields["target"]
        self.target = self.target_id
        self.method: str = fields["method"]
        self.url: str = fields["url"]
        self.status: int | None = fields["status"]
        self.type: str = fields["type"]
        self.is_asset = bool(fields["is_asset"])
        self.size: int | None = fields["size"]
        self.started: float = fields["started"]
        self.time_ms: float | None = fields["time_ms"]
        self.error: str | None = fields["error"]
        self.post_data: str | None = fields["post_data"]
        self._fields = fields

    @property
    def post_data_bytes(self) -> bytes | None:
        """Exactly what was sent. In `post_data`, what is not UTF-8 is replaced."""
        if self._fields["lacks_upload"]:
            lack = "Chrome leaves out the contents of uploaded files"
            warnings.warn(f"{self.request_id}: more was sent than this; {lack}.", stacklevel=2)
        if digits := self._fields["post_data_hex"]:
            return bytes.fromhex(digits)
        return None if self.post_data is None else self.post_data.encode()

    @property
    def request_headers(self) -> Headers:
        return Headers(json.loads(self._fields["request_headers"]))

    @property
    def response_headers(self) -> Headers:
        return Headers(json.loads(self._fields["response_headers"]))

    def body(self) -> dict[str, Any]:
        """`body` and `base64Encoded`, or else `error`."""
        try:
            return _described(body_of(self.target_id, self.request_id))
        except RuntimeError as error:
            return {"error": str(error)}

    def text(self) -> str:
        body = body_of(self.target_id, self.request_id)
        return str(body) if isinstance(body, str) else body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.text())

    def _entry(self) -> dict[str, Any]:
        request = {"method": self.method, "url": self.url, "headers": self.request_headers}
        if self.post_data:
            request["postData"] = self.post_data
        response = {
            "status": self.status or 0,
            "headers": self.response_headers,
            "mimeType": self._fields["mime"] or "",
        }
        sizes = {"type": self.type, "size": self.size or 0, "time_ms": self.time_ms}
        return {"request": request, "response": response, **sizes}

    def __getitem__(self, key: str) -> Any:
        return self._entry()[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self._entry().get(key, default)

    # `__getitem__` alone would make it pass for a sequence.
    __iter__ = None

    def __repr__(self) -> str:
        return (
            f"<{self.request_id} {self.method} {self.url} -> "
            f"{self.status or self.error or 'pending'}>"
        )
