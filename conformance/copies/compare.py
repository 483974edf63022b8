"""Runs each case in a session that is never copied, and in copies of another."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from cases import BUSY, CASES, Case

SECONDS_PER_STEP = "90"
BUSY_COPIES = 1000
SANDBOXES = {"unconfined": [], "confined": ["--sandbox", "workspace-write"]}


class Wrong(Exception):
    pass


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Project:
    binary: str
    folder: Path
    flags: list[str]
    replies: list[str] = field(default_factory=list)

    def run(self, command: str, *arguments: str) -> str:
        done = subprocess.run(
            [self.binary, command, *self.flags, *arguments],
            cwd=self.folder / "project",
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder / "home")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said = f"{command} {arguments[:2]}: {done.stdout}{done.stderr}"
        self.replies.append(done.stdout + done.stderr)
        if done.returncode:
            raise (Refused if " was made: " in said else Wrong)(said)
        return done.stdout

    def exec(self, code: str, *options: str) -> str:
        return self.run("exec", *options, "--timeout", SECONDS_PER_STEP, code)

    def expect(self, expected: str, code: str, *options: str) -> None:
        if (got := self.exec(code, *options)) != expected:
            raise Wrong(f"expected {expected!r}, and got {got!r}")


@contextmanager
def fresh_project(binary: str, python: Path, sandbox: str) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="copies-") as folder:
        for part in ("project/.git", "home"):
            Path(folder, part).mkdir(parents=True)
        project = Project(binary, Path(folder), ["--python", str(python), *SANDBOXES[sandbox]])
        try:
            yield project
        finally:
            project.run("stop")


# The operations run in this order, on one session. `expected` has the results of the next two uses.


def scratch(project: Project, case: Case, expected: list[str]) -> None:
    for _ in range(2):
        project.expect(expected[0], case.use, "--scratch")


def fork(project: Project, case: Case, expected: list[str]) -> None:
    project.run("fork", "live")
    project.expect(expected[0], case.use, "-s", "live")


def checkpoint(project: Project, case: Case, expected: list[str]) -> None:
    project.run("checkpoint", "used")
    for result in expected:
        project.expect(result, case.use)


def rollback(project: Project, case: Case, expected: list[str]) -> None:
    for _ in range(2):
        project.run("rollback", "used")
        for result in expected:
            project.expect(result, case.use)


def outlive(project: Project, case: Case, expected: list[str]) -> None:
    project.run("fork", "later", "--label", "used")
    if not case.needs_parent:
        project.run("stop", "main")
    project.expect(expected[0], case.use, "-s", "later")
    project.expect(expected[1], case.use, "-s", "live")


def judge(project: Project, case: Case, expected: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each operation's name and verdict, and what was said."""
    project.exec(case.setup)
    project.exec(case.use)
    is_refused = False
    for operation in (scratch, fork, checkpoint, rollback, outlive):
        if is_refused and operation in (rollback, outlive):
            yield operation.__name__, "refused", ""
            continue
        project.replies.clear()
        try:
            operation(project, case, expected)
        except Refused as refusal:
            is_refused = bool(case.refusal and case.refusal in str(refusal))
            yield operation.__name__, "refused" if is_refused else "wrong", str(refusal)
        except Wrong as wrong:
            advice = [reply.rpartition("child processes")[2] for reply in project.replies]
            is_told = case.remedy and any(case.remedy in text[:100] for text in advice)
            is_failure = "Error" in project.replies[-1]
            yield operation.__name__, "told" if is_told and is_failure else "wrong", str(wrong)
        else:
            yield operation.__name__, "same", ""


def never_copied(binary: str, python: Path, case: Case) -> list[str]:
    with fresh_project(binary, python, "unconfined") as project:
        project.exec(case.setup)
        return [project.exec(case.use) for _ in range(3)][1:]


def copy_while_busy(project: Project) -> int:
    """Returns how many copies were right. Each round makes five, and copies of copies."""
    project.exec(BUSY)
    for copies in range(0, BUSY_COPIES, 5):
        try:
            project.run("checkpoint", "busy")
            project.run("rollback")
            project.expect("[]\n", "check()")
            project.run("fork", "busy")
            project.expect("[]\n", "check()", "-s", "busy")
            project.expect("[]\n", "check()", "-s", "busy", "--scratch")
            project.run("stop", "busy")
            project.expect("[]\n", "check()", "--scratch")
        except (Wrong, Refused) as failure:
            print(f"busy: after {copies} copies: {failure}")
            return copies
    return BUSY_COPIES


def main(binary: str, environments: str, *patterns: str) -> int:
    def is_chosen(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])

    verdicts: Counter[str] = Counter()
    for case in filter(lambda case: is_chosen(case.name), CASES):
        python = Path(environments, case.environment, "bin/python")
        expected = never_copied(binary, python, case)
        for sandbox in SANDBOXES:
            with fresh_project(binary, python, sandbox) as project:
                try:
                    results = list(judge(project, case, expected))
                except Wrong as wrong:
                    results = [("setup", "wrong", str(wrong))]
            verdicts.update(verdict for _, verdict, _ in results)
            summary = ", ".join(f"{name} {verdict}" for name, verdict, _ in results)
            print(f"{case.name}, {sandbox}: {summary}", flush=True)
            for name, verdict, said in results:
                if verdict == "wrong":
                    print(f"  {name}: {said[-1500:]}", flush=True)
    score = (
        f"{verdicts['same']} the same, {verdicts['refused']} refused, "
        f"{verdicts['told']} failed with the remedy given, {verdicts['wrong']} wrong"
    )
    right = BUSY_COPIES
    if is_chosen("busy"):
        with fresh_project(binary, Path(sys.executable), "unconfined") as project:
            right = copy_while_busy(project)
        score += f"; {right} of {BUSY_COPIES} copies of busy threads right"
    print(f"score: {score}")
    return int(verdicts["wrong"] > 0 or right < BUSY_COPIES)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
