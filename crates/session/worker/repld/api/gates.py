"""Questions for a person.

Each takes repld-tool's `tab`, and never asks in that page, where a script could answer.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Generator, Iterable
from typing import Any, NoReturn

from repld.core import calls

_NO_DEFAULT: Any = object()


class _Unawaited(Coroutine[Any, Any, Any]):
    """What a gate gives async code.

    A bare coroutine is true, so a forgotten `await` would read as yes.
    """

    def __init__(self, asking: Coroutine[Any, Any, Any]) -> None:
        self._asking = asking

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._asking.__await__()

    def send(self, value: Any) -> Any:
        return self._asking.send(value)

    def throw(self, *error: Any) -> Any:
        return self._asking.throw(*error)

    def close(self) -> None:
        self._asking.close()

    def _refuse(self, *other: object) -> NoReturn:
        self._asking.close()
        raise TypeError(
            "in async code a gate must be awaited, as in `await confirm(...)`; "
            "no one has been asked"
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _refuse
    __str__ = __repr__ = __format__ = __add__ = __radd__ = __int__ = __len__ = __iter__ = _refuse

    def __hash__(self) -> int:
        # `gather` needs this, but `answer not in {"no"}` must not pass.
        return (
            id(self)
            if sys._getframe(1).f_globals.get("__name__", "").startswith("asyncio")
            else self._refuse()
        )


def _gate(
    question: dict[str, object],
    read: Callable[[Any], object],
    default: object,
    timeout: float | None,
) -> Any:
    if timeout is not None and not 0 <= timeout < float("inf"):
        raise ValueError(f"timeout is a number of seconds or None, not {timeout!r}")
    question.update(
        default=None if default is _NO_DEFAULT else str(default),
        timeout=None if timeout is None else float(timeout),
    )

    def answer(value: object) -> object:
        return default if value is None else read(value)

    async def ask_async() -> object:
        return answer(await calls.call_async("gate", **question))

    if "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop():
        return _Unawaited(ask_async())
    return answer(calls.call("gate", **question))


def ask(
    prompt: object,
    *,
    default: object = _NO_DEFAULT,
    timeout: float | None = None,
    tab: object = None,
) -> Any:
    """Asks a person for text.

    At the timeout it returns `default`, or raises TimeoutError if there is none.
    """
    return _gate({"kind": "ask", "prompt": str(prompt)}, str, default, timeout)


def confirm(
    prompt: object,
    *,
    default: object = _NO_DEFAULT,
    timeout: float | None = None,
    tab: object = None,
) -> Any:
    """Asks a person yes or no.

    At the timeout it returns `default`, or raises TimeoutError if there is none.
    """
    if default is not _NO_DEFAULT and not isinstance(default, (bool, type(None))):
        raise TypeError(f"the default of confirm is True or False, not {default!r}")
    return _gate({"kind": "confirm", "prompt": str(prompt)}, bool, default, timeout)


def choose(
    prompt: object,
    options: Iterable[object],
    *,
    default: object = _NO_DEFAULT,
    timeout: float | None = None,
    tab: object = None,
) -> Any:
    """Asks a person to pick an option, and returns it. `default` and `timeout` are as for `ask`."""
    choices = list(options)
    labels = list(map(str, choices))
    if not choices or isinstance(options, str) or len(set(labels)) < len(labels):
        raise ValueError("choose needs a list of options that read differently")
    return _gate(
        {"kind": "choose", "prompt": str(prompt), "options": labels},
        choices.__getitem__,
        default,
        timeout,
    )
