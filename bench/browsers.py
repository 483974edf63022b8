"""The browser servers under test, behind one interface.

Making one starts it, with a tab at `url`.
"""

import base64
import json
import re
import shutil
from pathlib import Path
from typing import Protocol

from . import repls
from .harness import BIN, Place
from .rpc import McpClient

NODE = str(shutil.which("node"))
NODE_MODULES = BIN.parent / "node_modules"


class Browser(Protocol):
    """Each method gives the reply's text, or None when this contender has no such thing."""

    def navigate(self, url: str) -> str: ...

    def evaluate(self, expression: str) -> str: ...

    def button(self) -> str:
        """What `click` needs to find the page's one button."""

    def click(self, button: str) -> str:
        """Clicks, and reports the page's new text."""

    def tree(self) -> str: ...

    def find(self, part: str) -> str | None:
        """Lists the one XMLHttpRequest, which has `part` in its URL."""

    def body(self, listed: str) -> str | None:
        """The response to the request that `find` listed."""

    def close(self) -> None: ...


def extract(pattern: str, reply: str) -> str:
    if found := re.search(pattern, reply):
        return found[1]
    raise RuntimeError(f"no {pattern!r} in the reply: {reply[:500]!r}")


def npm_versions(*packages: str) -> str:
    manifests = (
        json.loads((NODE_MODULES / package / "package.json").read_text()) for package in packages
    )
    return ", ".join(f"{manifest['name']} {manifest['version']}" for manifest in manifests)


class Bridge:
    """repld and repld-tool, whose tools have the same names."""

    def __init__(self, bridge: repls.Bridge, url: str, request_id: str) -> None:
        self.bridge, self.request_id = bridge, request_id
        self.target = extract(r"\b(\d+:[0-9a-f]{6})\b", bridge.client.call("browser_open", url=url))

    def call(self, tool: str, **arguments: object) -> str:
        return self.bridge.client.call(f"browser_{tool}", target=self.target, **arguments)

    def navigate(self, url: str) -> str:
        return self.call("navigate", url=url)

    def evaluate(self, expression: str) -> str:
        return self.call("js", code=expression)

    def button(self) -> str:
        return "button"

    def click(self, button: str) -> str:
        return self.call("click", selector=button)

    def tree(self) -> str:
        return self.call("tree")

    def find(self, part: str) -> str:
        return self.call("network", url=part)

    def body(self, listed: str) -> str:
        reply = self.call("body", request_id=extract(self.request_id, listed))
        # repld-tool encodes even text.
        return (
            base64.b64decode(json.loads(reply)["body"]).decode()
            if '"base64Encoded": true' in reply
            else reply
        )

    def close(self) -> None:
        self.bridge.close()


def repld(binary: Path, place: Place, port: int, url: str) -> Bridge:
    return Bridge(repls.repld(binary, place, "--chrome-port", str(port)), url, r"(\S+)\s+GET")


def repld_tool(place: Place, port: int, url: str) -> Bridge:
    place = Place(place.project, {**place.env, "REPLD_CHROME_PORT": str(port)})
    return Bridge(repls.repld_tool(place), url, r"rid=([\w.]+)")


class Playwright(McpClient):
    def __init__(self, place: Place, port: int, url: str) -> None:
        super().__init__(
            place,
            [NODE, NODE_MODULES / ".bin/playwright-mcp", f"--cdp-endpoint=http://127.0.0.1:{port}"],
        )
        self.call("browser_tabs", action="new", url=url)

    def navigate(self, url: str) -> str:
        return self.call("browser_navigate", url=url)

    def evaluate(self, expression: str) -> str:
        return self.call("browser_evaluate", function=f"() => {expression}")

    def button(self) -> str:
        return "button"

    def click(self, button: str) -> str:
        return self.call("browser_click", target=button)

    def tree(self) -> str:
        return self.call("browser_snapshot")

    def find(self, part: str) -> str:
        return self.call("browser_network_requests", static=False, filter=part)

    def body(self, listed: str) -> str:
        return self.call(
            "browser_network_request",
            index=int(extract(r"(\d+)\. \[GET", listed)),
            part="response-body",
        )


class DevTools(McpClient):
    def __init__(self, place: Place, port: int, url: str) -> None:
        env = {**place.env, "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"}
        flags = [
            f"--browser-url=http://127.0.0.1:{port}",
            "--no-usage-statistics",
            "--no-performance-crux",
        ]
        super().__init__(
            Place(place.project, env), [NODE, NODE_MODULES / ".bin/chrome-devtools-mcp", *flags]
        )
        self.page = int(extract(r"(\d+): .*\[selected\]", self.call("new_page", url=url)))

    def navigate(self, url: str) -> str:
        return self.call("navigate_page", pageId=self.page, url=url)

    def evaluate(self, expression: str) -> str:
        return self.call(
            "evaluate_script",
            pageId=self.page,
            function=f"() => {expression}",
            waitForStableDom=False,
        )

    def button(self) -> str:
        return extract(r"uid=(\S+) button", self.tree())

    def click(self, button: str) -> str:
        return self.call("click", pageId=self.page, uid=button, includeSnapshot=True)

    def tree(self) -> str:
        return self.call("take_snapshot", pageId=self.page)

    def find(self, part: str) -> str:
        # It has no filter by URL.
        return self.call("list_network_requests", pageId=self.page, resourceTypes=["xhr"])

    def body(self, listed: str) -> str:
        return self.call(
            "get_network_request", pageId=self.page, reqid=int(extract(r"reqid=(\d+)", listed))
        )
