"""The floor for browser servers: Chrome's own protocol, with network events on and nothing kept."""

import itertools
import json
from http.client import HTTPConnection

from websockets.sync.client import connect

from .harness import Place
from .rpc import Json

TIMEOUT_S = 60
CENTRE = (
    "(r => [r.x + r.width / 2, r.y + r.height / 2])"
    "(document.querySelector({}).getBoundingClientRect())"
)


class RawCdp:
    def __init__(self, place: Place, port: int, url: str) -> None:
        http = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)
        http.request("PUT", "/json/new")
        address = json.load(http.getresponse())["webSocketDebuggerUrl"]
        http.close()
        self.socket = connect(address, max_size=None, max_queue=None, compression=None, proxy=None)
        self.ids = itertools.count(1)
        self.loaded = False
        self.command("Page.enable")
        self.command("Network.enable")
        self.navigate(url)

    def receive(self) -> Json:
        message: Json = json.loads(self.socket.recv(TIMEOUT_S))
        self.loaded |= message.get("method") == "Page.loadEventFired"
        return message

    def command(self, method: str, **params: object) -> Json:
        self.socket.send(
            json.dumps({"id": (sent := next(self.ids)), "method": method, "params": params})
        )
        while (message := self.receive()).get("id") != sent:
            pass
        if "error" in message:
            raise RuntimeError(f"Chrome refused {method}: {message['error']}")
        result: Json = message["result"]
        return result

    def navigate(self, url: str) -> str:
        self.loaded = False
        self.command("Page.navigate", url=url)
        while not self.loaded:
            self.receive()
        return url

    def evaluate(self, expression: str) -> str:
        reply = self.command(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        return json.dumps(reply["result"].get("value"))

    def button(self) -> str:
        return "button"

    def click(self, button: str) -> str:
        x, y = json.loads(self.evaluate(CENTRE.format(json.dumps(button))))
        for kind in ("mousePressed", "mouseReleased"):
            self.command(
                "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1
            )
        return self.evaluate("document.body.innerText")

    def tree(self) -> str:
        nodes = self.command("Accessibility.getFullAXTree")["nodes"]
        return "\n".join(node.get("name", {}).get("value", "") for node in nodes)

    def find(self, part: str) -> None:
        return None

    def body(self, listed: str) -> None:
        return None

    def close(self) -> None:
        self.socket.close()
