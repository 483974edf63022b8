"""Magics, for a script."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .surroundings import _remark


def _expand(text: str) -> str:
    """Fills in a magic's `{expression}` and `$name`."""
    import re
    import sys

    caller = sys._getframe(2)
    scope = {**caller.f_globals, **caller.f_locals}

    def value_of(found: "Any") -> str:
        if found[2]:
            return str(scope.get(found[2], found[0]))
        if not found[1]:
            return found[0][0]
        try:
            return found[0] if re.fullmatch(r"[\d,]+", found[1]) else str(eval(found[1], scope))
        except (NameError, SyntaxError):
            return found[0]

    return re.sub(r"\$\$|\{\{|\}\}|(?<!\$)\{([^{}]+)\}|\$([^\W\d]\w*)", value_of, text)


def _shell(command: str, capture: bool = False) -> "list[str] | None":
    import shutil
    import subprocess
    import sys

    sys.stdout.flush()
    ran = subprocess.run(
        [shutil.which("bash") or "sh", "-c", _expand(command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if capture else None,
        errors="replace",
    )
    if ran.returncode:
        _remark(f"[exit status {ran.returncode}]")
    return ran.stdout.splitlines() if capture else None


def _cd(folder: str) -> None:
    import os

    folder = _expand(folder).strip("'\"") or "~"
    here = os.getcwd()
    os.chdir(globals().get("_left", here) if folder == "-" else os.path.expanduser(folder))
    globals()["_left"] = here


def _env(line: str) -> "Any":
    import os
    import re

    name, *value = re.split(r"\s*=\s*|\s+", _expand(line), maxsplit=1)
    if value:
        os.environ[name] = value[0]
        return None
    return os.environ[name] if name else dict(os.environ)


def _timeit(line: str, cell: "str | None" = None) -> "Any":
    """`%timeit`, or with a cell `%%timeit`."""
    import re
    import statistics
    import timeit
    import types

    options = {}
    while option := re.match(r"\s*-(?:([nr])\s*(\d+)|([oq]))(?=\s|$)", line):
        options[option[1] or option[3]] = int(option[2] or 1)
        line = line[option.end() :]
    statement, setup = (line.strip(), "") if cell is None else (cell, line.strip())
    timer = timeit.Timer(statement, setup or "pass", globals=globals())
    loops = options.get("n") or timer.autorange()[0]
    timings = [total / loops for total in timer.repeat(options.get("r", 7), loops)]
    mean, spread = statistics.fmean(timings), statistics.pstdev(timings)
    if "q" not in options:
        _remark(f"{mean:.3g} s ± {spread:.3g} s per loop")
    result = {"average": mean, "stdev": spread, "best": min(timings), "worst": max(timings)}
    return types.SimpleNamespace(loops=loops, timings=timings, **result) if "o" in options else None
