"""Seeded edits to a source file, of the kinds that a programmer makes, right or wrong."""

import ast
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OPPOSITES = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
# How often each kind is drawn. Most real edits are inside a function.
WEIGHTS = {
    "comparison": 5,
    "condition": 5,
    "literal": 5,
    "return": 4,
    "statement removed": 4,
    "raise added": 2,
    "constant": 4,
    "default": 3,
    "parameter added": 1,
    "function renamed": 2,
    "function added": 1,
    "import removed": 1,
    "decorator removed": 1,
    "bases": 1,
    "lines moved": 1,
    "syntax error": 1,
}
# These follow the others, as they decide what a warm run may have preloaded.
OF_IMPORTS = ["import removed", "import raised", "import lowered"] * 2


@dataclass(frozen=True)
class Edit:
    file: str
    line: int
    kind: str
    start: int
    end: int
    text: str

    def applied_to(self, source: bytes) -> bytes:
        return source[: self.start] + self.text.encode() + source[self.end :]

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.kind} {self.text[:40]!r}"


class Candidates:
    """Every edit of one file that is on a line which the tests run, or declares such a line."""

    def __init__(self, root: Path, file: str, covered: set[int]) -> None:
        self.file = file
        self.covered = covered
        source = (root / file).read_bytes()
        self.starts = [0, 0]
        for line in source.splitlines(keepends=True):
            self.starts.append(self.starts[-1] + len(line))
        self.source = source
        self.tree = ast.parse(source)
        imports = [node for node in self.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        self.movable = [node for node in imports if getattr(node, "module", "") != "__future__"]

    def replace(self, node: ast.AST, kind: str, text: str) -> Edit:
        start = self.starts[node.lineno] + node.col_offset
        end = self.starts[node.end_lineno] + node.end_col_offset
        return Edit(self.file, node.lineno, kind, start, end, text)

    def insert(self, node: ast.stmt, kind: str, line: str) -> Edit:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        text = " " * node.col_offset + line + "\n"
        return Edit(self.file, first, kind, self.starts[first], self.starts[first], text)

    def literals(self, node: ast.AST, kind: str) -> Iterator[Edit]:
        if isinstance(node, ast.Constant) and node.value is not ...:
            match node.value:
                case bool() | None:
                    yield self.replace(node, kind, repr(not node.value))
                case int() | float():
                    yield self.replace(node, kind, repr(node.value + 1))
                case str() if len(node.value) < 60:
                    yield self.replace(node, kind, repr(node.value + "x"))
        elif not isinstance(node, ast.JoinedStr):
            for child in ast.iter_child_nodes(node):
                yield from self.literals(child, kind)

    def of_block(self, body: list[ast.stmt]) -> Iterator[Edit]:
        for node in body:
            match node:
                case ast.FunctionDef() if self.is_run(node):
                    yield from self.of_declaration(node)
                    yield from self.of_body(node)
                case ast.ClassDef() if self.is_run(node):
                    yield from self.of_block(node.body)
                    yield from (self.replace(base, "bases", "object") for base in node.bases[-1:])
                case ast.Assign(value=value) | ast.AnnAssign(value=value) if value:
                    yield from self.literals(value, "constant")
                case ast.Import() | ast.ImportFrom():
                    yield self.replace(node, "import removed", "pass")
                    if node in self.movable:
                        yield from self.moves(node)

    def moves(self, node: ast.stmt) -> Iterator[Edit]:
        """To the top of the file and to its end."""
        start, end = self.starts[node.lineno], self.starts[node.end_lineno + 1]
        own, top = self.source[start:end], self.starts[self.movable[0].lineno]
        if top < start:
            text = (own + self.source[top:start]).decode()
            yield Edit(self.file, node.lineno, "import raised", top, end, text)
        text = (self.source[end:] + b"\n" + own).decode()
        yield Edit(self.file, node.lineno, "import lowered", start, len(self.source), text)

    def is_run(self, node: ast.FunctionDef | ast.ClassDef) -> bool:
        if isinstance(node, ast.ClassDef):
            return any(isinstance(n, ast.FunctionDef) and self.is_run(n) for n in node.body)
        return not self.covered.isdisjoint(range(node.body[0].lineno, node.end_lineno + 1))

    def of_declaration(self, node: ast.FunctionDef) -> Iterator[Edit]:
        for default in filter(None, [*node.args.defaults, *node.args.kw_defaults]):
            yield from self.literals(default, "default")
        name = self.starts[node.lineno] + node.col_offset + len("def ") + len(node.name)
        yield Edit(self.file, node.lineno, "function renamed", name, name, "_2")
        if node.args.args and not node.args.defaults:
            last = node.args.args[-1]
            yield self.replace(last, "parameter added", f"{ast.unparse(last)}, added=None")
        for decorator in node.decorator_list:
            start, end = self.starts[decorator.lineno], self.starts[decorator.end_lineno + 1]
            yield Edit(self.file, decorator.lineno, "decorator removed", start, end, "")
        yield self.insert(node, "function added", "def test_added(*_): assert not 'yet'")
        yield self.insert(node, "lines moved", "# One more line.")
        yield self.insert(node, "syntax error", "def (")

    def of_body(self, function: ast.FunctionDef) -> Iterator[Edit]:
        parts = (part for statement in function.body for part in ast.walk(statement))
        for node in parts:
            if getattr(node, "lineno", None) not in self.covered:
                continue
            match node:
                case ast.Compare(left=left, ops=[operator], comparators=right):
                    flipped = ast.Compare(left, [OPPOSITES[type(operator)]()], right)
                    yield self.replace(node, "comparison", ast.unparse(flipped))
                case ast.If(test=test):
                    yield self.replace(test, "condition", f"not ({ast.unparse(test)})")
                case ast.Return(value=value) if value:
                    yield self.replace(node, "return", "return None")
                    yield self.insert(node, "raise added", "raise KeyError('edited')")
                case ast.Assign(value=value) | ast.Expr(value=ast.Call() as value):
                    yield self.replace(node, "statement removed", "pass")
                    yield from self.literals(value, "literal")


def draw(root: Path, covered: dict[str, set[int]], count: int, seed: str) -> list[Edit]:
    by_kind: dict[str, list[Edit]] = {kind: [] for kind in [*WEIGHTS, *OF_IMPORTS]}
    for file, lines in sorted(covered.items()):
        candidates = Candidates(root, file, lines)
        found = list(candidates.of_block(candidates.tree.body))
        # A file in which no function runs would only give edits that change nothing.
        if any(edit.kind == "function renamed" for edit in found):
            for edit in found:
                by_kind[edit.kind].append(edit)
    generator = random.Random(seed)
    drawn: list[Edit] = []
    while len(drawn) < count:
        (kind,) = generator.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if edits := by_kind[kind]:
            drawn.append(edits.pop(generator.randrange(len(edits))))
    for edits in map(by_kind.get, OF_IMPORTS):
        drawn.append(edits.pop(generator.randrange(len(edits))))
    return drawn
