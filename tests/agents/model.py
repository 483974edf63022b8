"""A model that plays scripts, over the three APIs that the clients speak."""

import itertools
import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

PATIENCE = 90
TAG = re.compile(r"play-script-\d+")


def until(test, what, seconds=PATIENCE):
    """The first true result of `test`. `what` may be a function, to describe a failure late."""
    deadline = time.monotonic() + seconds
    while not (result := test()):
        if time.monotonic() > deadline:
            raise TimeoutError(what() if callable(what) else what)
        time.sleep(0.02)
    return result


class Call(NamedTuple):
    tool: str
    arguments: dict | str
    namespace: str | None = None


class Message(NamedTuple):
    """`role` is system, user, assistant or tool."""

    role: str
    text: str


@dataclass
class Request:
    body: dict
    messages: list[Message]
    arrived: float = field(default_factory=time.monotonic)

    def text(self, *roles):
        return "\n".join(m.text for m in self.messages if not roles or m.role in roles)

    def news(self, *roles):
        """What was added since the model last spoke."""
        added = itertools.takewhile(lambda m: m.role != "assistant", reversed(self.messages))
        return "\n".join(m.text for m in list(added)[::-1] if not roles or m.role in roles)


Step = str | Call | Callable[[Request], "Step"]


@dataclass
class Script:
    """One conversation, known by the tag in its user's words. A text ends the turn."""

    tag: str
    steps: deque[Step] = field(default_factory=deque)
    requests: list[Request] = field(default_factory=list)

    def answer(self, request):
        step = self.steps.popleft() if self.steps else "Noted."
        self.requests.append(request)
        while callable(step):
            step = step(request)
        return step

    def results(self):
        return [m.text for m in self.requests[-1].messages if m.role == "tool"]


def text_of(content):
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return content["text"] if "text" in content else json.dumps(content)
    return content or ""


class Anthropic:
    @staticmethod
    def read(body):
        yield Message("system", text_of(body.get("system")))
        for message in body["messages"]:
            content = message["content"]
            for block in content if isinstance(content, list) else [content]:
                if isinstance(block, dict) and block["type"] == "tool_result":
                    yield Message("tool", text_of(block.get("content")))
                else:
                    yield Message(message["role"], text_of(block))

    @staticmethod
    def write(step, number):
        if isinstance(step, Call):
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": step}
        usage = {"input_tokens": 10, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        reason = "tool_use" if isinstance(step, Call) else "end_turn"
        yield {"type": "message_start", "message": {**message, "model": "script", "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class OpenAI:
    @staticmethod
    def read(body):
        yield Message("system", text_of(body.get("instructions")))
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "message":
                yield Message(item["role"].replace("developer", "system"), text_of(item["content"]))
            elif kind == "agent_message":
                yield Message("user", text_of(item["content"]))
            elif kind.endswith("_output"):
                yield Message("tool", text_of(item.get("output")))
            else:
                yield Message("assistant" if kind.endswith("_call") else "system", text_of(item))

    @staticmethod
    def write(step, number):
        if not isinstance(step, Call):
            content = [{"type": "output_text", "text": step}]
            item = {"type": "message", "role": "assistant", "content": content}
        elif isinstance(step.arguments, str):
            item = {"type": "custom_tool_call", "name": step.tool, "input": step.arguments}
        else:
            item = {"type": "function_call", "name": step.tool, "namespace": step.namespace}
            item["arguments"] = json.dumps(step.arguments)
        item |= {"call_id": f"call_{number}"} if isinstance(step, Call) else {"id": f"m{number}"}
        usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


class Google:
    @staticmethod
    def read(body):
        yield Message("system", text_of(body.get("systemInstruction", {}).get("parts")))
        for content in body["contents"]:
            for part in content["parts"]:
                if response := part.get("functionResponse"):
                    yield Message("tool", text_of(list(response["response"].values())))
                else:
                    yield Message(content["role"].replace("model", "assistant"), text_of(part))

    @staticmethod
    def write(step, number):
        if isinstance(step, Call):
            part = {"functionCall": {"name": step.tool, "args": step.arguments}}
        else:
            part = {"text": step}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 10, "totalTokenCount": 11}
        yield {"candidates": [candidate], "usageMetadata": usage}


def is_aside(request):
    """Clients also ask for titles, suggestions and summaries, which are no turn of the script."""
    body = request.body
    has_tools = body.get("tools") or "additional_tools" in request.text("system")
    wants_json = "json_schema" in json.dumps(body.get("text"))
    asks = ("SUGGESTION MODE", "create a detailed summary", "CHECKPOINT COMPACTION")
    return not has_tools or wants_json or any(ask in request.news() for ask in asks)


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        # Turns of a conversation that no test started.
        self.strays = []
        self.numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        tag = f"play-script-{next(self.numbers)}"
        self.scripts[tag] = Script(tag, deque(steps))
        return self.scripts[tag]

    def answer(self, request):
        tags = TAG.findall(request.text("user"))
        if is_aside(request):
            # A summary has to keep the tag.
            return " ".join(["Summary.", *tags[-1:]])
        if not tags:
            self.strays.append(request)
            return "Noted."
        return self.scripts[tags[-1]].answer(request)

    def handle_error(self, request, client_address):
        """A client that exits drops its requests."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count" in self.path:
            return self.send("application/json", '{"input_tokens": 10, "totalTokens": 10}')
        api = Google if "contents" in body else OpenAI if "input" in body else Anthropic
        step = self.server.answer(Request(body, list(api.read(body))))
        events = list(api.write(step, next(self.server.numbers)))
        if self.path.endswith(":generateContent"):
            return self.send("application/json", json.dumps(events[0]))
        stream = ""
        for event in events:
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        self.send("text/event-stream", stream)

    def send(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
