"""Plain Python cells: start-up, latency, output and memory."""

import re
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from .. import processes, repls, report
from ..harness import FLOOR, US, Options, Place, fresh_place, interleave, timed
from ..report import Work

FIRST = Work("start to first result, in a new home", "ms", None)
COLD = Work("the same, from the second time", "ms", 12)
TRIVIAL = Work("trivial `exec` round trip", "ms", 4)
MANY = Work("100,000 `print` calls", "ms", 3)
LARGE = Work("one 20 MB `print`", "ms", 3)
MEMORY = Work("memory of all processes, idle session (PSS)", "MB", 2)
HEAP = Work("the part of that which is not pages of files", "MB", None)


def cell(repl: repls.Repl, code: str, expected: str) -> float:
    """Times a cell.

    Its whole output must then be in the reply, or in a file that the reply names.
    """
    took, reply = timed(lambda: repl.run(code))
    named = map(Path, re.findall(r"/[\w./-]*\w", reply))
    if expected not in reply and not any(
        path.is_file() and expected in path.read_text() for path in named
    ):
        raise RuntimeError(
            f"wrong reply from {repl} to {code}: {reply[:300]!r} ... {reply[-300:]!r}"
        )
    return took


def round_trip(repl: repls.Repl) -> float:
    """The median of 200 cells, or of as many as fit in a second."""
    times: list[float] = []
    while len(times) < 200 and sum(times) < 1000:
        number = 7_000_000 + len(times)
        times.append(cell(repl, f"{number} + 1", str(number + 1)))
    return median(times)


def first_result(start: Callable[[Place], repls.Repl], place: Place) -> tuple[float, repls.Repl]:
    spawn, repl = timed(lambda: start(place))
    return spawn + cell(repl, "1234 * 1001", "1235234"), repl


def measure(start: Callable[[Place], repls.Repl]) -> dict[Work, float]:
    with fresh_place() as place:
        took, repl = first_result(start, place)
        repl.close()
        processes.end_all()
        figures = {FIRST: took}
        figures[COLD], repl = first_result(start, place)
        with closing(repl):
            # Lets whatever start-up was put off until after the first reply finish.
            time.sleep(0.3)
            figures |= {MEMORY: processes.total_mb("Pss"), HEAP: processes.total_mb("Pss_Anon")}
            figures[TRIVIAL] = round_trip(repl)
            figures[MANY] = cell(
                repl, "for i in range(100_000): print(i)", "\n".join(map(str, range(100_000)))
            )
            figures[LARGE] = cell(repl, "print('x' * 20_000_000)", "x" * 20_000_000)
    return figures


def run(options: Options) -> str:
    contenders: dict[str, Callable[[Place], repls.Repl]] = {
        US: partial(repls.repld, options.binary),
        "repld-tool": repls.repld_tool,
        "mcp-repl": repls.McpRepl,
        "ipykernel": repls.Ipykernel,
        FLOOR: repls.BarePython,
    }
    table = report.comparison(
        [FIRST, COLD, TRIVIAL, MANY, LARGE, MEMORY, HEAP], interleave(options, contenders, measure)
    )
    return (
        f"{table}\n\nPeers: {report.versions('repld-tool', 'posit-mcp-repl', 'ipykernel')}. "
        "Floor: bare Python."
    )
