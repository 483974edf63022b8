"""A module's text as the statements that run when it is imported, in a form to compare."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
MUTATORS = {"add", "append", "extend", "insert", "setdefault", "update"}
_DESTRUCTIVE = {"appendleft", "clear", "discard", "pop", "popitem", "popleft", "remove", "sort"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
Chain = tuple[str, ...]


def shape(
    node: Any, with_lambdas: bool = True, is_left_out: Callable[[Any], bool] | None = None
) -> object:
    """Equal for code that means the same, wherever it stands. Functions' bodies are left out."""
    if isinstance(node, list):
        items = itertools.filterfalse(is_left_out, node) if is_left_out else node
        return tuple([shape(item, with_lambdas, is_left_out) for item in items])
    if not isinstance(node, ast.AST):
        return repr(node)
    skips_body = isinstance(node, FUNCTIONS) or (isinstance(node, ast.Lambda) and not with_lambdas)
    fields = (value for name, value in ast.iter_fields(node) if not (skips_body and name == "body"))
    return (type(node), *[shape(value, with_lambdas, is_left_out) for value in fields])


def executed(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run with this one, which those in a function's body do not."""
    yield node
    for name, value in ast.iter_fields(node):
        if name == "body" and isinstance(node, (*FUNCTIONS, ast.Lambda)):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from executed(child)


def chain_of(node: ast.AST) -> Chain:
    """`a.b.c` as its names. Anything else has none."""
    if isinstance(node, ast.Name):
        return (node.id,)
    start = chain_of(node.value) if isinstance(node, ast.Attribute) else ()
    return (*start, node.attr) if start and isinstance(node, ast.Attribute) else ()


def root_of(node: ast.AST) -> str | None:
    """The `a` of `a.b[c]`."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]))


def is_docstring(node: ast.AST) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def bound_by(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.alias) and node.name != "*":
            names.add(node.asname or node.name.partition(".")[0])
    return names


def mutated_by(nodes: Iterable[ast.AST]) -> set[str]:
    """The names whose objects are changed in place."""
    roots = set()
    for node in nodes:
        is_part = isinstance(node, (ast.Attribute, ast.Subscript))
        if is_part and not isinstance(getattr(node, "ctx", None), ast.Load):
            roots.add(root_of(node))
        elif isinstance(node, ast.Attribute) and node.attr in MUTATORS | _DESTRUCTIVE:
            roots.add(root_of(node.value))
    return {root for root in roots if root}


class Statement:
    """One of a module's or a class's own. A class stands for its header, and has members."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, FUNCTIONS)
        self.members = statements(node.body) if self.is_class else []
        self.line = first_line(node)
        self.last_line = node.end_lineno
        own = node
        if self.is_class:
            own = copy.copy(node)
            own.body = []
            self.last_line = max(node.lineno, first_line(node.body[0]) - 1)
        self.parts = list(executed(own))
        # A lambda's body can be swapped like a function's, if it is clear which one is which.
        lambdas = sum(isinstance(part, ast.Lambda) for part in self.parts)
        self.shape = shape(own, with_lambdas=lambdas > 1)
        loops = [part for part in self.parts if isinstance(part, _COMPREHENSIONS)]
        targets = [each.target for loop in loops for each in loop.generators]
        loop_names = bound_by(part for target in targets for part in ast.walk(target))
        self.binds = bound_by(self.parts) - loop_names
        self.mutates = mutated_by(self.parts)
        chains = {chain_of(part) for part in self.parts if _is_read(part)}
        if isinstance(node, ast.AugAssign):
            chains.add(chain_of(node.target))
        self.reads = {chain for chain in chains if chain and chain[0] not in loop_names}

    def target(self) -> object:
        """What it assigns to. A changed statement that has the same takes its place."""
        if isinstance(self.node, ast.Assign):
            return shape(self.node.targets)
        return shape([self.node.target]) if isinstance(self.node, ast.AnnAssign) else None

    def needs(self) -> set[str]:
        """The names that it is sure to look up as it runs, which those of annotations are not."""
        node = self.node
        roots = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
        if self.is_function:
            roots += [*node.args.defaults, *node.args.kw_defaults]
        elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr)):
            roots.append(node.value)
        parts = [part for root in roots if root for part in executed(root)]
        return {part.id for part in parts if isinstance(part, ast.Name)} - bound_by(parts)

    def is_star_import(self) -> bool:
        return isinstance(self.node, ast.ImportFrom) and self.node.names[0].name == "*"

    def __str__(self) -> str:
        if self.is_class or self.is_function:
            return f"`{self.node.name}` (line {self.node.lineno})"
        text = ast.unparse(self.node).partition("\n")[0]
        return f"`{text if len(text) <= 50 else text[:49] + '…'}` (line {self.line})"


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load)


def statements(body: list[ast.stmt]) -> list[Statement]:
    """Each name of an import is a statement, and so is the assignment that a docstring means."""
    nodes: list[ast.AST] = []
    for node in body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            nodes += [import_of(node, name) for name in node.names]
        elif isinstance(node, ast.Expr) and node is body[0] and is_docstring(node):
            assignment = ast.Assign([ast.Name("__doc__", ast.Store())], node.value)
            nodes.append(ast.fix_missing_locations(ast.copy_location(assignment, node)))
        else:
            nodes.append(node)
    return [Statement(node) for node in nodes]


def import_of(node: ast.Import | ast.ImportFrom, name: ast.alias) -> ast.AST:
    single = copy.copy(node)
    single.names = [name]
    return ast.fix_missing_locations(single)


class Outline:
    def __init__(self, text: bytes, path: str) -> None:
        # Compiling the text gives its warnings, once.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text, path)
        self.statements = statements(tree.body)
        # By first line and name, as their code objects have them.
        self.functions: dict[tuple[int, str], Any] = {}
        # The module's names that its functions change, and that are therefore state.
        self.state: set[str] = set()
        for node in ast.walk(tree):
            if isinstance(node, FUNCTIONS):
                self.functions[first_line(node), node.name] = node
                self.state |= globals_changed_by(node)


def globals_changed_by(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    parts = [part for node in function.body for part in executed(node)]
    declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
    return declared | (mutated_by(parts) - bound_by(parts) - parameters_of(function))


def parameters_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)}


outline_of = functools.lru_cache(32)(Outline)
