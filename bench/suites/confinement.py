"""What the sandbox adds to a start and to a call, in an empty project and in a large one."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .. import repls
from ..harness import US, Options, fresh_place, timed
from ..report import figure, table, verdict
from .kernel import cell, round_trip

GOAL_MS = 10
CONFINED = ("--sandbox", "workspace-write")
FOLDERS = 5000
FILES_PER_FOLDER = 20
FOLDERS_PER_PACKAGE = 50
# A start is short, and so needs more repeats than other work.
STARTS_PER_ROUND = 3


def fill(project: Path) -> None:
    for number in range(FOLDERS):
        package, module = divmod(number, FOLDERS_PER_PACKAGE)
        folder = project / f"package{package}/module{module}"
        folder.mkdir(parents=True)
        for file in range(FILES_PER_FOLDER):
            (folder / f"file{file}.py").touch()


def measure(options: Options, project: Path, *flags: str) -> tuple[float, float]:
    """From no process to the first result, and a call after that."""
    with fresh_place() as bare:
        place = replace(bare, project=project)
        spawn, repl = timed(lambda: repls.repld(options.binary, place, *flags))
        with closing(repl.client):
            figures = spawn + cell(repl, "1234 * 1001", "1235234"), round_trip(repl)
        repl.cli("stop", *flags)
        return figures


def row(label: str, plain: list[float], confined: list[float], has_goal: bool) -> list[str]:
    added = median(confined) - median(plain)
    goal = verdict(f"within {GOAL_MS} ms", added <= GOAL_MS) if has_goal else "-"
    return [label, *(figure(it, "ms") for it in (median(plain), median(confined), added)), goal]


def run(options: Options) -> str:
    if not options.wants(US):
        return "Skipped: it measures repld alone."
    large = f"{FOLDERS * FILES_PER_FOLDER:,} files in {FOLDERS:,} folders"
    labels = ["start, empty project", f"first start ever, {large}", "later starts there"]
    starts: dict[str, tuple[list[float], list[float]]] = {label: ([], []) for label in labels}
    calls: tuple[list[float], list[float]] = ([], [])
    with TemporaryDirectory(prefix="bench-") as top:
        empty, project = Path(top, "empty"), Path(top, "large")
        for folder in (empty, project):
            (folder / ".git").mkdir(parents=True)
        fill(project)
        for number in range(options.rounds * STARTS_PER_ROUND):
            print(f"start {number + 1}", file=sys.stderr)
            # What repld remembers of a project goes by its path.
            project = project.rename(Path(top, f"large{number}"))
            for label, folder in zip(labels, (empty, project, project), strict=True):
                for side, flags in enumerate(((), CONFINED)):
                    start, call = measure(options, folder, *flags)
                    starts[label][side].append(start)
                    calls[side].append(call)
    rows = [row(label, *times, has_goal=True) for label, times in starts.items()]
    rows.append(row("a call", *calls, has_goal=False))
    return table(["Work (median)", "unconfined", "confined", "added", "Goal"], rows)
