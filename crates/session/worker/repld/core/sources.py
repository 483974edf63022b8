"""Compiles cells, and keeps their text for tracebacks, pdb and `inspect` while anything may need
it.
"""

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
_texts: dict[str, str] = {}
_recent: list[_Source] = []
_used_by_code: dict[int, tuple[ref[CodeType], _Source]] = {}
_future_flags = 0
class_files: dict[str, str] = {}


class _Source:
    def __init__(self, filename: str, text: str) -> None:
        self.filename = filename
        self.caches: list[dict[str, Any]] = [_texts]
        _texts[filename] = text
        if "linecache" in sys.modules:
            self.share()

    def share(self) -> None:
        cache = sys.modules["linecache"].cache
        lines = [line + "\n" for line in _texts[self.filename].removesuffix("\n").split("\n")]
        cache[self.filename] = (0, None, lines, self.filename)
        self.caches.append(cache)

    def keep_for(self, code: CodeType) -> None:
        for inner in code.co_consts:
            if isinstance(inner, type(code)):
                reference = ref(inner, lambda dead, users=_used_by_code: users.pop(id(dead), None))  # type: ignore[misc]
                _used_by_code[id(reference)] = (reference, self)
                self.keep_for(inner)

    def __del__(self) -> None:
        for cache in self.caches:
            cache.pop(self.filename, None)


def share_with_linecache() -> None:
    for source in {*_recent, *(source for _, source in list(_used_by_code.values()))}:
        source.share()


class Compiled:
    """A cell's statements, and its last expression if that is to be shown."""

    def __init__(self, text: str, filename: str, from_file: bool) -> None:
        text = text.replace("\r\n", "\n")
        if text.lstrip("\n")[:1] in (" ", "\t"):
            import textwrap

            text = textwrap.dedent(text)
        source = self.source = None if from_file else _Source(filename, text)
        if source:
            _recent.append(source)
            del _recent[:-_RECENT_CELLS]

        self.parts = _lone_expression(text, filename) if source else []
        self.parts = self.parts or _statements(text, filename, show_last=not from_file)
        if source:
            for part in self.parts:
                source.keep_for(part)
        self.awaits = any(map(awaits, self.parts))

    def mentions(self, name: str) -> bool:
        pending = list(self.parts)
        for code in pending:
            if name in code.co_names:
                return True
            pending += [inner for inner in code.co_consts if isinstance(inner, type(code))]
        return False


def _compile(source: Any, filename: str, mode: str, extra_flags: int = 0) -> Any:
    return compile(
        source, filename, mode, _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | _future_flags | extra_flags, True
    )


def _lone_expression(text: str, filename: str) -> list[CodeType]:
    """The commonest cell needs no syntax tree, which is slow to build."""
    try:
        return [] if "\n" in text.rstrip() or " = " in text else [_compile(text, filename, "eval")]
    except SyntaxError:
        return []


def _statements(text: str, filename: str, show_last: bool) -> list[CodeType]:
    global _future_flags
    tree = _compile(text, filename, "exec", _ast.PyCF_ONLY_AST)
    class_files.update(
        {node.name: filename for node in tree.body if isinstance(node, _ast.ClassDef)}
    )
    show_last = (
        show_last
        and tree.body
        and isinstance(tree.body[-1], _ast.Expr)
        and not text.rstrip().endswith(";")
    )
    last = _ast.Expression(tree.body.pop().value) if show_last else None
    parts = [_compile(tree, filename, "exec")]
    _future_flags |= parts[0].co_flags & __future__.annotations.compiler_flag
    return [*parts, _compile(last, filename, "eval")] if last else parts


def awaits(code: CodeType) -> bool:
    return bool(code.co_flags & _CO_COROUTINE)
