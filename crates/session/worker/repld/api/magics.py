"""What a notebook's magics do. `magic_syntax` writes the calls."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import shlex
import subprocess
import sys
import time
from types import FrameType, SimpleNamespace
from typing import Any

from repld.api import magic_syntax
from repld.core import secrets, streams, tasks

_PLACEHOLDER = re.compile(r"\$\$|\{\{|\}\}|(?<!\$)\{([^{}]+)\}|\$([^\W\d]\w*)")
_TIMEIT_OPTION = re.compile(r"\s*-(?:([nr])\s*(\d+)|([oq]))(?=\s|$)")
_REPEATS = 7
_earlier_folder: str | None = None


def _say(text: str) -> None:
    streams.emit_block(tasks.current(), text)


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return (
                f"{seconds / size:.0f} {unit}"
                if seconds >= 100 * size
                else f"{seconds / size:.3g} {unit}"
            )
    return f"{seconds * 1e9:.3g} ns"


class Timer:
    def __init__(self) -> None:
        self._cpu = time.process_time()
        self._wall = time.perf_counter()

    def stop(self, value: object = None) -> object:
        wall = _duration(time.perf_counter() - self._wall)
        _say(f"Wall time: {wall}, CPU time: {_duration(time.process_time() - self._cpu)}")
        return value

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.stop()


def time_cell() -> None:
    timer = Timer()
    tasks.current().on_end.append(lambda task: timer.stop())


def timeit(line: str, cell: str | None = None) -> object:
    """With a cell, the line's code is its set-up."""
    import statistics
    import timeit as measuring

    options = {}
    while option := _TIMEIT_OPTION.match(line):
        options[option[1] or option[3]] = int(option[2] or 1)
        line = line[option.end() :]
    statement = line.strip() if cell is None else cell
    setup = "" if cell is None else line.strip()
    if not statement.strip():
        raise ValueError("%timeit takes a statement; %%timeit times a whole cell")
    statement, setup = (magic_syntax.to_python(code, "<%timeit>") for code in (statement, setup))
    timer = measuring.Timer(statement, setup or "pass", globals=_scope(sys._getframe(1)))
    loops = options.get("n") or timer.autorange()[0]
    repeat = options.get("r") or _REPEATS
    timings = [total / loops for total in timer.repeat(repeat, loops)]
    mean = statistics.fmean(timings)
    spread = statistics.pstdev(timings)
    if "q" not in options:
        runs = f"{repeat} run{'s' * (repeat > 1)}, {loops:,} loop{'s' * (loops > 1)} each"
        _say(f"{_duration(mean)} ± {_duration(spread)} per loop (mean ± std. dev. of {runs})")
    if "o" not in options:
        return None
    extremes = {"best": min(timings), "worst": max(timings)}
    return SimpleNamespace(average=mean, stdev=spread, loops=loops, timings=timings, **extremes)


def _scope(frame: FrameType) -> dict[str, Any]:
    is_top_level = frame.f_locals is frame.f_globals
    return frame.f_globals if is_top_level else {**frame.f_globals, **frame.f_locals}


def _expand(text: str, frame: FrameType) -> str:
    """`{expression}` and `$name` are Python's where they mean something to it, as in IPython."""
    scope = _scope(frame)

    def value_of(found: re.Match[str]) -> str:
        if name := found[2]:
            return str(scope[name]) if name in scope else found[0]
        if not found[1]:
            return found[0][0]
        try:
            value = eval(found[1], scope)
        except (NameError, SyntaxError):
            return found[0]
        # The shell's own braces, as in `{1,2}` or a pattern's `{3}`.
        return found[0] if re.fullmatch(r"[\d,]+", found[1]) else str(value)

    return _PLACEHOLDER.sub(value_of, text)


def shell(command: str, capture: bool) -> list[str] | None:
    streams.flush()
    bash = "/bin/bash" if os.path.exists("/bin/bash") else None
    ran = subprocess.run(
        _expand(command, sys._getframe(1)),
        shell=True,
        executable=bash,
        stdout=subprocess.PIPE if capture else None,
        errors="replace",
    )
    importlib.invalidate_caches()
    if ran.returncode:
        _say(f"[exit status {ran.returncode}]")
    return ran.stdout.splitlines() if capture else None


def pip(line: str) -> None:
    import shutil

    arguments = shlex.split(_expand(line, sys._getframe(1)), comments=True)
    if importlib.util.find_spec("pip"):
        command = [sys.executable, "-m", "pip", *arguments]
    elif uv := shutil.which("uv"):
        arguments = [argument for argument in arguments if argument not in ("-y", "--yes")]
        command = [uv, "pip", *arguments, "--python", sys.executable]
    else:
        raise RuntimeError(f"this environment has no pip; run: !{sys.executable} -m ensurepip")
    streams.flush()
    status = subprocess.run(command).returncode
    importlib.invalidate_caches()
    if status:
        raise RuntimeError(f"pip failed with exit status {status}")


def cd(line: str) -> None:
    global _earlier_folder
    folder = _expand(line, sys._getframe(1))
    if folder[:1] in ("'", '"'):
        folder = " ".join(shlex.split(folder))
    here = os.getcwd()
    os.chdir((_earlier_folder or here) if folder == "-" else os.path.expanduser(folder or "~"))
    _earlier_folder = here
    _say(os.getcwd())


def env(line: str) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", _expand(line, sys._getframe(1)), maxsplit=1)
    if value:
        os.environ[name] = value[0]
        return None
    if name:
        return os.environ[name]
    return {
        name: secrets.MASK if secrets.is_name_of_one(name) else secrets.mask_credentials(value)
        for name, value in os.environ.items()
    }


def matplotlib(line: str) -> None:
    if line not in ("", "inline", "agg"):
        _say(f"[there is no window for %matplotlib {line}; figures come back as images]")


def load_ext(line: str) -> None:
    if line != "autoreload":
        raise ValueError(f"the only extension is autoreload; import {line} and use its functions")


def autoreload(line: str) -> None:
    from repld.core import imports
    from repld.current import old_results, reloading

    if line in ("0", "off"):
        imports.reloads = False
    elif line in ("", "now", "2", "all", "3", "complete"):
        if line in ("", "now"):
            old_results.accept()
        else:
            imports.reloads = True
        reloading.catch_up_for(tasks.current(), is_asked=True)
    else:
        raise ValueError("write %autoreload 2 to reload before each cell, or 0 to stop that")


def explain(name: str, value: Any, with_source: bool) -> None:
    import contextlib
    import inspect

    lines = [f"Type: {type(value).__name__}"]
    is_definition = inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value)
    # Each of these is missing for some kinds of value, such as what is written in C.
    with contextlib.suppress(TypeError, ValueError):
        lines.append(f"Signature: {name}{inspect.signature(value)}")
    if not is_definition:
        from repld.core import values

        lines.append(f"Value: {values.Describer(secrets.Hidden()).describe(name, value)}")
    definition = value if is_definition else type(value)
    with contextlib.suppress(TypeError, OSError):
        lines.append(f"File: {inspect.getfile(definition)}")
    body = inspect.getdoc(value) or "(no docstring)"
    if with_source:
        with contextlib.suppress(TypeError, OSError):
            body = inspect.getsource(definition)
    _say(secrets.Hidden().mask("\n".join([*lines, body])))
