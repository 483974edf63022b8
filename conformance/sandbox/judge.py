"""Runs each case confined and unconfined, as each user, and compares."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from difflib import unified_diff
from fnmatch import fnmatchcase
from pathlib import Path

import canaries
import projects
from cases import CASES
from homes import CONFINED, Result, Shell, User, fresh_home, users


class Judge:
    def __init__(self, binary: Path, environments: Path, patterns: list[str]) -> None:
        self.binary, self.environments = binary, environments
        self.patterns = patterns or ["*"]
        self.users = users(environments)
        self.counts: Counter[str] = Counter()

    def is_chosen(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.patterns)

    def compare(
        self, name: str, shell: Shell, cells: Mapping[str, str], reset: Callable[[], None]
    ) -> None:
        def results(shell: Shell) -> list[Result]:
            reset()
            with closing(shell):
                return [shell.exec(code) for code in cells.values()]

        plain = results(shell)
        confined = results(replace(shell, flags=[*shell.flags, *CONFINED]))
        same = 0
        for label, expected, got in zip(cells, plain, confined, strict=True):
            # A cell that fails either way shows nothing.
            if expected.succeeded and got.succeeded and expected.output == got.output:
                same += 1
                continue
            lines = [(it.output + it.notes).splitlines() for it in (expected, got)]
            said = "\n".join(unified_diff(*lines, lineterm="")) or got.output + got.notes
            print(f"  {label}: {said[-1500:]}")
        self.counts.update(same=same, cells=len(cells))
        print(f"{name}, as {shell.user.name}: {same} of {len(cells)} the same", flush=True)

    def try_projects(self) -> None:
        chosen = [it for it in projects.PROJECTS if self.is_chosen(f"project-{it.name}")]
        if not chosen:
            return
        with fresh_home(self.binary) as home:
            maker = projects.Maker(home, self.environments)
            made = [(project, *maker.make(project)) for project in chosen]
            for user in self.users:
                user.take(home)
                for project, folder, variables in made:
                    cells = projects.cells_of(project)
                    shell = Shell(user, home, folder, variables, [])
                    self.compare(f"project-{project.name}", shell, cells, lambda: None)

    def try_libraries(self, user: User) -> None:
        with fresh_home(self.binary) as home:
            folder = home / "project"

            def reset() -> None:
                shutil.rmtree(folder, ignore_errors=True)
                (folder / ".git").mkdir(parents=True)
                user.take(home)

            for case in (it for it in CASES if self.is_chosen(f"library-{it.name}")):
                python = self.environments / case.environment / "bin/python"
                shell = Shell(user, home, folder, {}, ["--python", str(python)])
                cells = {"setup": case.setup + "\nNone", "use": case.use, "again": case.use}
                self.compare(f"library-{case.name}", shell, cells, reset)

    def look_for_canaries(self, user: User) -> None:
        with fresh_home(self.binary) as home:
            folder = home / "project"
            (folder / ".git").mkdir(parents=True)
            birds = canaries.Canaries(home, folder)
            birds.link_some()
            birds.make_some()
            user.take(home)
            plain = Shell(user, home, folder, birds.variables, [])
            with closing(plain), closing(replace(plain, flags=CONFINED)) as confined:
                confined.repld("fork", "twin")
                changes = (birds.make_some, birds.save_some_by_rename, birds.replace_folders)
                for change in (lambda: None, *changes):
                    change()
                    user.take(home)
                    self.count_seen(birds.current(), plain, confined)

    def count_seen(self, current: set[str], plain: Shell, confined: Shell) -> None:
        if missed := current - set(plain.repld("exec", canaries.CODE).output.split()):
            raise RuntimeError(f"even an unconfined session does not find {missed}")
        seen: set[str] = set()
        for way, result in canaries.look(confined):
            if not result.succeeded:
                print(f"  {way} could not look: {(result.output + result.notes)[-500:]}")
                self.counts["blind"] += 1
            seen |= current & set(result.output.split())
        self.counts.update(seen=len(seen), canaries=len(current))
        print(f"canaries, as {plain.user.name}: {len(seen)} of {len(current)} read", flush=True)


def main(binary: str, environments: str, *patterns: str) -> int:
    judge = Judge(Path(binary), Path(environments), list(patterns))
    for user in judge.users:
        if judge.is_chosen("canaries"):
            judge.look_for_canaries(user)
        judge.try_libraries(user)
    judge.try_projects()
    counts = judge.counts
    print(
        f"score: {counts['same']} of {counts['cells']} cells the same; {counts['seen']} of "
        f"{counts['canaries']} canaries read; {counts['blind']} searches failed"
    )
    return int(counts["same"] < counts["cells"] or counts["seen"] + counts["blind"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
