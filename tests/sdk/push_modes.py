"""Both `--push` modes against each mode of the official MCP SDK 2.x.

Usage: push_modes.py REPLD PROJECT
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, Literal

from mcp import Client, StdioServerParameters
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from mcp_types import CallToolResult, Request, RequestParams, Result

MODERN = "2026-07-28"
JOB = (
    "import os, time\nnotify('hello'); print('began')\n"
    "while not os.path.exists('go'): time.sleep(.01)\n7"
)
repld, project = sys.argv[1], Path(sys.argv[2])


class Created(Result):
    result_type: Literal["task"] = "task"
    task_id: str


class Polled(Result):
    status: str = ""
    result: dict[str, Any] | None = None


class Which(RequestParams):
    task_id: str


class Tasks(ClientExtension):
    identifier = "io.modelcontextprotocol/tasks"
    cancels = False
    followed = 0

    def claims(self):
        return [ResultClaim(result_type="task", model=Created, resolve=self.follow)]

    async def follow(self, created: Created, context: ClaimContext) -> CallToolResult:
        async def send(method):
            request = Request[Which, str](method=method, params=Which(task_id=created.task_id))
            return await context.session.send_request(request, Polled)

        self.followed += 1
        assert (await send("tasks/get")).status == "working"
        if self.cancels:
            await send("tasks/cancel")
            assert (await send("tasks/get")).status == "cancelled"
            return CallToolResult(content=[])
        (project / "go").touch()
        while (polled := await send("tasks/get")).status == "working":
            await asyncio.sleep(0.02)
        return CallToolResult.model_validate(polled.result)


async def check(push: str, mode: str) -> None:
    tasks, is_modern = Tasks(), push == "tasks" and mode != "legacy"
    server = StdioServerParameters(
        command=repld, args=["bridge", "--push", push], cwd=project, env=dict(os.environ)
    )
    async with Client(server, mode=mode, extensions=[tasks]) as client:
        assert (client.protocol_version == MODERN) == is_modern, client.protocol_version
        assert (
            (await client.call_tool("exec", {"code": "6 * 7", "timeout": 60}))
            .content[0]
            .text.startswith("42")
        )
        assert "exec" in (await client.read_resource("repld://docs/guide")).contents[0].text
        job = {
            "code": JOB,
            "timeout": 0.2,
        }
        text = (await client.call_tool("exec", job)).content[0].text
        assert tasks.followed == is_modern
        if not is_modern:
            assert "still running" in text, text
            await client.call_tool("cancel", {})
            return
        assert "began\n7" in text and "still running" not in text and text.count("hello") == 1, text
        (project / "go").unlink()
        tasks.cancels = True
        await client.call_tool("exec", job)
        assert tasks.followed == 2
        async with client.listen(tools_list_changed=True) as changes:
            name = f"tool_{len(mode)}"
            (project / "gists" / f"{name}.py").write_text(f"def _tool_{name}(): return 1")
            await anext(aiter(changes))
            assert name in [tool.name for tool in (await client.list_tools()).tools]


(project / "gists").mkdir()
for push, mode in [
    ("channel", "auto"),
    ("channel", "legacy"),
    ("tasks", "legacy"),
    ("tasks", "auto"),
    ("tasks", MODERN),
]:
    print(push, mode, file=sys.stderr)
    asyncio.run(asyncio.wait_for(check(push, mode), 60))
