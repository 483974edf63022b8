"""Works out how far a cell got, so that an export can repeat that much of it."""

from __future__ import annotations

import ast
import dis
import itertools
import linecache
import re
import sys
import traceback
from types import CodeType, FrameType, TracebackType

from repld.core import cells, stacks, tasks

_STORES = {
    dis.opmap[f"{action}_{target}"]
    for action in ("STORE", "DELETE")
    for target in ("GLOBAL", "ATTR", "SUBSCR")
}
_LOOKS = ("copy", "count", "get", "index", "items", "keys", "values")
_MOST_CALLS = 20
_ODD_ESCAPE = re.compile(r"""(\\[\\'"\n])|\\[ -~]""")
# `LOAD_CONST None` and `RETURN_VALUE`.
_ENDING_BYTES = 4
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def report_stop(task: tasks.Task, error: BaseException) -> None:
    trace = error.__traceback__
    while trace and not _is_part(task, trace.tb_frame.f_code):
        trace = trace.tb_next
    if trace is None and task.cancelled:
        return
    statement = trace and _statement_at(task, trace.tb_frame.f_code, trace.tb_lasti)
    task.record(
        stopped={
            "place": statement and _place_of(statement),
            "error": type(error).__name__,
            "is_in_body": bool(trace and statement and _is_in_body(statement, trace, error)),
            "calls": _users_calls(trace),
            "variables": _variables_of(statement) if statement and task.cancelled else {},
        }
    )


def present_place(task: tasks.Task) -> dict[str, int] | None:
    """That of the task's top-level statement, if this thread is running one."""
    frame: FrameType | None = sys._getframe()
    while frame and not _is_part(task, frame.f_code):
        frame = frame.f_back
    statement = frame and _statement_at(task, frame.f_code, frame.f_lasti)
    return _place_of(statement) if statement else None


def _is_part(task: tasks.Task, code: CodeType) -> bool:
    return code.co_name == "<module>" and any(code is part for part in task.code[:2])


def _place_of(statement: ast.stmt) -> dict[str, int]:
    line, column = _start_of(statement)
    return {"line": line, "column": column}


def _start_of(statement: ast.stmt) -> tuple[int, int]:
    decorators = getattr(statement, "decorator_list", None)
    return (decorators[0].lineno, 0) if decorators else (statement.lineno, statement.col_offset)


def _statements_of(filename: str) -> list[ast.stmt]:
    # A bad escape would be warned of again. With `..` in its place, nothing moves.
    text = _ODD_ESCAPE.sub(lambda found: found[1] or "..", "".join(linecache.getlines(filename)))
    try:
        return ast.parse(text).body
    except SyntaxError:
        from repld.api import magic_syntax

        return ast.parse(magic_syntax.to_python(text, filename)).body


def _statement_at(task: tasks.Task, code: CodeType, offset: int) -> ast.stmt | None:
    body = _statements_of(code.co_filename)
    # The last expression is compiled apart.
    if len(body) <= 1 or code is not task.code[0]:
        return body[-1] if body else None
    if sys.version_info >= (3, 11):
        line, _, column, _ = next(itertools.islice(code.co_positions(), offset // 2, None))
        begun = [each for each in body if _start_of(each) <= (line or 0, column or 0)]
        return begun[-1] if begun else body[0]
    line = [line for start, line in dis.findlinestarts(code) if start <= offset][-1]
    count = sum(_start_of(each)[0] <= line for each in body)
    # There are no columns, so statements on one line are told apart by the size of their code.
    while count > 1 and body[count - 1].col_offset and offset < _code_size(body[: count - 1]):
        count -= 1
    return body[count - 1]


def _code_size(statements: list[ast.stmt]) -> int:
    code: CodeType = compile(ast.Module(statements, []), "", "exec", _FLAGS, dont_inherit=True)
    return len(code.co_code) - _ENDING_BYTES


def _is_in_body(statement: ast.stmt, trace: TracebackType, error: BaseException) -> bool:
    inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
    lines = [node.lineno for node in inner if node is not statement]
    if not lines or hasattr(statement, "decorator_list"):
        return False
    # A loop's first line is also run after each turn, so only a slip there rules the body out.
    is_slip = isinstance(error, (NameError, AttributeError, TypeError, OSError))
    return trace.tb_lineno >= min(lines) or not is_slip


def _users_calls(trace: TracebackType | None) -> list[dict[str, object]]:
    frames = traceback.walk_tb(trace and trace.tb_next)
    functions = dict.fromkeys(frame.f_code for frame, _ in frames)
    return [
        {
            "name": code.co_name,
            "is_in_file": not code.co_filename.startswith("<cell"),
            "stores": not _STORES.isdisjoint(code.co_code[::2]),
            "names": code.co_names,
        }
        for code in functions
        if stacks.is_users(code.co_filename) and code.co_name.isidentifier()
    ][:_MOST_CALLS]


def _variables_of(statement: ast.stmt) -> dict[str, str | None]:
    from repld.core import literals

    names = set()
    for node in ast.walk(statement):
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Name) and is_store:
            names.add(node.id)
        elif isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.value, ast.Name):
            is_method = isinstance(node, ast.Attribute) and node.attr not in _LOOKS
            is_container = isinstance(cells.namespace.get(node.value.id), (list, dict, set))
            if is_store or (is_method and is_container):
                names.add(node.value.id)
    values = {name: cells.namespace[name] for name in names if name in cells.namespace}
    return {name: literals.of(name, value) for name, value in values.items()}
