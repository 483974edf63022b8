"""The main job, end to end, with the official MCP SDK (1.x or 2.x) as the client.

Usage: main_job.py REPLD PROJECT PYTHON

PYTHON needs pandas and matplotlib. The script runs `repld init` in PROJECT, and `repld stop` when
it ends.
"""

import asyncio
import base64
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from pydantic import BaseModel

type Json = dict[str, Any]

# Reached only on a hang. It allows for matplotlib building its font cache on a busy machine.
PATIENCE_S = 120
# Runs until the test says so, however slow the machine is.
JOB = """
import os, time
print("job began")
while not os.path.exists({gate!r}):
    time.sleep(0.01)
print("job", "ended")
"""


class Push(BaseModel):
    content: str
    meta: dict[str, str]


def wire(model: BaseModel) -> Json:
    """The two SDKs name their fields differently, but agree on the wire names."""
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)


def text(result: Json) -> str:
    return "".join(block.get("text", "") for block in result["content"])


class Agent:
    def __init__(self, read: Any, write: Any, project: Path) -> None:
        self.project = project
        # 1.x has no way to receive a notification that the protocol does not define.
        self.pushes: asyncio.Queue[Push] | None = None
        options = {}
        if not version("mcp").startswith("1."):
            from mcp.client.extension import NotificationBinding

            self.pushes = asyncio.Queue()
            options["notification_bindings"] = [
                NotificationBinding(
                    method="notifications/claude/channel", params_type=Push, handler=self.pushes.put
                )
            ]
        self.session = ClientSession(read, write, **options)

    async def call(self, tool: str, on_progress: Any = None, **arguments: object) -> Json:
        result = wire(await self.session.call_tool(tool, arguments, progress_callback=on_progress))
        assert "structuredContent" not in result, result
        return result

    async def run(self, code: str, on_progress: Any = None) -> Json:
        result = await self.call("exec", on_progress, code=code, timeout=PATIENCE_S)
        assert result["_meta"]["done"] and not result.get("isError"), result
        return result

    async def start_job(self, gate: str) -> str:
        result = await self.call("exec", code=JOB.format(gate=gate), timeout=0.2)
        task = result["_meta"]["task_id"]
        assert not result["_meta"]["done"] and str(task) in text(result), result
        return task


async def connects(agent: Agent) -> None:
    hello = wire(await agent.session.initialize())
    assert hello["capabilities"]["experimental"]["claude/channel"] == {}, hello
    tools = {tool.name for tool in (await agent.session.list_tools()).tools}
    assert tools >= {"exec", "get_task", "cancel", "wait", "session"}, tools


async def loads_a_csv(agent: Agent) -> None:
    (agent.project / "sales.csv").write_text("month,units\n1,1200\n2,3400\n3,5601\n")
    result = await agent.run(
        "import pandas as pd\nsales = pd.read_csv('sales.csv')\nint(sales.units.sum())"
    )
    assert text(result).strip() == "10201", result


async def plots_it(agent: Agent) -> None:
    result = await agent.run("sales.plot(x='month', y='units')")
    images = [block for block in result["content"] if block["type"] == "image"]
    assert [image["mimeType"] for image in images] == ["image/png"], text(result)
    assert base64.b64decode(images[0]["data"]).startswith(b"\x89PNG\r\n\x1a\n")


async def is_told_of_a_jobs_end(agent: Agent) -> None:
    task = await agent.start_job("finish")
    (agent.project / "finish").touch()
    if agent.pushes:
        push = await agent.pushes.get()
        assert (
            push.meta.items() >= {"kind": "task_done", "task_id": str(task), "error": "0"}.items()
        ), push
    result = await agent.call("wait", task_id=task, timeout=PATIENCE_S)
    assert result["_meta"]["done"] and not result.get("isError") and "job ended" in text(result), (
        result
    )


async def cancels_another(agent: Agent) -> None:
    task = await agent.start_job("never")
    result = await agent.call("cancel", task_id=task)
    assert "stopped" in text(result).lower(), result
    result = await agent.call("get_task", task_id=task)
    assert result["_meta"]["done"] and "job ended" not in text(result), result
    assert "(3, 2)" in text(await agent.run("sales.shape")), "the session lost its state"


async def gets_progress(agent: Agent) -> None:
    # The SDK sends a token when it has a callback. Nothing but a progress notification lets this
    # job end.
    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        (agent.project / "progressed").touch()

    await agent.run(JOB.format(gate="progressed"), on_progress)


async def reads_the_guide(agent: Agent) -> None:
    guide = wire(await agent.session.read_resource("repld://docs/guide"))
    assert "exec" in guide["contents"][0]["text"], guide


STEPS = [
    connects,
    loads_a_csv,
    plots_it,
    is_told_of_a_jobs_end,
    cancels_another,
    gets_progress,
    reads_the_guide,
]


async def act(project: Path, env: dict[str, str]) -> None:
    entry = json.loads((project / ".mcp.json").read_text())["mcpServers"]["repld"]
    server = StdioServerParameters(
        command=entry["command"], args=entry["args"], cwd=project, env=env
    )
    async with stdio_client(server) as (read, write):
        agent = Agent(read, write, project)
        async with agent.session:
            for step in STEPS:
                print(step.__name__, flush=True)
                await asyncio.wait_for(step(agent), PATIENCE_S)


def main(repld: Path, project: Path, python: Path) -> None:
    # The config names `repld` without a path.
    env = {**os.environ, "PATH": f"{repld.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([repld, "init", "--python", python], cwd=project, env=env, check=True)
    try:
        asyncio.run(act(project, env))
    finally:
        subprocess.run([repld, "stop"], cwd=project, env=env, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
