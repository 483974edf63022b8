"""The Python REPLs under test, behind one interface. Making one starts it."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from jupyter_client.manager import KernelManager

from .harness import BIN, Place
from .rpc import Child, McpClient

# Long enough that every cell is answered in one reply.
TIMEOUT_S = 120


class Repl(Protocol):
    def run(self, code: str) -> str:
        """The reply to a one-line cell."""

    def close(self) -> None: ...


class Bridge:
    """repld and repld-tool, which share `bridge`, `stop` and the `exec` tool."""

    def __init__(self, binary: Path, place: Place, *flags: str) -> None:
        self.binary, self.place = binary, place
        self.client = McpClient(place, [binary, "bridge", *flags])

    def run(self, code: str) -> str:
        return self.client.call("exec", code=code, timeout=TIMEOUT_S)

    def cli(self, *args: str) -> bytes:
        place = self.place
        return subprocess.check_output(
            [self.binary, *args], cwd=place.project, env=place.env, timeout=TIMEOUT_S
        )

    def close(self) -> None:
        self.client.close()
        self.cli("stop")


def repld(binary: Path, place: Place, *flags: str) -> Bridge:
    return Bridge(binary, place, "--python", sys.executable, *flags)


def repld_tool(place: Place) -> Bridge:
    return Bridge(BIN / "repld", place)


class McpRepl(McpClient):
    """mcp-repl, or our stand-in for it.

    By default like the others: not confined, with large output in files.
    """

    def __init__(
        self,
        place: Place,
        command: Sequence[str | Path] = (BIN / "mcp-repl",),
        interpreter: str = "python",
        sandbox: str = "danger-full-access",
    ) -> None:
        flags = ["--interpreter", interpreter, "--sandbox", sandbox, "--oversized-output", "files"]
        super().__init__(place, [*command, *flags])

    def run(self, code: str) -> str:
        return self.call("repl", input=f"{code}\n", timeout_ms=TIMEOUT_S * 1000)


class Ipykernel:
    def __init__(self, place: Place) -> None:
        self.manager = KernelManager(ip="127.0.0.1")
        self.manager.start_kernel(cwd=place.project, env=place.env, stderr=subprocess.DEVNULL)
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        # The kernel greets each subscriber. `wait_for_ready` would add a fixed 200 ms of its own.
        self.client.get_iopub_msg(timeout=TIMEOUT_S)

    def run(self, code: str) -> str:
        parts = []

        def collect(message: dict) -> None:
            content = message["content"]
            parts.append(content.get("text") or content.get("data", {}).get("text/plain", ""))

        self.client.execute_interactive(code, output_hook=collect, timeout=TIMEOUT_S)
        return "".join(parts)

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


class BarePython(Child):
    """The least that a REPL can do: run a line with its output going to a file, and reply with the
    file's name.
    """

    LOOP = r"""
import os, sys
sys.stdout = open(os.path.abspath("output"), "w")
for line in sys.stdin:
    exec(compile(line, "", "single"))
    sys.stdout.flush()
    os.write(1, f"{sys.stdout.name}\n".encode())
"""

    def __init__(self, place: Place) -> None:
        super().__init__(place, [sys.executable, "-c", self.LOOP])

    def run(self, code: str) -> str:
        self.send_line(code)
        return self.stdout.readline().decode()
