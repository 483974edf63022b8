"""All that the bridge sends, against the TypeScript SDK, the MCP schema and JSON Schema's own."""

import json
import os
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from mcp_types import methods

from . import odd_gists
from .clients import Agent

VERSION = "2025-11-25"
SUITE = Path(os.environ["NODE_PATH"]).parent / "jsonschema-4.25.1/json/tests"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlE"
    "QVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
IMAGE = f"""
class Pixel:
    def _repr_png_(self): return __import__("base64").b64decode("{PIXEL}")
Pixel()"""


class Sdk(Agent):
    name = "sdk"

    def set_up(self):
        pass

    def converse(self, *steps):
        """Returns each message from the bridge under its method, once the schema has passed it."""
        program = Path(__file__).with_name("sdk_client.cjs")
        seen = {}
        for line in self.run("node", program, json.dumps(steps)).stdout.split("\n")[:-1]:
            record = json.loads(line)
            message = record["message"]
            method = record["answers"] or message["method"]
            if record["answers"]:
                methods.validate_server_result(method, VERSION, message["result"])
            elif "id" in message:
                methods.parse_server_request(method, VERSION, message["params"])
            elif method != "notifications/claude/channel":
                methods.parse_server_notification(method, VERSION, message.get("params"))
            seen.setdefault(method, []).append(message.get("result"))
        return seen


def call(tool, **arguments):
    return "callTool", {"name": tool, "arguments": arguments}


def names_of_valid(tools):
    """Also holds the tools to what Anthropic's API asks of them."""
    for tool in tools:
        schema = tool["inputSchema"]
        Draft202012Validator.check_schema(schema, format_checker=None)
        assert not {"anyOf", "oneOf", "allOf"} & set(schema), tool
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
    return {tool["name"] for tool in tools}


@pytest.mark.quick
@pytest.mark.clients([Sdk])
def test_every_kind_of_message_is_valid(agent):
    gist_tools = odd_gists.write(agent)
    seen = agent.converse(
        ("listTools", {}),
        ("listResources", {}),
        ("readResource", {"uri": "repld://docs/guide"}),
        ("readResource", {"uri": "repld://gists/typed"}),
        call("exec", code=IMAGE, timeout=60),
        call("exec", code="1 / 0"),
        call("exec", nonsense=1),
        call("exec", code="notify('x'); confirm('Go?')", timeout=60),
        call("exec", code="ask('Name?')", timeout=60),
        call("exec", code="choose('Which?', ['a', 'b'])", timeout=60),
        call("exec", code="open('gists/new.py', 'w').write('def _tool_new(): pass')"),
        call("exec", code="import time; time.sleep(3)", timeout=60),
        call("spaced", **{"first name": "Ada"}),
        call("session", action="list"),
        call("wait", timeout=0),
        ("listTools", {}),
    )
    assert names_of_valid(seen["tools/list"][0]["tools"]) >= {"exec", "browser_fetch", *gist_tools}
    assert seen["tools/call"][0]["content"][1]["type"] == "image"
    assert len(seen["elicitation/create"]) == 3
    for method in ("claude/channel", "progress", "tools/list_changed"):
        assert f"notifications/{method}" in seen


@pytest.mark.clients([Sdk])
@pytest.mark.parametrize("draft", ["draft3", "draft4", "draft7", "draft2019-09", "draft2020-12"])
def test_no_schema_of_the_json_schema_suite_spoils_the_list(agent, draft):
    """Each of its schemas, and each of its instances as a would-be schema."""
    expected = {"exec"}
    for number, path in enumerate(sorted((SUITE / draft).rglob("*.json"))):
        schemas = []
        for group in json.loads(path.read_text()):
            schemas += [group["schema"], {"properties": {"a": group["schema"]}}]
            schemas += [{"properties": {"a": case["data"]}} for case in group["tests"]]
        named = {f"s{number}_{place}": schema for place, schema in enumerate(schemas)}
        agent.write(agent.project / f"gists/g{number}.py", odd_gists.declaring(named))
        expected |= set(named)
    assert len(expected) > 100
    offered = names_of_valid(agent.converse(("listTools", {}))["tools/list"][0]["tools"])
    # A gist that is not offered must be reported.
    problems = agent.run("repld", "gist", "--list")
    for name in expected - offered:
        assert f"g{name[1:].split('_')[0]}.py" in problems.stdout + problems.stderr
