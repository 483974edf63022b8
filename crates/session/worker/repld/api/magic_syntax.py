"""Turns a notebook's `%magic`, `!command` and `name?` into Python, line for line.

Only a cell that is not valid Python gets here.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize

_MAGICS = '__import__("repld.api.magics", fromlist="*")'
_TARGET = r"(?P<target>[\w.]+(?:\s*,\s*[\w.]+)*\s*=\s*)?"
_ESCAPE = re.compile(rf"(?P<indent>\s*){_TARGET}(?P<sign>!|%(?=[A-Za-z%]))(?P<rest>.*)")
_HELP = re.compile(
    r"(?P<indent>\s*)(?P<before>\?{0,2})(?P<name>[^\W\d][\w.]*)(?P<after>\?{0,2})\s*"
)
_LINE_MAGICS = ("timeit", "pip", "cd", "env", "matplotlib", "load_ext", "autoreload")
_KNOWN = (
    "%time, %%time, %timeit, %%timeit, %pip, %cd, %env, %matplotlib, %load_ext autoreload, "
    "%autoreload, !command and name?"
)
_INSTEAD = {
    ("bash", "sh", "sx", "system", "script"): "!command, or subprocess.run",
    ("ls", "cat", "mkdir", "rm", "cp", "mv", "conda", "mamba", "uv"): "!{name}",
    ("pwd",): "os.getcwd()",
    ("run",): "runpy.run_path(FILE, run_name='__main__')",
    ("load", "writefile"): "pathlib.Path(FILE).read_text() or .write_text()",
    ("who", "whos", "who_ls"): "the session's `vars`",
    ("reset",): "a restart of the session",
    ("debug", "pdb"): "pdb.pm() after an error, or breakpoint()",
    ("prun", "lprun"): "cProfile.run(CODE)",
    ("capture",): "contextlib.redirect_stdout",
    ("history", "hist"): "`repld log`",
    ("html", "markdown", "latex"): "display() with IPython.display",
    ("store",): "pickle, or a checkpoint",
}


class _Unsupported(Exception):
    pass


def to_python(text: str, filename: str) -> str:
    lines = text.split("\n")
    for index, line in enumerate(lines):
        escape = _ESCAPE.fullmatch(line)
        asks = _HELP.fullmatch(line) if "?" in line else None
        if not (escape or asks) or not _is_between_statements(lines[:index]):
            continue
        try:
            if asks:
                detail = len(asks["before"] + asks["after"]) > 1
                name = asks["name"]
                lines[index] = f"{asks['indent']}{_MAGICS}.explain({name!r}, {name}, {detail})"
            elif escape and escape["sign"] + escape["rest"][:1] == "%%":
                _rewrite_cell_magic(lines, index)
            elif escape:
                lines[index] = _line_magic(
                    escape, _with_continuations(escape["rest"], lines, index)
                )
        except _Unsupported as refusal:
            raise SyntaxError(str(refusal), (filename, index + 1, 1, line)) from None
    return "\n".join(lines)


def _is_between_statements(lines: list[str]) -> bool:
    """And not within a string or brackets, where `% x` is ordinary Python."""
    if lines and lines[-1].endswith("\\"):
        return False
    try:
        list(tokenize.generate_tokens(io.StringIO("\n".join([*lines, ""])).readline))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _with_continuations(rest: str, lines: list[str], index: int) -> str:
    while rest.endswith("\\") and index + 1 < len(lines):
        index += 1
        rest = rest[:-1] + " " + lines[index]
        lines[index] = ""
    return rest


def _rewrite_cell_magic(lines: list[str], index: int) -> None:
    name, _, arguments = lines[index].strip().removeprefix("%%").partition(" ")
    if name not in ("time", "timeit"):
        raise _unknown("%%", name)
    if any(line.strip() and not line.lstrip().startswith("#") for line in lines[:index]):
        raise _Unsupported(f"%%{name} must be the cell's first line")
    if name == "time":
        lines[index] = f"{_MAGICS}.time_cell()"
    else:
        body = "\n".join(lines[index + 1 :])
        lines[index:] = [""] * (len(lines) - index)
        lines[index] = f"{_MAGICS}.timeit({arguments!r}, {body!r})"


def _line_magic(escape: re.Match[str], rest: str) -> str:
    start = escape["indent"] + (escape["target"] or "")
    if escape["sign"] == "!":
        captures = bool(escape["target"]) or rest.startswith("!")
        return f"{start}{_MAGICS}.shell({rest.removeprefix('!')!r}, capture={captures})"
    name, arguments = re.split(r"\s+", rest.strip() + " ", maxsplit=1)
    arguments = arguments.strip()
    if name == "time":
        return start + _timed(arguments)
    if name not in _LINE_MAGICS:
        raise _unknown("%", name)
    return f"{start}{_MAGICS}.{name}({arguments!r})"


def _timed(code: str) -> str:
    """The code stays where it is, so that it can await, and assign to a function's variables."""
    code = to_python(code, "<%time>")
    flags = ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        statements = compile(code, "<%time>", "exec", flags).body
    except SyntaxError as error:
        raise _Unsupported(f"%time takes a statement: {error.msg}") from None
    if not statements:
        raise _Unsupported("%time takes a statement; %%time times a whole cell")
    if len(statements) == 1 and isinstance(statements[0], ast.Expr):
        return f"{_MAGICS}.Timer().stop({ast.unparse(statements[0])})"
    # A loop cannot follow `with` on one line.
    if hasattr(statements[0], "body"):
        code = f"exec({code!r})"
    return f"with {_MAGICS}.Timer(): {code}"


def _unknown(sign: str, name: str) -> _Unsupported:
    for names, instead in _INSTEAD.items():
        if name in names:
            return _Unsupported(f"there is no {sign}{name}; use {instead.format(name=name)}")
    return _Unsupported(f"there is no {sign}{name}; use plain Python, or one of {_KNOWN}")
