"""A scripted user of one application, who has repld's tools and its command line."""

import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing

from apps import App

from bench import chromium
from bench.harness import Place
from bench.rpc import McpClient

PATIENCE = 60
SIZE = (
    "'Emulation.setDeviceMetricsOverride', "
    "width=1400, height=900, deviceScaleFactor=1, mobile=False"
)


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.2)


class User:
    def __init__(self, binary: str, place: Place, app: App) -> None:
        self.app = app
        self.place = place
        self.binary = binary
        self.mcp = McpClient(place, [binary, "bridge", "--chrome-port", str(chromium.start(place))])
        # All that the browser's tools have said.
        self.heard = [self.mcp.call("browser_open", url=app.url + app.login.page)]
        self.python(f"tab = await browser.get('{app.url}/*'); await tab.cdp({SIZE});")

    def tool(self, name: str, **arguments: object) -> str:
        reply = self.mcp.call(f"browser_{name}", target=f"{self.app.url}/*", **arguments)
        self.heard.append(reply)
        return reply

    def python(self, code: str) -> str:
        return self.mcp.call("exec", code=code, timeout=2 * PATIENCE)

    def see(self, selector: str) -> None:
        def is_there() -> bool:
            # A page that is still compiling its scripts does not answer at all.
            code = f"try: await tab.wait_for({selector!r})\nexcept TimeoutError: print('not yet')"
            return "not yet" not in self.python(code)

        eventually(selector, is_there)

    def go(self, path: str) -> None:
        self.tool("navigate", url=self.app.url + path)

    def click(self, selector: str, **arguments: object) -> None:
        self.see(selector)
        self.tool("click", selector=selector, **arguments)

    def type(self, selector: str, text: str) -> None:
        self.see(selector)
        self.tool("type", selector=selector, text=text)

    def log_in(self) -> None:
        for selector, text in self.app.login.fields.items():
            self.type(selector, text)
        self.tool("key", key="Enter")
        self.see(self.app.login.done)

    def write_client(self) -> str:
        """Returns its text. The session then has it as `api`."""
        command = [self.binary, "gist", "site_api", "--from-traffic", f"{self.app.url}/*"]
        subprocess.run(
            command, cwd=self.place.project, env=self.place.env, check=True, capture_output=True
        )
        self.python("import site_api; api = await site_api.connect()")
        return (self.place.project / "gists/site_api.py").read_text()

    def has_stored(self, database: str, query: str) -> bool:
        """Asks the application's own database, so that no reply of repld's is taken on trust."""
        with closing(sqlite3.connect(self.app.folder / database, timeout=PATIENCE)) as connection:
            return connection.execute(query).fetchone() is not None
