"""Tells whether an edit has touched the project's early code, which `prologue` defines.

For each file with any, a lesson has:
- `stamp` and `text`: the file as it ran;
- `ran`: the names of the functions in it that had started by the last preloaded import. Before
  Python 3.12, which cannot report calls cheaply, it has only those that were then under way;
- `stops`: for each one that was then under way, and for `<module>`, the line that it had reached.
"""

from __future__ import annotations

import _ast
import sys

from repld.runs import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)


def text_of(path: str, stamp: list[int] | None) -> str | None:
    """With a character for each byte. `None` if it is no longer the file with that stamp."""
    try:
        with open(path, "rb") as file:
            text = file.read().decode("latin-1") if path.endswith(".py") else None
    except OSError:
        return None
    return text if list(importing.stamp(path) or ()) == stamp else None


class EarlyCode:
    def __init__(self, files: dict[str, Any]) -> None:
        self._files = files
        # By file, the names of the functions that are new or have another body.
        self._edited: dict[str, set[str]] = {}

    def is_unchanged(self) -> bool:
        return all(self._is_unchanged(path, file) for path, file in self._files.items())

    def allows(self, path: str, name: str) -> bool:
        """Whether that function or module of the project may start before a preloaded import."""
        return path in self._files and name not in self._edited.get(path, ())

    def edited_names(self) -> set[str]:
        return {name for names in self._edited.values() for name in names}

    def _is_unchanged(self, path: str, file: Any) -> bool:
        stamp = list(importing.stamp(path) or ())
        if stamp == (file["stamp"] or []):
            return True
        text = text_of(path, stamp)
        old, new = _parse(file["text"]), _parse(text)
        if text is None or old is None or new is None:
            return False
        outliner = _Outliner(set(file["ran"]))
        outliner.measure(old, file["stops"])
        try:
            if outliner.outline(old) != outliner.outline(new):
                return False
        except RecursionError:
            return False
        before, after = _functions_in(old, file["text"]), _functions_in(new, text)
        # A function that has gone cannot show that it would have run.
        if not hasattr(sys, "monitoring") and before.keys() - after.keys():
            return False
        # The old text stays, as the lines in `stops` are its own.
        file["stamp"] = stamp
        edited = {place[-1] for place in after if after[place] != before.get(place)}
        # The outlines have shown that these are the same, as far as they had run.
        self._edited[path] = edited - file["ran"].keys()
        return True


def _parse(text: str | None) -> Any:
    if text is None:
        return None
    source = text.encode("latin-1")
    try:
        return importing.without_warnings(compile, source, "", "exec", _ast.PyCF_ONLY_AST, True)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _name_of(node: Any) -> str:
    return str(getattr(node, "name", "<module>"))


def _walk(node: Any, enters_functions: bool = True) -> Iterator[Any]:
    waiting = [node]
    for each in waiting:
        if type(each) is list:
            waiting += each
        elif isinstance(each, _ast.AST):
            yield each
            skips_body = isinstance(each, _FUNCTIONS) and not enters_functions
            fields = [field for field in each._fields if field != "body" or not skips_body]
            waiting += [getattr(each, field, None) for field in fields]


def _functions_in(tree: Any, text: str) -> dict[tuple[str, ...], list[bytes]]:
    """The lines of the definitions with each qualified name."""
    lines = text.encode("latin-1").splitlines()
    found: dict[tuple[str, ...], list[bytes]] = {}
    waiting: list[tuple[Any, tuple[str, ...]]] = [(tree, ())]
    for node, outer in waiting:
        own = (*outer, node.name) if isinstance(node, (_ast.ClassDef, *_FUNCTIONS)) else outer
        if isinstance(node, _FUNCTIONS):
            found.setdefault(own, []).extend(lines[_first_line(node) - 1 : node.end_lineno])
        for block in ("body", "orelse", "handlers", "finalbody", "cases"):
            waiting += [(inner, own) for inner in getattr(node, block, ())]
    return found


class _Outliner:
    """An outline is a file's tree without line numbers, docstrings or the code that runs later."""

    def __init__(self, ran: set[str]) -> None:
        self._ran = ran
        # For each scope that was under way, how many of its statements had started.
        self._lengths: dict[str, int] = {}

    def measure(self, tree: Any, stops: dict[str, int]) -> None:
        for node in _walk(tree) if stops.keys() - {"<module>"} else [tree]:
            line = stops.get(_name_of(node)) if isinstance(node, (_ast.Module, *_FUNCTIONS)) else 0
            if line and (node is tree or node.lineno <= line <= node.end_lineno):
                started = [each for each in self._that_act(node.body) if _first_line(each) <= line]
                self._lengths[_name_of(node)] = len(started)

    def outline(self, node: Any) -> object:
        if type(node) is list:
            return [self.outline(each) for each in self._that_act(node)]
        if not isinstance(node, _ast.AST):
            return repr(node)
        parts = {field: getattr(node, field, None) for field in node._fields}
        if isinstance(node, _FUNCTIONS) and node.name not in self._ran:
            del parts["body"]
        elif isinstance(node, (_ast.Module, *_FUNCTIONS)):
            parts["body"] = self._that_act(node.body)[: self._lengths.get(_name_of(node))]
        return [type(node), *map(self.outline, parts.values())]

    def _that_act(self, nodes: list[Any]) -> list[Any]:
        return [node for node in nodes if not self._is_idle(node)]

    def _is_idle(self, node: Any) -> bool:
        if isinstance(node, _FUNCTIONS):
            calls = any(type(each) is _ast.Call for each in _walk(node, enters_functions=False))
            return not (node.name in self._ran or node.decorator_list or calls)
        return type(node) is _ast.Expr and type(node.value) is _ast.Constant


def _first_line(statement: Any) -> int:
    decorators = getattr(statement, "decorator_list", ())
    return int(min(each.lineno for each in [statement, *decorators]))
