"""Code in a session against the same code as a script with line-buffered output."""

import re
import subprocess
import sys
from contextlib import closing
from statistics import median

from .. import repls, report
from ..harness import Options, Place, fresh_place, interleave

PREPARATION = """
import asyncio, copy, csv, json, logging, sqlite3, sys, time
from concurrent.futures import ThreadPoolExecutor
rows = [{"id": n, "name": f"row {n}", "tags": ["a", "b"]} for n in range(20_000)]
log = logging.Logger("bench")
log.addHandler(logging.StreamHandler(sys.stdout))
db = sqlite3.connect(":memory:")
def with_import():
    import os
async def turns():
    for _ in range(20_000):
        await asyncio.sleep(0)
"""
COMPUTING = {
    "arithmetic": "sum(n * n for n in range(2_000_000))",
    "`copy.deepcopy`": "copy.deepcopy(rows)",
    "`import` in a function": "for _ in range(1_000_000): with_import()",
    "SQLite queries": "for _ in range(100_000): db.execute('select 1').fetchone()",
    "a thread pool": "with ThreadPoolExecutor(1) as pool: list(pool.map(abs, range(20_000)))",
    "turns of an event loop": "asyncio.run(turns())",
}
WRITING = {
    "`print`": "for n in range(100_000): print(n)",
    "`sys.stdout.write`, no newline": "for n in range(1_000_000): sys.stdout.write('x')",
    "`csv`": "csv.writer(sys.stdout).writerows([n, 'a'] for n in range(100_000))",
    "`json.dump`": "json.dump(rows, sys.stdout)",
    "`logging`": "for n in range(20_000): log.warning('row %d', n)",
}
SCRIPT = "script"
FRESH = "fresh session"
USED = "after a gist, `await`, `defer` and a checkpoint"
BUSY = "beside a trigger"
GOALS = {**dict.fromkeys(COMPUTING, 1.03), **dict.fromkeys(WRITING, 1.5)}
REPEATS = 5


def timing(code: str) -> str:
    """Code that runs `code` a few times, and ends by printing its best time in milliseconds."""
    return (
        f"def work():\n    {code}\n"
        "times = []\n"
        f"for _ in range({REPEATS}):\n"
        "    start = time.perf_counter(); work(); times.append(time.perf_counter() - start)\n"
        "print(f'\\ntook {min(times) * 1000}')\n"
    )


def milliseconds(output: str) -> float:
    return float(re.findall(r"^took ([\d.]+)$", output, re.MULTILINE)[-1])


def as_script(place: Place) -> dict[str, float]:
    def measure(code: str) -> float:
        text = f"{PREPARATION}\nsys.stdout.reconfigure(line_buffering=True)\n{timing(code)}"
        # A session's output goes to a pipe too. `tail` reads it at little cost.
        pipeline = ["/bin/sh", "-c", '"$0" -c "$1" | /usr/bin/tail -n 1', sys.executable, text]
        return milliseconds(subprocess.check_output(pipeline, env=place.env, text=True))

    return {name: measure(code) for name, code in {**COMPUTING, **WRITING}.items()}


def in_session(options: Options, place: Place, kind: str) -> dict[str, float]:
    (place.project / "gists").mkdir()
    (place.project / "gists/helper.py").write_text("VALUE = 1")
    with closing(repls.repld(options.binary, place)) as repl:
        repl.run(PREPARATION)
        if kind == USED:
            repl.run("import helper\nawait asyncio.sleep(0)")
            repl.cli("wait", "--json", repl.run("print(defer(lambda: None))").split()[0])
            repl.cli("checkpoint")
        if kind == BUSY:
            repl.run("@every(3600)\ndef idle(): pass")
        works = {**COMPUTING, **WRITING}
        return {name: milliseconds(repl.run(timing(code))) for name, code in works.items()}


def run(options: Options) -> str:
    def measure(kind: str) -> dict[str, float]:
        with fresh_place() as place:
            return as_script(place) if kind == SCRIPT else in_session(options, place, kind)

    kinds = {kind: kind for kind in (SCRIPT, FRESH, USED, BUSY)}
    results = interleave(Options(options.binary, (), options.rounds), kinds, measure)

    def row(name: str) -> list[str]:
        script, *sessions = (median(each[name] for each in results[kind]) for kind in kinds)
        ratios = [taken / script for taken in sessions]
        goal = report.verdict(f"{GOALS[name]:g}x", max(ratios) <= GOALS[name])
        return [name, report.figure(script, "ms"), *(f"{ratio:.2f}x" for ratio in ratios), goal]

    return report.table(["Work (median)", *kinds, "Goal"], map(row, GOALS))
