"""Gives what the first release stored to that release and to this one, and compares the results."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import tomllib

OLD, NEW, OLD_SOURCE = map(Path, sys.argv[1:])
CONFIGS = {
    "claude": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
}
FLAGS = ([], ["--no-browser", "--max-output", "1MB"], ["--sandbox", "workspace-write"])
GIST = '''"""Orders."""
from typing import Annotated, Literal
__repld_tools__ = [{"name": "raw", "description": "Raw.", "inputSchema": {"type": "object"}}]
def _tool_raw(args: dict): return args
def _tool_orders(status: Literal["open", "sent"], limit: Annotated[int, "At most"] = 10):
    """List orders."""
    return {"status": status, "limit": limit}
'''


class Project:
    """Its `repld` is the first release, until `use` says otherwise."""

    def __init__(self, home: Path) -> None:
        self.root = home / "project"
        (self.root / ".git").mkdir(parents=True)
        self._link = home / "bin/repld"
        self._link.parent.mkdir()
        self._link.symlink_to(OLD)
        path = f"{self._link.parent}:{os.environ['PATH']}"
        self.environment = {"HOME": str(home), "PATH": path, "REPLD_PYTHON": sys.executable}

    def use(self, binary: Path) -> None:
        self.run("repld", "stop", "--all")
        self._link.unlink()
        self._link.symlink_to(binary)

    def run(self, *command: str) -> str:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
        ).stdout

    def ask(self, command: list[str], requests: list[tuple[str, dict]]) -> list[dict]:
        """The results of these MCP requests, after the handshake."""
        client = {"name": "upgrade", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        results = []
        with subprocess.Popen(command, cwd=self.root, env=self.environment, **pipes) as bridge:
            for number, (method, params) in enumerate([("initialize", hello), *requests]):
                request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(request), file=bridge.stdin, flush=True)
                replies = map(json.loads, bridge.stdout)
                results.append(next(it for it in replies if it.get("id") == number)["result"])
        return results[1:]


@contextmanager
def fresh_project() -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as home:
        project = Project(Path(home).resolve())
        try:
            yield project
        finally:
            project.run("repld", "stop", "--all")


def call(name: str, **arguments: object) -> tuple[str, dict]:
    return "tools/call", {"name": name, "arguments": arguments}


def first_line(result: dict) -> str:
    return result["content"][0]["text"].splitlines()[0]


def inbox(project: Project, reader: Path) -> object:
    project.run("repld", "exec", "notify('had already')")
    project.run("repld", "wait", "--timeout", "5")
    code = r"notify('é\n✓'); notify('x' * 5000, kind='own', n=1); notify({'a': [1]})"
    project.run("repld", "exec", code)
    project.use(reader)
    events = json.loads(project.run("repld", "wait", "--json", "--timeout", "5"))["events"]
    assert len(events) >= 3, events
    return events


def gists(project: Project, reader: Path) -> object:
    project.run("repld", "gist", "made")
    project.run("repld", "gist", "shared", "--global")
    (project.root / "gists/shop.py").write_text(GIST)
    project.use(reader)
    requests = [("tools/list", {}), call("orders", status="open"), call("raw", a=1)]
    imports = call("exec", code="import made, shared; made.__doc__, shared.__doc__", timeout=30)
    imported, listed, *results = project.ask(["repld", "bridge"], [imports, *requests])
    is_ours = re.compile("made|shared|orders|raw").search
    tools = [tool for tool in listed["tools"] if is_ours(tool["name"])]
    # A schema means the same with no properties as with an empty set, which some clients need.
    schemas = {tool["name"]: {"properties": {}, **tool["inputSchema"]} for tool in tools}
    assert len(schemas) >= 4, schemas
    return schemas, [first_line(result) for result in [imported, *results]]


def config(client: str, flags: list[str], project: Project, reader: Path) -> object:
    project.run("repld", "init", "--client", client, *flags)
    project.use(reader)
    name, key = CONFIGS[client]
    parse = tomllib.loads if name.endswith(".toml") else json.loads

    def try_entry() -> str:
        entry = parse((project.root / name).read_text())[key]["repld"]
        command = [entry["command"], *entry["args"]]
        return first_line(project.ask(command, [call("exec", code="6 * 7", timeout=30)])[0])

    as_stored = try_entry()
    project.run("repld", "init", "--client", client, *flags)
    assert as_stored == "42", as_stored
    return try_entry()


def readme(project: Project, reader: Path) -> object:
    """The lines that it shows, and that still come. There may be more notes now."""
    project.use(reader)
    session = (OLD_SOURCE / "README.md").read_text().split("```console\n")[1].split("```")[0]
    kept = []
    for step in session.split("$ ")[1:]:
        command, *shown = step.splitlines()
        said = re.sub(r"\d+ms", "200ms", project.run("bash", "-c", command)).splitlines()
        kept += [line for line in shown if line in said]
    assert "499999500000" in kept, kept
    return kept


def main() -> int:
    cases: dict[str, Callable[[Project, Path], object]] = {
        "inbox": inbox,
        "gists": gists,
        "README": readme,
    }
    for client in CONFIGS:
        for flags in FLAGS:
            cases[" ".join(["init", client, *flags])] = partial(config, client, flags)
    same = 0
    for name, case in cases.items():
        results = []
        for reader in (OLD, NEW):
            with fresh_project() as project:
                results.append(case(project, reader))
        same += results[0] == results[1]
        if results[0] != results[1]:
            print(f"{name} differs:\n  then: {results[0]}\n  now:  {results[1]}")
    print(f"score: {same}/{len(cases)} as with the first release")
    return int(same < len(cases))


if __name__ == "__main__":
    sys.exit(main())
