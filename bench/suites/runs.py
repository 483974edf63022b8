"""From an edit to one test's result, in the six projects of conformance/current."""

import ast
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from ..harness import US, Options, Place, fresh_place, interleave, timed
from ..report import figure, table, verdict

ORACLE = Path(__file__).parents[2] / "conformance/current"
PLAIN, PEER = "plain", "pytest-hot-reloading"
FIRST, SECOND, LATER, STALE = "first", "second", "later", "stale"
EDITS = 3
PATIENCE_S = 60
PEERS_HEAD_START_S = 0.5
GOAL_BEST, GOAL_MEAN, GOAL_WORST = 10, 5, 1.05
METHOD = (
    "Each time is of one whole command, for one test, after an edit to a function that it calls. "
    "The first run also starts the daemon, and the second runs while the template is being made; "
    "both are given as multiples of plain. The peer patches one live process, and gets "
    f"{PEERS_HEAD_START_S} s to notice each edit, which is not counted."
)

type Times = dict[str, float]


class Project:
    """Each edit makes a function that the test calls write a mark, which shows what code ran."""

    def __init__(self, folder: Path, about: dict, place: Place) -> None:
        self.cache = folder.parent
        self.root = folder / "source"
        self.file = self.root / about["benchmark"]["file"]
        self.text = self.file.read_text()
        self.function = about["benchmark"]["function"]
        self.pytest = ["-m", "pytest", "-q", about["benchmark"]["test"]]
        self.python = folder / "venv/bin/python"
        self.mark = place.project / "mark"
        self.edits = 0
        self.env = place.env | about.get("variables", {})
        self.env |= {
            "PATH": f"{folder}/venv/bin:/usr/bin:/bin",
            "VIRTUAL_ENV": f"{folder}/venv",
            "REPLD_PROJECT": str(self.root),
        }

    def call(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.root, env=self.env, capture_output=True, text=True, timeout=PATIENCE_S
        )

    def edit(self) -> str:
        # Its size differs each time, or plain Python could take its old bytecode.
        self.edits += 1
        mark = "x" * self.edits
        nodes = ast.walk(ast.parse(self.text))
        function = next(node for node in nodes if getattr(node, "name", None) == self.function)
        last = function.body[-1]
        lines = self.text.splitlines(keepends=True)
        line = f"__import__('pathlib').Path({str(self.mark)!r}).write_text({mark!r})\n"
        lines.insert(last.lineno - 1, " " * last.col_offset + line)
        self.file.write_text("".join(lines))
        return mark

    def test(self, mark: str, *command: str | Path) -> tuple[float, bool]:
        """The time taken, and whether the edit with that mark ran."""
        took, ran = timed(lambda: self.call(*command))
        if ran.returncode:
            raise RuntimeError(f"{command} failed:\n{ran.stdout}{ran.stderr}")
        return took, self.mark.exists() and self.mark.read_text() == mark

    def edit_and_test(self, *command: str | Path) -> float:
        took, is_current = self.test(self.edit(), *command)
        if not is_current:
            raise RuntimeError(f"{command} ran the code from before the edit")
        return took


@contextmanager
def opened(folder: Path, about: dict) -> Iterator[Project]:
    with fresh_place() as place:
        project = Project(folder, about, place)
        try:
            yield project
        finally:
            project.file.write_text(project.text)


def wait_until(is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.1)


def plain(project: Project) -> Times:
    times = [project.edit_and_test(project.python, *project.pytest) for _ in range(EDITS)]
    return {LATER: median(times)}


def ours(binary: Path, project: Project) -> Times:
    def has_template() -> bool:
        templates = json.loads(project.call(binary, "status", "--json").stdout)["templates"]
        return all(template["ready"] for template in templates)

    test = partial(project.edit_and_test, binary, "run", *project.pytest)
    # The first starts the daemon, and the second runs while the template is being made.
    times = {FIRST: test(), SECOND: test()}
    later = []
    for _ in range(EDITS):
        wait_until(has_template)
        later.append(test())
    project.call(binary, "stop")
    return times | {LATER: median(later)}


def peer(project: Project) -> Times:
    def is_listening() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def try_edit() -> tuple[float, bool]:
        mark = project.edit()
        time.sleep(PEERS_HEAD_START_S)
        return project.test(mark, *command)

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (packages,) = project.cache.glob("peer/lib/python*/site-packages")
    project.env["PYTHONPATH"] = str(packages)
    plugin = ["-ppytest_hot_reloading.plugin", f"--daemon-port={port}", "--daemon-use-os-events"]
    daemon = [project.python, "-m", "pytest", *plugin, "--daemon"]
    command = [project.python, *project.pytest, *plugin]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(daemon, cwd=project.root, env=project.env, **quiet) as process:
        try:
            wait_until(is_listening)
            project.call(*command)
            times, were_current = zip(*(try_edit() for _ in range(EDITS)), strict=True)
            return {LATER if all(were_current) else STALE: median(times)}
        except (RuntimeError, TimeoutError, subprocess.TimeoutExpired):
            return {}
        finally:
            process.kill()


def measure(options: Options, folder: Path, about: dict) -> dict[tuple[str, str], float]:
    """The median for each contender, and each kind of run that it managed."""

    def try_one(contender: Callable[[Project], Times]) -> Times:
        with opened(folder, about) as project:
            return contender(project)

    contenders = {PLAIN: plain, US: partial(ours, options.binary), PEER: peer}
    only = options.only and [PLAIN, US, *options.only]
    results = interleave(Options(options.binary, only, options.rounds), contenders, try_one)
    return {
        (name, kind): median(times[kind] for times in rounds if kind in times)
        for name, rounds in results.items()
        for kind in set().union(*rounds)
    }


def run(options: Options) -> str:
    cache = Path(subprocess.check_output([ORACLE / "setup"], text=True).strip())
    rows, leads, costs = [], [], []
    for name, about in json.loads((ORACLE / "projects.json").read_text()).items():
        times = measure(options, cache / name, about)
        cold, warm, peers = (times.get((each, LATER)) for each in (PLAIN, US, PEER))
        early = [times[US, kind] / cold for kind in (FIRST, SECOND)]
        leads.append(cold / warm)
        costs += early
        cells = [figure(time, "ms") if time else "-" for time in (cold, warm, peers)]
        if not peers and (PEER, STALE) in times:
            cells[-1] = f"{figure(times[PEER, STALE], 'ms')}, with old code"
        rows.append([name, *cells, f"{cold / warm:.1f}x", *(f"{cost:.2f}" for cost in early)])
    head = ["Project (median)", PLAIN, US, PEER, "Lead over plain", "First run", "Second run"]
    best, mean, worst = max(leads), geometric_mean(leads), max(costs)
    summary = [
        ["best lead", f"{best:.1f}x", verdict(f"{GOAL_BEST}x", best >= GOAL_BEST)],
        ["geometric mean", f"{mean:.1f}x", verdict(f"{GOAL_MEAN}x", mean >= GOAL_MEAN)],
        ["slowest run, over plain", f"{worst:.2f}", verdict(f"{GOAL_WORST}", worst <= GOAL_WORST)],
    ]
    return "\n\n".join([table(head, rows), table(["Of the six", US, "Goal"], summary), METHOD])
