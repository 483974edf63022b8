"""Asks the daemon to carry out one of the browser's operations."""

from __future__ import annotations

from typing import Any

from repld.core import calls

# Whether this session can have been given a credential.
has_been_answered = False


class BrowserTimeout(TimeoutError, RuntimeError):
    """No tab or element came in time."""


class NoChrome(ConnectionError, RuntimeError):
    """Chrome cannot be reached."""


def _also_a_runtime_error(error: OSError) -> Exception:
    """That is what repld-tool's gists catch before they open a tab."""
    return (BrowserTimeout if isinstance(error, TimeoutError) else NoChrome)(*error.args)


def ask(operation: str, /, **arguments: object) -> Any:
    global has_been_answered
    try:
        answer = calls.call("browser", **{operation: arguments})
    except (TimeoutError, ConnectionError) as error:
        raise _also_a_runtime_error(error) from None
    has_been_answered = True
    return answer


async def ask_async(operation: str, /, **arguments: object) -> Any:
    global has_been_answered
    try:
        answer = await calls.call_async("browser", **{operation: arguments})
    except (TimeoutError, ConnectionError) as error:
        raise _also_a_runtime_error(error) from None
    has_been_answered = True
    return answer


def masked(text: str) -> str:
    """Without the credentials that the browser has seen."""
    if not has_been_answered:
        return text
    return str(ask("mask", text=text.encode(errors="backslashreplace").decode()))
