"""Pairs the statements of a module's new text with those of the old."""

from __future__ import annotations

import ast
from collections import defaultdict

from repld.current import outline
from repld.current.outline import Statement


def match(
    old: list[Statement], new: list[Statement]
) -> tuple[dict[Statement, Statement], list[Statement]]:
    """For each new statement that was there before, the old one. Then the old ones that are gone.

    One that has moved is still there, unless it has passed another that binds or changes the same
    name.
    """
    waiting: dict[object, list[tuple[int, Statement]]] = defaultdict(list)
    for index, statement in enumerate(old):
        waiting[statement.shape].append((index, statement))
    earlier = {}
    latest_use: dict[str, int] = {}
    for statement in new:
        names = statement.binds | statement.mutates
        candidates = waiting[statement.shape]
        if candidates and all(latest_use.get(name, -1) < candidates[0][0] for name in names):
            index, earlier[statement] = candidates.pop(0)
            latest_use.update(dict.fromkeys(names, index))
    kept = set(earlier.values())
    return earlier, [statement for statement in old if statement not in kept]


def has_same_value(old: Statement, new: Statement) -> bool:
    """Whether both evaluate one expression, whatever they do with the result."""
    kinds = (ast.Assign, ast.AnnAssign, ast.Expr)
    if not (isinstance(old.node, kinds) and isinstance(new.node, kinds) and old.node.value):
        return False
    return outline.shape(old.node.value) == outline.shape(new.node.value)


def match_annotated(
    new: list[Statement], earlier: dict[Statement, Statement], gone: list[Statement]
) -> None:
    """A module's variable stays as it is when only its annotation changes."""
    for statement in new:
        for old in gone if statement not in earlier and statement.target() else ():
            if old.target() == statement.target() and has_same_value(old, statement):
                earlier[statement] = old
                gone.remove(old)
                break


def moved_past_a_binder(
    old: list[Statement], new: list[Statement], earlier: dict[Statement, Statement]
) -> dict[Statement, str]:
    """The statements that now get a name from another of those that were there before."""
    before, now = _providers(old), _providers(new)
    return {
        statement: name
        for statement, was in earlier.items()
        for name, provider in now[statement].items()
        if provider in earlier and before[was].get(name, earlier[provider]) is not earlier[provider]
    }


def _providers(statements: list[Statement]) -> dict[Statement, dict[str, Statement]]:
    """For each statement and each name that it reads, the last one before it to bind that."""
    latest: dict[str, Statement] = {}
    providers = {}
    for statement in statements:
        names = {chain[0] for chain in statement.reads}
        providers[statement] = {name: latest[name] for name in names & latest.keys()}
        latest.update(dict.fromkeys(statement.binds, statement))
    return providers
