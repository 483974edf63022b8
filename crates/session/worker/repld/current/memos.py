"""Recognises a cache that is written by hand: work that is skipped once its result is there."""

from __future__ import annotations

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from repld.current import outline
from repld.current.outline import Chain

_LOOKUP_ERRORS = {"AttributeError", "KeyError", "LookupError", "NameError"}


class Memo:
    """`work` is skipped while `place` has a value, or for a table, while it has the key."""

    def __init__(self, place: Chain, is_table: bool, work: list[Any], value: ast.expr) -> None:
        self.place = place
        self.is_table = is_table
        self.is_flag = isinstance(value, ast.Constant)
        self.shape = outline.shape(work)
        parts = [part for statement in work for part in ast.walk(statement)]
        self.names = {part.id for part in parts if isinstance(part, ast.Name)}
        self.names |= {part.attr for part in parts if isinstance(part, ast.Attribute)}
        self.callees = {outline.chain_of(part.func) for part in parts if isinstance(part, ast.Call)}


@functools.lru_cache(4096)
def memos_in(text: str | bytes, function_name: str) -> dict[int, list[Memo]]:
    """Those of each function with that name, by its first line."""
    definitions = _definitions(text).get(function_name, ())
    return {outline.first_line(node): list(_memos_of(node)) for node in definitions}


@functools.lru_cache(16)
def _definitions(text: str | bytes) -> dict[str, list[Any]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            waiting: list[Any] = [ast.parse(text)]
    except SyntaxError:
        # A cell with magics, or a file for a loader of its own.
        return {}
    found = defaultdict(list)
    for node in waiting:
        if isinstance(node, outline.FUNCTIONS):
            found[node.name].append(node)
        for block in ("body", "orelse", "handlers", "finalbody"):
            waiting += getattr(node, block, ())
    return found


def _memos_of(function: Any) -> Iterator[Memo]:
    parts: list[Any] = [part for each in function.body for part in outline.executed(each)]
    statements = [part for part in parts if isinstance(part, ast.stmt)]
    # Such as the `found` of `found = cache.get(key)`.
    copies: dict[Chain, Chain] = {
        (target.id,): _place_read(part.value)
        for part in reversed(parts)
        for target in _targets(part)
        if isinstance(target, ast.Name) and _place_read(part.value)
    }
    skipped = [each for statement in statements for each in _skipped_by(statement, statements)]
    for statement in statements:
        for place, is_table, value in _stores(statement):
            # Python calls these only for what is not there.
            is_missing = is_table and function.name in ("__getattr__", "__missing__")
            for tested, block in [(place, function.body)] if is_missing else skipped:
                is_about_it = place in (tested, copies.get(tested))
                if is_about_it and (work := _up_to(statement, block, value)):
                    yield Memo(place, is_table, work, value)
                    break


def _up_to(store: ast.stmt, block: list[Any], value: ast.expr) -> list[Any]:
    """The work that leads to the store, if that is in the block. A flag may be set first."""
    if not any(each.lineno <= store.lineno <= each.end_lineno for each in block):
        return []
    is_flag = isinstance(value, ast.Constant)
    return [each for each in block if is_flag or each.lineno <= store.lineno]


def _targets(node: Any) -> list[ast.expr]:
    if isinstance(node, (ast.AnnAssign, ast.NamedExpr)) and node.value:
        return [node.target]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [each for target in targets for each in getattr(target, "elts", [target])]


def _stores(statement: Any) -> Iterator[tuple[Chain, bool, ast.expr]]:
    """Each place, whether it is a table, and the value."""
    value: Any = getattr(statement, "value", None)
    for target in _targets(statement):
        if place := _place_read(target):
            yield place, isinstance(target, ast.Subscript), value
    callee = outline.chain_of(value.func) if isinstance(value, ast.Call) else ()
    if callee == ("setattr",) and len(value.args) == 3 and (place := _place_read(value)):
        yield place, place[-1] == "__dict__", value.args[2]
    elif callee[-1:] == ("setdefault",) and len(callee) > 1 and len(value.args) == 2:
        yield callee[:-1], True, value.args[1]


def _place_read(node: Any) -> Chain:
    """The variable, attribute or table that an expression looks in."""
    if isinstance(node, (ast.Subscript, ast.NamedExpr)):
        return _place_read(node.value)
    if not isinstance(node, ast.Call):
        return outline.chain_of(node)
    callee = outline.chain_of(node.func)
    if callee[-1:] in (("get",), ("setdefault",)):
        return callee[:-1]
    owner = outline.chain_of(node.args[0]) if node.args else ()
    if owner and callee in (("getattr",), ("hasattr",), ("setattr",), ("vars",)):
        name = getattr(node.args[1], "value", None) if node.args[1:] else None
        return (*owner, name if isinstance(name, str) else "__dict__")
    return ()


def _skipped_by(statement: Any, statements: list[Any]) -> Iterator[tuple[Chain, list[Any]]]:
    """Each place that a statement tests, and the statements that run only if that is empty."""
    body = getattr(statement, "body", [])
    returns = any(isinstance(each, ast.Return) for each in body + getattr(statement, "orelse", []))
    rest = [each for each in statements if each.lineno > statement.end_lineno] if returns else []
    value = getattr(statement, "value", None)
    if isinstance(statement, ast.If):
        for place, is_empty in _tests(statement.test):
            yield place, body if is_empty else statement.orelse + rest
    elif _catches_a_miss(statement):
        handling = [each for handler in getattr(statement, "handlers", ()) for each in handler.body]
        for each in body:
            yield _place_read(getattr(each, "value", None)), handling + rest
    elif isinstance(value, (ast.BoolOp, ast.IfExp)):
        test = value.test if isinstance(value, ast.IfExp) else value.values[0]
        yield from ((place, [statement]) for place, _ in _tests(test))
    elif isinstance(value, ast.Call) and outline.chain_of(value.func)[-1:] == ("setdefault",):
        yield _place_read(value), [statement]


def _catches_a_miss(statement: Any) -> bool:
    """By `except`, or by `with suppress(…)`."""
    caught = [handler.type for handler in getattr(statement, "handlers", ()) if handler.type]
    parts = (part for node in caught + getattr(statement, "items", []) for part in ast.walk(node))
    return any(isinstance(part, ast.Name) and part.id in _LOOKUP_ERRORS for part in parts)


def _tests(test: ast.expr) -> Iterator[tuple[Chain, bool]]:
    """Each place that a condition asks about, and whether it holds when that is empty."""
    if isinstance(test, ast.BoolOp):
        yield from (each for part in test.values for each in _tests(part))
    elif isinstance(test, ast.UnaryOp):
        yield from ((place, not is_empty) for place, is_empty in _tests(test.operand))
    elif not isinstance(test, ast.Compare):
        yield _place_read(test), False
    elif isinstance(test.ops[0], (ast.In, ast.NotIn)):
        yield _place_read(test.comparators[0]), isinstance(test.ops[0], ast.NotIn)
    elif isinstance(test.ops[0], (ast.Is, ast.IsNot)):
        yield _place_read(test.left), isinstance(test.ops[0], ast.Is)
