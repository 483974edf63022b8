"""The one MCP client that drives every server.

It is minimal so that it adds little to what it measures.
"""

import itertools
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .harness import Place

type Json = dict[str, Any]


class Child:
    """A program that we talk to over its stdin and stdout."""

    def __init__(self, place: Place, command: Sequence[str | Path]) -> None:
        self.process = subprocess.Popen(
            command, cwd=place.project, env=place.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout

    def send_line(self, line: str) -> None:
        self.stdin.write(f"{line}\n".encode())
        self.stdin.flush()

    def close(self) -> None:
        self.process.communicate(timeout=10)


class McpClient(Child):
    def __init__(self, place: Place, command: Sequence[str | Path]) -> None:
        super().__init__(place, command)
        self.ids = itertools.count(1)
        me = {"name": "bench", "version": "0"}
        self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
        )
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}))

    def request(self, method: str, params: Json) -> Json:
        self.send(id=(sent := next(self.ids)), method=method, params=params)
        for message in map(json.loads, self.stdout):
            if message.get("id") == sent and "method" not in message:
                if "error" in message:
                    raise RuntimeError(
                        f"{self.process.args!r} refused {method}: {message['error']}"
                    )
                result: Json = message["result"]
                return result
        raise RuntimeError(f"{self.process.args!r} ended before it answered {method}")

    def push(self, content: str) -> str:
        """Reads up to the channel event that has this in its content."""
        for message in map(json.loads, self.stdout):
            if (
                message.get("method") == "notifications/claude/channel"
                and content in message["params"]["content"]
            ):
                return str(message["params"]["content"])
        raise RuntimeError(f"{self.process.args!r} ended before it pushed {content!r}")

    def call(self, tool: str, **arguments: object) -> str:
        """The text of a tool's result."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise RuntimeError(f"{self.process.args!r} failed in {tool}: {text}")
        return text
