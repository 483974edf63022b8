"""Pairs the statements of a module's new text with those of the old."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable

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
    old: list[Statement],
    new: list[Statement],
    earlier: dict[Statement, Statement],
    read_by_calls: Callable[[Statement], set[str]],
) -> dict[Statement, str]:
    """The statements that now get a name from another of those that were there before, or none."""
    kept = set(earlier.values())
    now = [earlier[statement] for statement in new if statement in earlier]
    before = [statement for statement in old if statement in kept]
    if now == before:
        return {}
    names = {statement: _looked_up_by(statement, read_by_calls) for statement in before}
    old_providers, new_providers = _providers(before, names), _providers(now, names)
    return {
        statement: name
        for statement, was in earlier.items()
        for name in sorted(names[was])
        if old_providers[was].get(name) is not new_providers[was].get(name)
    }


def _looked_up_by(statement: Statement, read_by_calls: Callable[[Statement], set[str]]) -> set[str]:
    """As it runs, with a class's body. Annotations are left out, as they may never be evaluated."""
    is_annotated = statement.is_function or isinstance(statement.node, ast.AnnAssign)
    names = statement.needs() if is_annotated else {chain[0] for chain in statement.reads}
    of_members = (_looked_up_by(member, read_by_calls) for member in statement.members)
    return names.union(read_by_calls(statement), *of_members)


def _providers(
    statements: list[Statement], names: dict[Statement, set[str]]
) -> dict[Statement, dict[str, Statement]]:
    """For each statement and each of its names, the last one before it to bind that."""
    latest: dict[str, Statement] = {}
    providers = {}
    for statement in statements:
        providers[statement] = {name: latest[name] for name in names[statement] & latest.keys()}
        latest.update(dict.fromkeys(statement.binds, statement))
    return providers
