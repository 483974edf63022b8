"""Runs the five cases of each program in programs.toml, in a session and in batch mode."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from servers import server_for

HERE = Path(__file__).parent
CASES = ["value", "error", "lines", "slow", "interrupt"]
WORDS = ["café", "north", "a > b", "日本", "x: y", "tall", "(so)", "why", "end."]
PATIENCE_S = 25
SEED = os.environ.get("SEED", "1")

type Table = dict[str, Any]


@dataclass
class Reply:
    output: str
    notes: list[str]
    state: str

    @property
    def is_guess(self) -> bool:
        return any("guess" in note for note in self.notes)


class WrongError(Exception):
    def __init__(self, expected: object, reply: Reply) -> None:
        super().__init__(f"expected {expected!r}, got {reply}")
        self.reply = reply


class Trial:
    """One program, in a project and a home of its own."""

    def __init__(self, binary: str, name: str, table: Table, folder: Path) -> None:
        self.binary, self.table, self.folder = binary, table, folder
        self.random = random.Random(f"{SEED} {name}")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder / "run"),
            "LANG": "C.UTF-8",
            "DENO_NO_UPDATE_CHECK": "1",
        }
        (folder / "run").mkdir(mode=0o700)
        (folder / "a.py").write_text("x = 1\n")
        (folder / "a.js").write_text("setInterval(() => {}, 1000)\n")

    def run(self, command: list[str], text: str = "") -> str:
        return subprocess.run(
            command,
            input=text,
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=4 * PATIENCE_S,
        ).stdout

    def repld(self, *arguments: str, text: str = "") -> Reply:
        reply = json.loads(self.run([self.binary, "--json", *arguments], text))
        return Reply(reply["output"], reply["notes"], reply.get("state", reply["verdict"]))

    def words(self, field: str) -> list[str]:
        return shlex.split(self.table[field].replace("@F@", str(self.folder)))

    def start(self) -> None:
        self.repld("stop", "p")
        self.repld("start", "p", "--", *self.words("start"))

    def send(self, code: str, timeout: float = PATIENCE_S) -> Reply:
        return self.repld("exec", "-s", "p", "--timeout", str(timeout), text=code)

    def in_batch(self, code: str) -> str:
        file = self.folder / "batch"
        file.write_text(f"{code}\n")
        words = self.words("batch")
        command = [{"@FILE@": str(file), "@CODE@": code}.get(word, word) for word in words]
        printed = self.run(command, f"{code}\n" if command == words else "")
        return re.sub(self.table.get("batch_adds", "$^"), "", re.sub(r"\x1b\[[\d;]*m", "", printed))

    def lines_of(self, text: str) -> list[str]:
        lines = (re.sub(self.table.get("adds", "$^"), "", line) for line in text.splitlines())
        return [line.rstrip() for line in lines if line.strip()]

    def fill(self, *fields: str) -> list[str]:
        """These fields' code, with the same new numbers and words in each."""
        values = {
            "@A@": str(self.random.randrange(1000, 9999)),
            "@B@": str(self.random.randrange(1000, 9999)),
            "@S@": " ".join(self.random.sample(WORDS, 3)),
        }
        codes = [self.table.get(field, self.table[fields[0]]) for field in fields]
        return [re.sub("@[ABS]@", lambda found: values[found[0]], code) for code in codes]

    def compare(self, case: str) -> None:
        code, batch_code = self.fill(case, f"batch_{case}")
        reply = self.send(code)
        expected = self.lines_of(self.in_batch(batch_code))
        is_late = any(note.startswith("[output of") for note in reply.notes)
        is_same = expected and self.lines_of(reply.output) == expected
        if not is_same or reply.state != "done" or is_late:
            raise WrongError(expected, reply)

    def error(self) -> None:
        code, says = self.table["error"], self.table["says"]
        reply = self.send(code)
        if says not in (printed := self.in_batch(self.table.get("batch_error", code))):
            raise WrongError(f"{says!r} in batch mode's {printed!r}", reply)
        has_debugger = self.table.get("after_error")
        if says not in reply.output or not (reply.state in ("done", "failed") or has_debugger):
            raise WrongError(says, reply)
        self.recover("after_error")

    def interrupt(self) -> None:
        running = self.send(self.table["forever"], timeout=2)
        if running.state != "running":
            raise WrongError("running", running)
        reply = self.repld("cancel", "-s", "p")
        if reply.state == "running":
            task = re.findall(r"\bt\d+", " ".join(reply.notes))[0]
            reply = self.repld("wait", task, "--timeout", str(PATIENCE_S))
        if self.table.get("dies"):
            if reply.state not in ("lost", "exited"):
                raise WrongError("the program's end", reply)
        elif reply.state == "cancelled" or self.table.get("after_interrupt"):
            self.recover("after_interrupt")
        else:
            raise WrongError("cancelled", reply)

    def recover(self, field: str) -> None:
        """The next call shows any part of the last reply that came too late for it."""
        for code in self.table.get(field, []):
            self.send(code)
        self.compare("value")

    def verdict(self, case: str) -> tuple[str, str]:
        special = {"error": self.error, "interrupt": self.interrupt}
        try:
            special.get(case, lambda: self.compare(case))()
        except WrongError as wrong:
            # One fault should not be counted again in the next case.
            self.start()
            return "guess" if wrong.reply.is_guess else "wrong", str(wrong)
        return "right", ""


def try_program(binary: str, name: str, table: Table) -> dict[str, tuple[str, str]]:
    with TemporaryDirectory(prefix="terminal-") as top, server_for(name, Path(top)):
        trial = Trial(binary, name, table, Path(top))
        try:
            trial.start()
            return {f"{name} {case}": trial.verdict(case) for case in CASES}
        finally:
            trial.run([binary, "stop"])


def main(binary: str, *chosen: str) -> int:
    tables = tomllib.loads((HERE / "programs.toml").read_text())
    if unknown := set(chosen) - set(tables):
        sys.exit(f"There is no program {', '.join(unknown)} in programs.toml.")
    rows = (HERE / "exceptions.txt").read_text().splitlines()
    exceptions = {row.partition(":")[0] for row in rows if not row.startswith("#")}
    names = chosen or list(tables)

    def table_of(name: str) -> Table:
        own = tables[name]
        return {**table_of(own["like"]), **own} if "like" in own else own

    def work(name: str) -> dict[str, tuple[str, str]]:
        return try_program(binary, name, table_of(name))

    counts: Counter[str] = Counter()
    unexpected = 0
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(work, names):
            for case, (verdict, why) in results.items():
                counts[verdict] += 1
                if verdict != "right":
                    unexpected += case not in exceptions
                    listed = " (listed)" if case in exceptions else ""
                    print(f"{case}: {verdict}{listed}: {why[:900]}", flush=True)
    print(
        f"score: {counts['right']} of {counts.total()} cases of {len(names)} programs are right; "
        f"{counts['guess']} are wrong and marked as a guess, and {counts['wrong']} are wrong"
    )
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
