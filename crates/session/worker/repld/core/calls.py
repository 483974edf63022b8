"""Asks the daemon for something, and waits for its answer."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from repld.core import cells, tasks, wire
from repld.core.unmocked import os
from repld.core.waits import Wait

_ids = itertools.count(1)


class Declined(Exception):
    """A person declined to answer a gate."""


def number_from(first: int) -> None:
    """A scratch copy's calls must not be taken for its session's."""
    global _ids
    _ids = itertools.count(first)


@contextmanager
def _request(
    name: str, fields: wire.Message, on_response: Callable[[Any], object]
) -> Iterator[None]:
    if os.getpid() != cells.worker_pid:
        raise RuntimeError("this works only in the session's own process, not in a forked child")
    number = next(_ids)
    wire.awaited_responses[number] = on_response
    try:
        wire.send("call", id=number, task=tasks.current().number, call={name: fields})
        yield
    finally:
        if wire.awaited_responses.pop(number, None):
            wire.send("withdraw", id=number)


def _unwrap(response: wire.Message) -> Any:
    if "Err" in response:
        error = response["Err"]
        raise getattr(builtins, error["class"], Declined)(error["message"])
    return response["Ok"]


def call(name: str, /, **fields: object) -> Any:
    wait = Wait()
    with _request(name, fields, wait.resolve):
        return _unwrap(wait.block())


async def call_async(name: str, /, **fields: object) -> Any:
    import asyncio

    loop = asyncio.get_running_loop()
    future = loop.create_future()

    def resolve(response: object) -> None:
        if not future.done():
            future.set_result(response)

    with _request(
        name,
        fields,
        lambda response: loop.is_closed() or loop.call_soon_threadsafe(resolve, response),
    ):
        return _unwrap(await future)
