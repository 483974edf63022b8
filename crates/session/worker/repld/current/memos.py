"""Recognises a cache that is written by hand: work that is skipped once its result is there."""

from __future__ import annotations

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from repld.current import effects, outline
from repld.current.outline import Chain

_LOOKUP_ERRORS = {"AttributeError", "KeyError", "LookupError", "NameError"}
FILLERS = {"extend", "put", "set", "setdefault", "update"}


class Memo:
    """`work` is skipped while `place` has a value, or for a table, while it has the key."""

    def __init__(self, place: Chain, work: list[Any], stores: list[tuple[Chain, Any]]) -> None:
        self.place = place
        # If not, the work may call a function that does.
        self.fills_it = any(stored == place for stored, _ in stores)
        self.only_sets_flags = bool(stores) and all(type(it) is ast.Constant for _, it in stores)
        # What is done with the result is done each time.
        self._work = [each for each in work if not (self.fills_it and _only_returns(each))]

    def shape(self) -> object:
        return effects.shape_without_logging(self._work)

    @functools.cached_property
    def _parts(self) -> list[ast.AST]:
        return [part for statement in self._work for part in ast.walk(statement)]

    @functools.cached_property
    def callees(self) -> set[Chain]:
        return {outline.chain_of(part.func) for part in self._parts if isinstance(part, ast.Call)}

    @functools.cached_property
    def names(self) -> set[str]:
        names = {part.id for part in self._parts if isinstance(part, ast.Name)}
        names |= {part.attr for part in self._parts if isinstance(part, ast.Attribute)}
        return names - {self.place[-1]}


@functools.lru_cache(1 << 15)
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
        waiting += _inner(node)
    return found


def _memos_of(function: Any) -> Iterator[Memo]:
    statements = _statements_in(function.body)
    # Such as the `found` of `found = cache.get(key)`.
    copies: dict[Chain, Chain] = {
        (target.id,): _place_read(part.value)
        for part in reversed(statements)
        for target in _targets(part)
        if isinstance(target, ast.Name) and _place_read(part.value)
    }
    stores = [(each.lineno, store) for each in statements for store in _stores(each, copies)]
    skipped = [each for statement in statements for each in _skipped_by(statement, statements)]
    # Python calls these only for what is not there.
    if function.name in ("__getattr__", "__missing__"):
        places = {place for _, (place, _) in stores}
        whole = [place for place in places if not place[1:] or place[-1] == "__dict__"]
        skipped += [(place, function.body) for place in whole]
    for tested, block in skipped:
        if tested and block:
            lines = range(min(it.lineno for it in block), max(it.end_lineno for it in block) + 1)
            yield Memo(copies.get(tested, tested), block, [it for at, it in stores if at in lines])


def _statements_in(body: list[Any]) -> list[Any]:
    """At any depth, but for those of the functions and classes that it defines."""
    found = list(body)
    for node in found:
        if not isinstance(node, (*outline.FUNCTIONS, ast.ClassDef)):
            found += _inner(node)
    return [node for node in found if isinstance(node, ast.stmt)]


def _inner(node: Any) -> list[Any]:
    blocks = ("body", "orelse", "handlers", "finalbody", "cases")
    return [each for block in blocks for each in getattr(node, block, ())]


def _only_returns(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return) and not any(_stores(statement, {}))


def _targets(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.AnnAssign) and node.value:
        return [node.target]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [each for target in targets for each in getattr(target, "elts", [target])]


def _stores(node: Any, copies: dict[Chain, Chain]) -> Iterator[tuple[Chain, ast.expr]]:
    """Each place that a statement sets or adds to, and the value."""
    value: Any = getattr(node, "value", None)
    for target in _targets(node):
        place = _place_read(target)
        yield copies.get(place, place) if isinstance(target, ast.Subscript) else place, value
    callee = outline.chain_of(value.func) if isinstance(value, ast.Call) else ()
    if callee == ("setattr",) and value.args:
        yield _place_read(value), value.args[-1]
    elif callee[1:] and callee[-1] in FILLERS:
        yield copies.get(callee[:-1], callee[:-1]), value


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
