"""Works out how far a cell got, so that an export can repeat that much of it."""

from __future__ import annotations

import ast
import dis
import itertools
import linecache
import re
import sys
import traceback
import warnings
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType

from repld.core import stacks, tasks
from repld.current import modules
from repld.export import state

# Errors that depend on more than the code, by the name of any of their classes.
_FROM_OUTSIDE = {
    *("OSError", "ImportError", "MemoryError", "TimeoutError"),
    *("HTTPError", "OperationalError"),
}
_DEFINING = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_MOST_CALLS = 20
_ODD_ESCAPE = re.compile(r"""(\\[\\'"\n])|\\[ -~]""")
# `LOAD_CONST None` and `RETURN_VALUE`.
_ENDING_BYTES = 4
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def report_stop(task: tasks.Task, error: BaseException) -> None:
    if not task.code:
        return _report_background(task, error)
    trace = error.__traceback__
    while trace and not _is_part(task, trace.tb_frame.f_code):
        trace = trace.tb_next
    if trace is None and task.cancelled:
        return
    statement = trace and _statement_at(task, trace.tb_frame.f_code, trace.tb_lasti)
    calls = _users_calls(trace)
    task.record(
        stopped={
            "place": statement and _place_of(statement),
            "error": type(error).__name__,
            "is_in_body": bool(trace and statement and _is_in_body(statement, trace, error)),
            "calls": calls,
        }
    )
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if task.cancelled or not kinds.isdisjoint(("BdbQuit", "KeyboardInterrupt")):
        cause = "unrepeatable"
    elif not kinds.isdisjoint(_FROM_OUTSIDE):
        cause = "failed_from_outside"
    elif modules.loaded:
        # Also outside one, as where a function was missing or gave the wrong result.
        cause = "failed_in_module"
    else:
        return
    if statement and not isinstance(statement, (ast.Import, ast.ImportFrom)):
        # An assignment is the last thing that its statement does.
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            statement = ast.copy_location(ast.Expr(statement.value), statement)
        state.record(task, cause, [_compiled([statement])])


def _report_background(task: tasks.Task, error: BaseException) -> None:
    if task.cancelled:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        roots = [task.work]
        for frame in frames:
            if stacks.is_users(frame.f_code.co_filename):
                roots += [frame.f_code, *frame.f_locals.values()]
        state.record(task, "unrepeatable", roots)


def present_place(task: tasks.Task) -> dict[str, int] | None:
    """That of the task's top-level statement, if this thread is running one."""
    statement = _present_statement(task)
    return _place_of(statement) if statement else None


def present_rest(task: tasks.Task) -> tuple[dict[str, int], list[object]]:
    """The place of that statement, and the cell's code from there on."""
    statement = _present_statement(task)
    if statement is None:
        return {"line": 1, "column": 0}, list(task.code[:2])
    body = _statements_of(task.code[0].co_filename)
    rest = [each for each in body if _start_of(each) >= _start_of(statement)]
    return _place_of(statement), [_compiled(rest)]


def rest_from(
    task: tasks.Task, is_first: Callable[[dict[str, int], CodeType], bool]
) -> tuple[dict[str, int], list[object]] | None:
    """The same for the first statement that does more than define, and whose place and code fit."""
    body = _statements_of(task.code[0].co_filename)
    for index, statement in enumerate(body):
        place = _place_of(statement)
        if not isinstance(statement, _DEFINING) and is_first(place, _compiled([statement])):
            return place, [_compiled(body[index:])]
    return None


def _present_statement(task: tasks.Task) -> ast.stmt | None:
    frame: FrameType | None = sys._getframe()
    while frame and not _is_part(task, frame.f_code):
        frame = frame.f_back
    return _statement_at(task, frame.f_code, frame.f_lasti) if frame else None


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
    return len(_compiled(statements).co_code) - _ENDING_BYTES


def _compiled(statements: list[ast.stmt]) -> CodeType:
    return compile_again(ast.Module(statements, []))


def compile_again(source: ast.Module | str) -> CodeType:
    with warnings.catch_warnings():
        # The user has seen them.
        warnings.simplefilter("ignore", SyntaxWarning)
        code: CodeType = compile(source, "<cell>", "exec", _FLAGS, dont_inherit=True)
    return code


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
        {"name": code.co_name, "is_in_file": not code.co_filename.startswith("<cell")}
        for code in functions
        if stacks.is_users(code.co_filename) and code.co_name.isidentifier()
    ][:_MOST_CALLS]
