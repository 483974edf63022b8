"""What following edits costs a session: for a cell when nothing has changed, and for one edit."""

from contextlib import closing
from statistics import median

from .. import repls
from ..harness import Options, fresh_place, interleave
from ..report import figure, table, verdict
from .kernel import cell, round_trip

MANY = 2000
COUNTS = {"1 module": 1, f"{MANY:,} modules": MANY}
GOAL = 1.1


def run(options: Options) -> str:
    def measure(count: int) -> tuple[float, float]:
        with fresh_place() as place:
            for number in range(count):
                (place.project / f"m{number}.py").write_text("def f(): return 0")
            with closing(repls.repld(options.binary, place)) as repl:
                repl.run(f"for n in range({count}): __import__(f'm{{n}}')\nimport m0")
                unchanged = round_trip(repl)
                edited = []
                for value in range(7_000_000, 7_000_005):
                    (place.project / "m0.py").write_text(f"def f(): return {value}")
                    edited.append(cell(repl, "m0.f()", str(value)))
                return unchanged, median(edited)

    results = interleave(Options(options.binary, (), options.rounds), COUNTS, measure)
    unchanged, edited = (
        [median(times[part] for times in rounds) for rounds in results.values()] for part in (0, 1)
    )
    goal = verdict("within 10%", unchanged[1] <= unchanged[0] * GOAL)
    rows = [
        ["trivial cell, no edit", *(figure(time, "ms") for time in unchanged), goal],
        ["trivial cell after an edit", *(figure(time, "ms") for time in edited), "-"],
    ]
    return table(["Work (median)", *COUNTS, "Goal"], rows)
