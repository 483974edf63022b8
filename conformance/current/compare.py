"""Compares `repld run pytest`, and pytest in a live session, with plain pytest after each edit.

A run must give the plain command's exit status, and its outcome for each test. A session must too,
or else say that it is stale. Results are kept, so a run that is cut short goes on where it stopped.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from edits import Edit, draw

HERE = Path(__file__).parent
PATIENCE = 180
STALE = "old code"
# Every eighth edit is also tried in one of these ways, in turn.
WAYS = [["-W", "error"], ["--cov={package}"], ["--pdb"], ["-n", "2"]]
EVERY = 8

type Result = dict[str, object]


class Store:
    """Results by key, in a file that grows by a line for each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.known = dict(map(json.loads, lines))

    def get(self, key: str, compute) -> Result:
        if key not in self.known:
            self.known[key] = compute()
            with self.path.open("a") as file:
                print(json.dumps([key, self.known[key]]), file=file)
        return self.known[key]


class Project:
    def __init__(self, name: str, about: dict, cache: Path, repld: str, scratch: Path) -> None:
        self.name = name
        self.about = about
        self.folder = cache / name
        self.root = self.folder / "source"
        self.repld = repld
        self.report = scratch / "report.xml"
        self.coverage = scratch / "coverage.json"
        self.environment = {
            "PATH": f"{self.folder}/venv/bin:/usr/bin:/bin",
            "VIRTUAL_ENV": f"{self.folder}/venv",
            "HOME": str(self.folder),
            "XDG_STATE_HOME": str(scratch),
            "REPLD_PROJECT": str(self.root),
            "COVERAGE_FILE": str(scratch / "coverage"),
            "LANG": "C.UTF-8",
            **about.get("variables", {}),
        }
        self.arguments = ["-q", "--tb=line", "-pno:cacheprovider", f"--junitxml={self.report}"]
        self.arguments += about["tests"]
        self.has_session = False
        self.has_run = False
        self.undo_edit()

    def call(self, *command: str, keys: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            input=keys,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    @contextmanager
    def edited(self, edit: Edit) -> Iterator[None]:
        file = self.root / edit.file
        (self.folder / "unedited").write_text(json.dumps([edit.file, file.read_text()]))
        file.write_bytes(edit.applied_to(file.read_bytes()))
        try:
            yield
        finally:
            self.undo_edit()

    def undo_edit(self) -> None:
        if (saved := self.folder / "unedited").exists():
            name, text = json.loads(saved.read_text())
            (self.root / name).write_text(text)
            saved.unlink()

    def outcomes(self) -> dict[str, str]:
        if not self.report.exists():
            return {}
        cases = ElementTree.parse(self.report).iter("testcase")
        self.report.unlink()
        return {
            f"{case.get('classname')}.{case.get('name')}": " ".join(
                part.tag for part in case if part.tag in ("failure", "error", "skipped")
            )
            for case in cases
        }

    def pytest(self, way: list[str], *prefix: str) -> Result:
        extra = [word.format(package=self.about["package"]) for word in way]
        if "--cov={package}" in way:
            extra.append(f"--cov-report=json:{self.coverage}")
        began = time.monotonic()
        ran = self.call(*prefix, "pytest", *self.arguments, *extra, keys="c\n" * 500)
        result = {"status": ran.returncode, "tests": self.outcomes()}
        if self.coverage.exists():
            result["covered"] = json.loads(self.coverage.read_text())["totals"]["covered_lines"]
            self.coverage.unlink()
        said = [line for line in ran.stderr.splitlines() if "repld" in line]
        return {"result": result, "said": said, "seconds": time.monotonic() - began}

    def plain(self, way: list[str], edit: Edit) -> Result:
        # Python would trust its bytecode after an edit of the same size in the same second.
        file = self.root / edit.file
        for cached in file.parent.glob(f"__pycache__/{file.stem}.*"):
            cached.unlink()
        return self.pytest(way)

    def warm(self, way: list[str]) -> Result:
        self.has_run = True
        return self.pytest(way, self.repld, "run")

    def await_template(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            status = json.loads(self.call(self.repld, "status", "--json").stdout or "{}")
            templates = status.get("templates", [])
            if self.has_run and not templates:
                sys.exit(f"{self.name} has no template, so its runs would prove nothing")
            if all(template["ready"] for template in templates):
                return
            time.sleep(0.2)

    def in_session(self) -> Result:
        # Some of the code under test reads the command line.
        code = f"import pytest, sys; sys.argv[1:] = {self.arguments!r}\n"
        code += "print('status', int(pytest.main()))"
        ran = self.call(self.repld, "exec", "--timeout", str(PATIENCE), code)
        status = ran.stdout.rpartition("status ")[2].strip()
        result = {"status": int(status) if status.isdigit() else None, "tests": self.outcomes()}
        return {"result": result, "said": ran.stderr.splitlines()}

    def ready_session(self) -> None:
        """It lasts from edit to edit, unless undoing one has left it stale."""
        if self.has_session and STALE not in self.call(self.repld, "exec", "pass").stderr:
            return
        self.call(self.repld, "restart")
        self.in_session()
        self.has_session = True

    def covered_lines(self) -> dict[str, list[int]]:
        folders = {self.about["package"], *(str(Path(test).parent) for test in self.about["tests"])}
        measure = [f"--cov={folder}" for folder in folders] + [f"--cov-report=json:{self.coverage}"]
        ran = self.call("pytest", *self.arguments, *measure, "--cov-fail-under=0")
        if ran.returncode:
            sys.exit(f"{self.name} fails its tests before any edit:\n{ran.stdout}{ran.stderr}")
        files = json.loads(self.coverage.read_text())["files"]
        self.coverage.unlink()
        return {name: file["executed_lines"] for name, file in files.items()}


def difference(expected: dict, got: dict) -> str:
    tests = expected["tests"].items() ^ got["tests"].items()
    others = [f"{key} {got.get(key)}, not {expected[key]}" for key in expected if key != "tests"]
    return f"{'; '.join(others)}; {len({name for name, _ in tests})} tests differ"


class Judge:
    def __init__(self, excepted: set[str]) -> None:
        self.counts: Counter[str] = Counter()
        self.excepted = excepted

    def note(self, part: str, case: str, expected: Result, got: Result) -> None:
        self.counts[part] += 1
        if part == "session" and any(STALE in line for line in got["said"]):
            verdict = "stale"
        elif got["result"] == expected["result"]:
            verdict = "same"
        else:
            verdict = "excepted" if f"{part} {case}" in self.excepted else "DIFFERS"
        self.counts[f"{part} {verdict}"] += 1
        if verdict != "same":
            how = "" if verdict == "stale" else difference(expected["result"], got["result"])
            print(f"{verdict}: {part} {case}\n    {how} {' '.join(got['said'])[:400]}", flush=True)


def try_project(project: Project, chosen: slice, parts: list[str], ours: Store, judge: Judge):
    plain = Store(project.folder / "plain.jsonl")
    covered = plain.get(f"covered {project.about['tests']}", project.covered_lines)
    lines = {name: set(numbers) for name, numbers in covered.items()}
    edits = draw(project.root, lines, project.about["edits"], project.name)
    for number, edit in list(enumerate(edits))[chosen]:
        ways = [[]] + [WAYS[number // EVERY % len(WAYS)]] * (number % EVERY == 0)
        case = f"{project.name} {number}"
        if "session" in parts and f"session {case}" not in ours.known:
            project.ready_session()
        with project.edited(edit):
            got = {}
            if "session" in parts:
                got["session", ""] = ours.get(f"session {case}", project.in_session)
            for way in ways if "run" in parts else []:
                key = f"run {case} {' '.join(way)}"
                if key not in ours.known:
                    project.await_template()
                got["run", " ".join(way)] = ours.get(key, lambda way=way: project.warm(way))
            for way in ways:
                label = " ".join(way)
                expected = plain.get(f"{edit} {label}", lambda w=way, e=edit: project.plain(w, e))
                for part in [part for part in parts if (part, label) in got]:
                    judge.note(part, f"{case} {label} {edit}", expected, got[part, label])
                judge.counts["breaking"] += not way and expected["result"]["status"] != 0
        judge.counts["edits"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repld")
    parser.add_argument("cache", type=Path)
    parser.add_argument("projects", nargs="*", help="default: all")
    parser.add_argument("--edits", default=":", metavar="A:B", help="only these of each project")
    parser.add_argument("--only", choices=["run", "session", "plain"])
    parser.add_argument("--again", action="store_true", help="forget this binary's results")
    options = parser.parse_args()
    chosen = slice(*[int(end) if end else None for end in options.edits.split(":")])
    parts = [part for part in ("run", "session") if options.only in (None, part)]
    digest = hashlib.sha256(Path(options.repld).read_bytes()).hexdigest()[:16]
    results = options.cache / f"results-{digest}.jsonl"
    if options.again:
        results.unlink(missing_ok=True)
    listed = (HERE / "exceptions.txt").read_text().splitlines()
    judge = Judge({line.partition("  # ")[0] for line in listed})
    for name, about in json.loads((HERE / "projects.json").read_text()).items():
        if options.projects and name not in options.projects:
            continue
        print(f"== {name}", file=sys.stderr, flush=True)
        scratch = Path(tempfile.mkdtemp())
        project = Project(name, about, options.cache, os.path.abspath(options.repld), scratch)
        try:
            try_project(project, chosen, parts, Store(results), judge)
        finally:
            project.call(project.repld, "stop")
            shutil.rmtree(scratch)
    counts = judge.counts
    print(
        f"score: {counts['edits']} edits, of which {counts['breaking']} break tests; "
        f"{counts['run same']} of {counts['run']} runs as plain; in a session, "
        f"{counts['session same']} as plain, {counts['session stale']} said to be stale, "
        f"{counts['session DIFFERS'] + counts['session excepted']} silently different"
    )
    sys.exit(counts["run DIFFERS"] + counts["session DIFFERS"] > 0)


main()
