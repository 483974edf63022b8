"""The stand-in for mcp-repl beside the original, with the sandbox on."""

import subprocess
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from .. import repls, report
from ..harness import BIN, FLOOR, US, Options, Place, fresh_place, interleave, timed
from ..report import Work
from .kernel import cell, round_trip

LINES = {
    "python": "for i in range(100_000): print(i)",
    "r": "for (i in 0:99999) writeLines(as.character(i))",
}
WORKS = {
    language: [
        Work(f"{name}: {work}", "ms", goal)
        for work, goal in (("cold start", 2), ("a call", 100), ("100,000 lines", 2))
    ]
    for language, name in (("python", "Python"), ("r", "R"))
}


def measure(command: Sequence[str | Path]) -> dict[Work, float]:
    figures = {}
    for language, (cold, call, lines) in WORKS.items():
        with fresh_place() as bare:
            place = Place(bare.project, {**bare.env, "PATH": f"{BIN}:/usr/bin:/bin"})
            spawn, repl = timed(
                lambda place=place, language=language: repls.McpRepl(
                    place, command, language, "workspace-write"
                )
            )
            with closing(repl):
                figures[cold] = spawn + cell(repl, "1234 * 1001", "1235234")
                figures[call] = round_trip(repl)
                figures[lines] = cell(repl, LINES[language], "\n".join(map(str, range(100_000))))
    return figures


def measure_plain_r() -> dict[Work, float]:
    """R's own time for the loop, with its output discarded. No way to carry output beats that."""
    code = f"started <- proc.time(); {LINES['r']}; message((proc.time() - started)[['elapsed']])"
    done = subprocess.run(
        ["R", "-s", "-e", code], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return {WORKS["r"][-1]: float(done.stderr) * 1000}


def run(options: Options) -> str:
    contenders = {
        US: partial(measure, [options.binary, "mcp-repl"]),
        "mcp-repl": partial(measure, [BIN / "mcp-repl"]),
        FLOOR: measure_plain_r,
    }
    return report.comparison(
        [work for works in WORKS.values() for work in works],
        interleave(options, contenders, lambda contender: contender()),
    )
