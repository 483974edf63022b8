"""Runs an export's cells as `python FILE` would, and marks what each one prints and shows."""

from __future__ import annotations

import sys

# The current folder is on the path of `python -c`, and its `json.py` is not the one that we want.
if sys.path[:1] == [""]:
    del sys.path[0]

import __future__

import ast
import atexit
import json
import linecache
import os
import traceback
import types
from typing import Any

request = json.loads(sys.stdin.buffer.readline())
output = os.dup(1)
main = types.ModuleType("__main__")
future_flags = 0


def begin(kind: str, text: str = "") -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    with open(output, "w", encoding="utf-8", errors="backslashreplace", closefd=False) as pipe:
        pipe.write(f"\n{request['mark']}{kind}\n{text}")


def display(*values: object, **options: object) -> None:
    for value in values:
        begin("value", repr(value))
        begin("printed")


def run(code: str, name: str) -> Any:
    global future_flags
    filename = f"<cell {name}>"
    linecache.cache[filename] = (0, None, code.splitlines(keepends=True), filename)
    # As in a session, or a warning would be hidden because an earlier cell had the same.
    vars(main).pop("__warningregistry__", None)
    tree = ast.parse(code, filename)
    last = tree.body[-1] if tree.body and not code.rstrip().endswith(";") else None
    result = ast.Expression(last.value) if isinstance(last, ast.Expr) else None
    if result:
        tree.body.pop()
    statements = compile(tree, filename, "exec", future_flags, dont_inherit=True)
    future_flags |= statements.co_flags & __future__.annotations.compiler_flag
    exec(statements, vars(main))
    return result and eval(compile(result, filename, "eval", dont_inherit=True), vars(main))


def listen_to_stand_ins() -> None:
    """What they print was not among a cell's printed lines in the session either."""
    vars(main)["_remark"] = lambda text: None
    if "display" in vars(main):
        vars(main)["display"] = display


def run_all() -> None:
    for cell in request["cells"]:
        begin("cell")
        result = run(cell["code"], cell["name"])
        if cell["name"] == "set-up":
            listen_to_stand_ins()
        if cell["shows_result"] and result is not None:
            display(result)
    begin("cell")


def prepare() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.argv[:] = [request["file"]]
    sys.path.insert(0, os.path.dirname(request["file"]))
    main.__file__ = request["file"]
    sys.modules["__runner__"], sys.modules["__main__"] = sys.modules["__main__"], main
    if "IPython" in request["script"]:
        try:
            import IPython.core.display_functions
            import IPython.display
        except ImportError:
            return
        IPython.display.display = IPython.core.display_functions.display = display


prepare()
try:
    run_all()
except BaseException as error:
    begin("error", "".join(traceback.format_exception_only(type(error), error)))
begin("printed")
# An ordinary exit would wait for any thread that a cell has left. This flushes the cells' files.
atexit._run_exitfuncs()
vars(main).clear()
os._exit(0)
