"""The decorators that make triggers: `every`, `watch` and `webhook`."""

from __future__ import annotations

import base64
import builtins
import functools
import json
import os
import time
import types
import weakref
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl

from repld.api import background, namesakes
from repld.api.headers import Headers
from repld.api.trigger import Call, Trigger, live
from repld.core import wire

Function = Callable[..., Any]
_webhooks: weakref.WeakValueDictionary[str, Trigger] = weakref.WeakValueDictionary()


class Request:
    """An HTTP request to a webhook."""

    def __init__(self, fields: wire.Message) -> None:
        self.method: str = fields["method"]
        self.query = dict(parse_qsl(fields["query"], keep_blank_values=True))
        self.headers = Headers(fields["headers"])
        self.body = base64.b64decode(fields["body"])

    def json(self) -> Any:
        return json.loads(self.body)

    def __reduce__(self) -> tuple[object, ...]:
        return types.SimpleNamespace, (), vars(self)

    def __repr__(self) -> str:
        return f"<{self.method} request, {len(self.body)} bytes>"


def fire(query: int, task: int, payload: Any) -> None:
    """Answers true once the handler's call has ended, and false if it never will."""

    def answer(has_ended: bool) -> None:
        wire.send("answer", id=query, value=has_ended)

    trigger = live.get(task)
    if trigger is None:
        answer(False)
        return
    argument = Request(payload) if trigger.kind == "webhook" else payload
    trigger.fire(Call(argument, answer))


def _register(
    kind: str, label: str, function: Function, source: dict[str, object]
) -> tuple[Trigger, Any]:
    if not callable(function):
        raise TypeError(f"a trigger needs a function, not {type(function).__name__}")
    trigger = Trigger(kind, label, function, source)
    vars(trigger.handle)["cancel"] = _Cancel(namesakes.add(trigger))
    return trigger, trigger.handle


class _Cancel:
    """Stops every trigger of one function."""

    def __init__(self, triggers: dict[tuple[str, str], Trigger]) -> None:
        self._triggers = triggers

    def __call__(self) -> None:
        for trigger in list(self._triggers.values()):
            trigger.cancel()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A function that is pickled by value leaves its trigger behind."""
        return bool, ()


def _given_a_tab(function: Function, glob: str) -> Function:
    from repld.api.browser import browser

    @functools.wraps(function)
    async def call() -> object:
        result = function(await browser.get(glob))
        return await result if isinstance(result, Awaitable) else result

    return call


class _Every:
    def __call__(
        self, seconds: float, *, label: str | None = None, delay: float = 0, tab: str | None = None
    ) -> Callable[[Function], Any]:
        """Calls the function after `delay`, then every `seconds`.

        What it returns, other than None, is pushed. With `tab`, a glob, it is passed the tab that
        matches at that time.
        """
        if not isinstance(seconds, (int, float)) or not 0 < seconds < 1e9 or not 0 <= delay < 1e9:
            raise ValueError(
                f"write @every(SECONDS) with a number above 0, not {seconds!r} (delay={delay!r})"
            )

        def decorate(function: Function) -> Any:
            name = str(label or background.name_of(function))
            if tab is not None:
                function = _given_a_tab(function, tab)
            trigger, handle = _register("every", name, function, {"every": seconds})
            trigger.seconds = seconds
            trigger.due = time.monotonic() + delay
            trigger.start()
            return handle

        return decorate

    def list(self) -> builtins.list[Trigger]:
        """The live tickers, each with `.label`, `.seconds`, `.task_id` and `.cancel()`."""
        return [trigger for trigger in builtins.list(live.values()) if trigger.kind == "every"]

    def cancel_all(self) -> None:
        for trigger in self.list():
            trigger.cancel()


every = _Every()


def watch(glob: str | os.PathLike[str]) -> Callable[[Function], Any]:
    """Calls the function with the absolute paths that changed.

    What it returns, other than None, is pushed.
    """
    if callable(glob):
        raise TypeError('write @watch("GLOB")')
    source = {"folder": os.getcwd(), "glob": os.path.expanduser(glob)}

    def decorate(function: Function) -> Any:
        trigger, handle = _register(
            "file_changed", background.name_of(function), function, {"watch": source}
        )
        trigger.start()
        return handle

    return decorate


def webhook(name: str) -> Callable[[Function], Any]:
    """Calls the function with each HTTP request to its `.url`.

    What it returns, other than None, is pushed.
    """
    if not isinstance(name, str):
        raise TypeError('write @webhook("NAME")')

    def decorate(function: Function) -> Any:
        trigger, handle = _register("webhook", name, function, {"webhook": name})
        if (old := _webhooks.get(name)) and old.task.number in live:
            old.cancel()
        _webhooks[name] = trigger
        trigger.start()
        return handle

    return decorate
