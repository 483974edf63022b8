"""Copies of a session with 2 GB and polars' threads, against pickling the same data and loading it
again.
"""

from collections.abc import Callable
from contextlib import closing
from statistics import median

from .. import processes, repls
from ..harness import FLOOR, US, Options, fresh_place, timed
from ..report import figure, table, verdict

ROWS = 250_000_000
START = "import pickle, numpy, polars; polars.select(polars.int_range(10**6).sum())"
DATA = {
    "a numpy array": f"data = numpy.random.default_rng(1).random({ROWS})",
    "a polars frame": f"data = polars.select(n=polars.int_range({ROWS}))",
}
DUMP = "with open('data.pickle', 'wb') as file: pickle.dump(data, file, protocol=5)"
RELOAD = "with open('data.pickle', 'rb') as file: again = pickle.load(file); del again"
USE = "polars.select(polars.int_range(10**4).sum()).item() + len(data)"
BARE_FORK = """import os, time, warnings
warnings.simplefilter("ignore"); began = time.perf_counter()
if not (child := os.fork()): os._exit(0)
took = time.perf_counter() - began; os.waitpid(child, 0); took * 1000"""
FORKS = 16
GOAL_MS, GOAL_PERCENT = 25, 10


def measure(repl: repls.Bridge, rounds: int) -> list[list[str]]:
    def session(action: str, **arguments: str) -> float:
        return timed(lambda: repl.client.call("session", action=action, **arguments))[0]

    def cell(code: str, **options: object) -> float:
        return timed(lambda: repl.client.call("exec", code=code, timeout=120, **options))[0]

    def rollback() -> float:
        repl.run("is_spoilt = True")
        took = session("rollback")
        if "False" not in (reply := repl.run("'is_spoilt' in dir()")):
            raise RuntimeError(f"the session did not go back: {reply}")
        return took

    def fork() -> float:
        took = session("fork", name="other")
        session("stop", name="other")
        return took

    def typical(work: Callable[[], float]) -> float:
        return median(work() for _ in range(rounds))

    before = processes.total_mb("Pss") + processes.page_tables_mb()
    for number in range(FORKS):
        session("fork", name=f"fork{number}")
        cell(USE, session=f"fork{number}")
    growth = ((processes.total_mb("Pss") + processes.page_tables_mb()) / before - 1) * 100
    for number in range(FORKS):
        session("stop", name=f"fork{number}")

    ours = {
        "checkpoint": typical(lambda: session("checkpoint", label="loaded")),
        "rollback": typical(rollback),
        "fork": typical(fork),
        "scratch, over a plain cell": typical(lambda: cell(USE, scratch=True) - cell(USE)),
    }
    dump, load = typical(lambda: cell(DUMP)), typical(lambda: cell(RELOAD))
    floor = figure(typical(lambda: float(repl.run(BARE_FORK))), "ms")
    rows = []
    for (work, took), peer in zip(ours.items(), [dump, load, dump + load, load], strict=True):
        goal = verdict(f"under {GOAL_MS} ms", took < GOAL_MS)
        times = [figure(took, "ms"), figure(peer, "ms"), floor]
        rows.append([work, *times, f"{peer / took:.0f}x", goal])
    goal = verdict(f"under {GOAL_PERCENT}%", growth < GOAL_PERCENT)
    return [*rows, [f"memory that {FORKS} forks add", f"{growth:.1f}%", "-", "-", "-", goal]]


def run(options: Options) -> str:
    tables = []
    for name, load in DATA.items():
        with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
            repl.run(START)
            repl.run(load)
            head = [f"With 2 GB in {name} (median)", US, "pickle", FLOOR, "Lead", "Goal"]
            tables.append(table(head, measure(repl, options.rounds)))
    return "\n\n".join(tables)
