"""One tab of a Chromium, through repld's browser tools. The browser's oracles use it too."""

from pathlib import Path

from .harness import Place
from .rpc import McpClient


class Tab:
    def __init__(self, binary: Path, place: Place, port: int) -> None:
        self._client = McpClient(place, [binary, "bridge", "--chrome-port", str(port)])
        opened = self._client.call("browser_open", url="about:blank")
        self._target = opened.removeprefix("Now at ").split()[0]

    def call(self, tool: str, **arguments: object) -> str:
        return self._client.call(f"browser_{tool}", target=self._target, **arguments)

    def close(self) -> None:
        self._client.close()
