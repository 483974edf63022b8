"""Compiles cells, and keeps their text for as long as tracebacks, pdb or `inspect` may need it."""

from __future__ import annotations
import __future__

import _ast
import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_CO_COROUTINE = 0x80
_RECENT_CELLS = 100
texts: dict[str, str] = {}
_recent: list[_Source] = []
# A cell's text lives for as long as the code of any of its functions.
used_by_code: dict[int, tuple[ref[CodeType], _Source]] = {}
_future_flags = 0
# The cell that last defined a class of each name.
class_files: dict[str, str] = {}
# For each name that a cell has imported from a module, that module and the name there. The key of
# `import *` is `MODULE.*`.
imported: dict[str, tuple[str, str]] = {}


class _Source:
    def __init__(self, filename: str, text: str) -> None:
        self.filename = filename
        self.caches: list[dict[str, Any]] = [texts]
        texts[filename] = text
        if "linecache" in sys.modules:
            self.share()

    def share(self) -> None:
        cache = sys.modules["linecache"].cache
        text = texts[self.filename].removesuffix("\n")
        lines = [line + "\n" for line in text.split("\n")]
        cache[self.filename] = (0, None, lines, self.filename)
        self.caches.append(cache)

    def keep_for(self, code: CodeType) -> None:
        def release(dead: ref[CodeType], users: dict[int, Any] = used_by_code) -> None:
            users.pop(id(dead), None)

        reference = ref(code, release)
        used_by_code[id(reference)] = (reference, self)

    def __del__(self) -> None:
        for cache in self.caches:
            cache.pop(self.filename, None)


def share_with_linecache(module: object = None) -> None:
    for source in {*_recent, *(source for _, source in list(used_by_code.values()))}:
        source.share()


def compile_cell(text: str, filename: str) -> list[CodeType]:
    """A cell's statements, then its last expression if that is to be shown."""
    text = text.replace("\r\n", "\n")
    if text.lstrip("\n")[:1] in (" ", "\t"):
        import textwrap

        text = textwrap.dedent(text)
    source = _Source(filename, text)
    _recent.append(source)
    del _recent[:-_RECENT_CELLS]
    try:
        parts = _lone_expression(text, filename) or statements(text, filename, show_last=True)
    except SyntaxError:
        if not any(sign in text for sign in "%!?"):
            raise
        parts = []
    if not parts:
        from repld.api import magic_syntax

        parts = statements(magic_syntax.to_python(text, filename), filename, show_last=True)
    for code in with_inner_code(parts)[len(parts) :]:
        source.keep_for(code)
    return parts


def with_inner_code(parts: list[CodeType]) -> list[CodeType]:
    found = list(parts)
    for code in found:
        for constant in code.co_consts:
            if type(constant) is type(code):
                found.append(constant)
    return found


def _compile(source: Any, filename: str, mode: str, extra_flags: int = 0) -> Any:
    flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | _future_flags | extra_flags
    return compile(source, filename, mode, flags, dont_inherit=True)


def _lone_expression(text: str, filename: str) -> list[CodeType]:
    """The commonest cell needs no syntax tree, which is slow to build."""
    if "\n" in text.rstrip() or " = " in text:
        return []
    try:
        return [_compile(text, filename, "eval")]
    except SyntaxError:
        return []


def statements(text: str, filename: str, show_last: bool) -> list[CodeType]:
    global _future_flags
    tree = _compile(text, filename, "exec", _ast.PyCF_ONLY_AST)
    if classes := [node.name for node in tree.body if isinstance(node, _ast.ClassDef)]:
        if not class_files:
            from repld.core import imports

            imports.adapt("inspect", "source_of_classes")
        class_files.update(dict.fromkeys(classes, filename))
    if "import" in text:
        _note_imports(tree.body)
    last = None
    ends_in_expression = tree.body and isinstance(tree.body[-1], _ast.Expr)
    if show_last and ends_in_expression and not text.rstrip().endswith(";"):
        last = _ast.Expression(tree.body.pop().value)
    parts = [_compile(tree, filename, "exec")]
    _future_flags |= parts[0].co_flags & __future__.annotations.compiler_flag
    return [*parts, _compile(last, filename, "eval")] if last else parts


def _note_imports(nodes: list[Any]) -> None:
    for node in nodes:
        if isinstance(node, _ast.ImportFrom) and node.module:
            for alias in node.names:
                key = f"{node.module}.*" if alias.name == "*" else alias.asname or alias.name
                imported[key] = (node.module, alias.name)
        elif not hasattr(node, "decorator_list"):
            for block in ("body", "orelse", "handlers", "finalbody"):
                _note_imports(getattr(node, block, []))


def awaits(code: CodeType) -> bool:
    return bool(code.co_flags & _CO_COROUTINE)
