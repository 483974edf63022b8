"""Runs examples in turn, in one R session and in one plain R for each batch of them."""

import difflib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

HERE = Path(__file__).parent
BATCH = 60
PATIENCE_S = 300
# An example that reads the console would take the next one's lines in plain R.
READS_INPUT = re.compile(r"^[^#\n]*\b(interactive\(\)|readline\(|browser\(|menu\()", re.MULTILINE)
BEFORE = "rm(list = ls(all.names = TRUE)); set.seed(1)"
AFTER = "graphics.off()"
# Plain R writes a file for each page, on the device that a session has by default.
PLAIN_PROFILE = r"""
options(pager = "cat", device = function(...) {
  file <- tempfile(paste0(getOption("example"), "-"), "../pages", "-%d.png")
  png(file, 800, 600, res = 96)
})
"""
# What differs from one process to the next: addresses, and the names of temporary files.
VOLATILE = re.compile(r"0x[0-9a-f]{6,}|Rtmp\w{6}|(file|test)[0-9a-f]{8,}|/r-oracle-\w+")


class Result(NamedTuple):
    lines: list[str]
    plots: int


def lines_of(text: str) -> list[str]:
    lines = VOLATILE.sub("…", text).split("\n")
    return [line.rstrip() for line in lines if line.strip()]


@contextmanager
def place() -> Iterator[tuple[Path, dict[str, str]]]:
    with TemporaryDirectory(prefix="r-oracle-") as top:
        for name in ("project", "pages", "run"):
            Path(top, name).mkdir(mode=0o700)
        env = {"PATH": os.environ["PATH"], "HOME": top, "LANG": "C.UTF-8", "TZ": "UTC"}
        yield Path(top, "project"), {**env, "XDG_RUNTIME_DIR": f"{top}/run"}


def in_plain_r(files: list[Path]) -> list[Result]:
    script = PLAIN_PROFILE
    for number, file in enumerate(files):
        script += f'options(example = {number}); {BEFORE}; cat("<example>")\n'
        script += f'{file.read_text()}\n{AFTER}; cat("</example>")\n'
    with place() as (project, env):
        printed = subprocess.run(
            ["R", "--no-echo", "--no-save", "--no-readline", "--interactive"],
            input=script.encode(),
            cwd=project,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout.decode(errors="replace")
        texts = re.findall("<example>(.*?)</example>", printed, re.DOTALL)
        pages = project.parent / "pages"
        return [
            Result(lines_of(text), len(list(pages.glob(f"{number}-*"))))
            for number, text in enumerate(texts)
        ]


def in_session(binary: str, files: list[Path]) -> list[Result]:
    with place() as (project, env):

        def run(code: str) -> Result:
            command = [binary, "--json", "exec", "-s", "r", "--timeout", str(PATIENCE_S)]
            done = subprocess.run(
                command, input=code, cwd=project, env=env, capture_output=True, text=True
            )
            reply = json.loads(done.stdout)
            notes = " ".join(reply["notes"])
            lines = lines_of(reply["output"])
            plots = len(reply["images"]) + sum(map(int, re.findall(r"(\d+) earlier image", notes)))
            # Plain R goes on after an error, and a session leaves that to its user.
            if unsent := re.search(r"(\d+) line\(s\) after the error", notes):
                rest = run("\n".join(code.split("\n")[-int(unsent[1]) :]))
                return Result(lines + rest.lines, plots + rest.plots)
            if reply.get("state") != "done":
                lines.append(notes)
                subprocess.run([binary, "cancel", "-s", "r"], cwd=project, env=env, stdout=quiet)
            return Result(lines, plots)

        quiet = subprocess.DEVNULL
        try:
            return [run(f"{BEFORE}\n{file.read_text()}\n{AFTER}") for file in files]
        finally:
            subprocess.run([binary, "stop"], cwd=project, env=env, stdout=quiet)


def difference(plain: Result, ours: Result) -> str:
    changes = difflib.unified_diff(plain.lines, ours.lines, "plain", "session", lineterm="", n=0)
    lines = [line[:200] for line in changes][2:10]
    if plain.plots != ours.plots:
        lines.append(f"{plain.plots} plots in plain R, and {ours.plots} in the session")
    return "\n    ".join(lines)


def main(binary: str, folder: str, *patterns: str) -> int:
    def name(file: Path) -> str:
        return f"{file.parent.name}/{file.stem}"

    def compare(batch: list[Path]) -> list[tuple[Path, Result, Result]]:
        return list(zip(batch, in_plain_r(batch), in_session(binary, batch), strict=True))

    files = sorted(Path(folder).glob("*/*.R"))
    files = [file for file in files if any(fnmatch(name(file), it) for it in patterns or ["*"])]
    runnable = [file for file in files if not READS_INPUT.search(file.read_text())]
    rows = (HERE / "exceptions.txt").read_text().splitlines()
    exceptions = {row.partition(":")[0] for row in rows if not row.startswith("#")}
    batches = [runnable[start : start + BATCH] for start in range(0, len(runnable), BATCH)]
    same = unexpected = plots = 0
    with ThreadPoolExecutor(2) as pool:
        for results in pool.map(compare, batches):
            for file, plain, ours in results:
                plots += plain.plots
                same += plain == ours
                if plain != ours and name(file) not in exceptions:
                    unexpected += 1
                    print(f"{name(file)}:\n    {difference(plain, ours)}", flush=True)
    print(
        f"score: {same} of {len(runnable)} examples, with {plots} plots, are as in plain R; "
        f"{len(runnable) - same - unexpected} are listed exceptions, and {unexpected} differ. "
        f"{len(files) - len(runnable)} more read the console"
    )
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
