"""Calls a gist's tool: arguments from JSON to what the hints name, and the result back to JSON."""

from __future__ import annotations

import functools
import importlib
import json
import math
import types
import typing
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    MappingView,
    Sequence,
    Set,
)
from enum import Enum
from typing import Any

from repld.api import browser_calls, gists
from repld.api.gist_helpers import Image
from repld.core import streams, tasks


def call(task: tasks.Task, tool: dict[str, Any]) -> Callable[[], Coroutine[Any, Any, None]] | None:
    """Returns what is left to do on the loop, if the tool is async."""
    function = getattr(gists.load_for_tool(tool["gist"]), tool["function"])
    arguments = tool["arguments"]
    result = function(arguments) if tool["takes_dict"] else _call_typed(function, arguments)

    async def finish() -> None:
        value = await result if isinstance(result, Awaitable) else result
        _show(task, [item async for item in value] if isinstance(value, AsyncIterator) else value)

    if isinstance(result, (Awaitable, AsyncIterator)):
        return finish
    _show(task, result)
    return None


def _call_typed(function: Any, arguments: dict[str, Any]) -> Any:
    positional = []
    named = dict(arguments)
    for parameter, hint in _parameters(function):
        name = parameter.name
        if name in named:
            try:
                named[name] = _convert(named[name], hint)
            except (TypeError, ValueError) as error:
                raise ValueError(f"bad argument `{name}`: {error}") from None
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(named.pop(name, parameter.default))
    return function(*positional, **named)


@functools.lru_cache(64)
def _parameters(function: Any) -> list[tuple[Any, Any]]:
    import inspect

    scope = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        parameters = inspect.signature(function).parameters.values()
    except NameError:
        # From Python 3.14, hints are evaluated late, and may name what only a type checker imports.
        options: Any = {"annotation_format": importlib.import_module("annotationlib").Format.STRING}
        parameters = inspect.signature(function, **options).parameters.values()
    return [(parameter, _resolve(parameter.annotation, scope)) for parameter in parameters]


def _resolve(hint: Any, scope: dict[str, Any]) -> Any:
    """Evaluates a hint that is text. Python 3.9 cannot evaluate `|` between types."""
    import ast

    def evaluate(node: ast.expr) -> Any:
        union: Any = typing.Union
        if isinstance(node, ast.BinOp):
            return union[evaluate(node.left), evaluate(node.right)]
        if isinstance(node, ast.Subscript):
            return evaluate(node.value)[evaluate(node.slice)]
        if isinstance(node, ast.Tuple):
            return tuple(map(evaluate, node.elts))
        return eval(ast.unparse(node), scope)

    try:
        return evaluate(ast.parse(hint, mode="eval").body) if isinstance(hint, str) else hint
    except Exception:
        return Any


def _convert(value: Any, hint: Any) -> Any:
    """From JSON to what the hint names."""
    hint = getattr(hint, "__value__", hint)
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if value is None:
        return None
    if kind is typing.Annotated:
        return _convert(value, parts[0])
    if kind is typing.Literal:
        return _choose(value, parts)
    if kind in (typing.Union, getattr(types, "UnionType", typing.Union)):
        return _convert_to_any(value, [part for part in parts if part is not type(None)])
    if not isinstance(kind, type):
        return value
    if issubclass(kind, Enum):
        return _choose(value, list(kind))
    if isinstance(value, list) and kind in (list, tuple, set, frozenset, Sequence, Iterable):
        has_hint_per_item = kind is tuple and parts and ... not in parts
        item_hint = parts[0] if parts else Any
        hints = parts if has_hint_per_item else (item_hint,) * len(value)
        items = list(map(_convert, value, hints))
        return typing.cast(Any, kind)(items) if kind in (tuple, set, frozenset) else items
    if isinstance(value, dict) and kind in (dict, Mapping) and len(parts) == 2:
        return {_convert(key, parts[0]): _convert(item, parts[1]) for key, item in value.items()}
    home = kind.__module__.partition(".")[0]
    if isinstance(value, str) and home == "datetime" and hasattr(kind, "fromisoformat"):
        return kind.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(value, str) and home in ("pathlib", "uuid"):
        return typing.cast(Any, kind)(value)
    return value


def _choose(value: Any, options: Sequence[Any]) -> Any:
    spellings = [option.value if isinstance(option, Enum) else option for option in options]
    if value not in spellings:
        raise ValueError(f"it must be one of {spellings}")
    return options[spellings.index(value)]


def _convert_to_any(value: Any, hints: list[Any]) -> Any:
    if type(value) in hints:
        return value
    errors = []
    for hint in hints:
        try:
            if (converted := _convert(value, hint)) is not value:
                return converted
        except (TypeError, ValueError) as error:
            errors.append(error)
    if len(errors) == len(hints):
        raise errors[0]
    return value


def _plain(value: Any) -> Any:
    """Leaves only what JSON has a form for."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {_plain_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (Sequence, Set, Iterator, MappingView)) and not isinstance(
        value, (bytes, bytearray)
    ):
        return list(map(_plain, typing.cast(Any, value)))
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {
            field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return _plain(value.to_dict("records"))
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    return str(value)


def _plain_key(key: object) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _is_picture(value: object) -> bool:
    kind = type(value)
    return kind is Image or hasattr(kind, "_repr_png_") or hasattr(kind, "savefig")


def _text_of(value: object) -> str | None:
    """A picture is sent instead."""
    if _is_picture(value):
        from repld.adapters import display

        if isinstance(value, Image):
            display.display(value)
            return None
        if display.send_if_picture(value):
            return None
    value = value.value if isinstance(value, Enum) else value
    # A generator may print as it runs.
    return value if isinstance(value, str) else json.dumps(_plain(value), ensure_ascii=False)


def _show(task: tasks.Task, value: Any) -> None:
    is_mixed = isinstance(value, (list, tuple)) and any(map(_is_picture, value))
    texts = [text for text in map(_text_of, value if is_mixed else [value]) if text is not None]
    if texts:
        streams.emit_result(task, browser_calls.masked("\n".join(texts)))
