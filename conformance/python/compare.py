"""Compares each test's outcome in a plain script with its outcome in a session."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

HERE = Path(__file__).parent
SECONDS_PER_SUITE = 600
END_OF_FILE = "\x04"
# What the session has done before the suite's cell.
MODES = {
    "fresh": "pass",
    "loop": (
        "async def tick():\n"
        "    while True: await asyncio.sleep(0.05)\n"
        "ticking = asyncio.create_task(tick())\n"
        "await asyncio.sleep(0)"
    ),
}

type Outcomes = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Suite:
    name: str
    python: Path
    function: str
    arguments: tuple[str, ...]
    source: Path | None = None


@dataclass(frozen=True)
class Place:
    folder: Path
    environment: dict[str, str]
    code: str
    results: Path

    def run(self, *command: str | Path) -> str:
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS_PER_SUITE,
            start_new_session=True,
        ).stdout.decode(errors="replace")

    def outcomes(self) -> Outcomes:
        rows = map(json.loads, self.results.read_text().splitlines())
        return {test: (outcome, detail) for test, outcome, detail in rows}


def lines_of(name: str) -> list[str]:
    lines = (HERE / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def all_suites(python: Path, cache: Path) -> Iterator[Suite]:
    for module in " ".join(lines_of("modules.txt")).split():
        yield Suite(module, python, "cpython", (module, str(cache / "more-tests")))
    for line in lines_of("packages.txt"):
        requirement, _, arguments = line.partition(" ")
        name = requirement.partition("==")[0]
        source = cache / "sources" / name
        yield Suite(name, cache / "bin/python", "package", (arguments,), source)


@contextmanager
def fresh_place(suite: Suite) -> Iterator[Place]:
    with tempfile.TemporaryDirectory(prefix="py-", ignore_cleanup_errors=True) as name:
        top = Path(name)
        folder = top / "project"
        if suite.source:
            shutil.copytree(suite.source, folder)
        else:
            folder.mkdir()
        shutil.copy(HERE / "record.py", folder / "conformance_record.py")
        results = top / "results"
        results.touch()
        environment = {
            "PATH": f"{suite.python.parent}:/usr/bin:/bin",
            "HOME": name,
            "LANG": "C.UTF-8",
            "REPLD_PROJECT": str(folder),
        }
        call = f"conformance_record.{suite.function}{(*suite.arguments, str(results))!r}"
        code = f"import conformance_record\nif __name__ == '__main__':\n    {call}\n"
        yield Place(folder, environment, code, results)


def plain(suite: Suite, cache: Path) -> Outcomes:
    """Kept from run to run, until the interpreter or the way of recording changes."""
    recipe = f"{suite} {os.stat(suite.python).st_mtime} {(HERE / 'record.py').read_text()}"
    kept = cache / "plain" / hashlib.sha256(recipe.encode()).hexdigest()
    if not kept.exists():
        with fresh_place(suite) as place:
            (place.folder / "script.py").write_text(place.code)
            place.run(suite.python, "script.py")
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(place.outcomes()))
    return json.loads(kept.read_text())


def in_session(suite: Suite, repld: Path, preparation: str) -> Outcomes:
    with fresh_place(suite) as place:

        def execute(code: str) -> dict[str, object]:
            flags = ["--json", "--python", suite.python, "--timeout", str(SECONDS_PER_SUITE)]
            return json.loads(place.run(repld, "exec", *flags, code))

        try:
            if execute(preparation)["verdict"] != "ok":
                sys.exit(f"the session could not run: {preparation}")
            # The tests that it did not reach then count as differences.
            with suppress(subprocess.TimeoutExpired):
                reply = execute(place.code)
                # The script's input is empty.
                while "input" in str(reply.get("state")):
                    reply = execute(END_OF_FILE)
        finally:
            place.run(repld, "stop")
        return place.outcomes()


def reason_for(mode: str, test: str) -> str | None:
    for line in lines_of("exceptions.txt"):
        modes, pattern, reason = line.split(maxsplit=2)
        if fnmatchcase(mode, modes) and fnmatchcase(test, pattern):
            return reason
    return None


def compare(mode: str, expected: Outcomes, got: Outcomes) -> tuple[int, int]:
    """Prints the differences. Returns how many have a listed reason, and how many have none."""
    explained = 0
    unexplained = 0
    for test in {**expected, **got}:
        wanted, _ = expected.get(test, ("not run", ""))
        outcome, detail = got.get(test, ("not run", ""))
        if outcome == wanted:
            continue
        if reason := reason_for(mode, test):
            explained += 1
            print(f"  known ({mode}) {test}: {reason}")
            continue
        unexplained += 1
        if unexplained <= 10:
            print(f"  DIFFERS ({mode}) {test}: {wanted} as a script, {outcome} in a session")
            for line in detail.splitlines()[-6:]:
                print(f"      {line[:200]}")
    return explained, unexplained


def main() -> None:
    # A shell makes its background jobs ignore SIGINT, and the scripts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    repld, python, cache = (Path(argument).absolute() for argument in sys.argv[1:4])
    patterns = sys.argv[4:] or ["*"]
    suites = [
        suite
        for suite in all_suites(python, cache)
        if any(fnmatchcase(suite.name, pattern) for pattern in patterns)
    ]
    total = 0
    known = 0
    unknown = 0
    for suite in suites:
        expected = plain(suite, cache)
        passing = sum(outcome == "passed" for outcome, _ in expected.values())
        print(f"{suite.name}: {len(expected)} tests, {passing} pass as a script", flush=True)
        if passing < 2:
            sys.exit(f"{suite.name} does not run as a script, so it can show nothing")
        for mode, preparation in MODES.items():
            got = in_session(suite, repld, preparation)
            explained, unexplained = compare(mode, expected, got)
            total += len({**expected, **got})
            known += explained
            unknown += unexplained
    print(
        f"score: {total - known - unknown}/{total} outcomes as in a plain script, "
        f"over {len(suites)} suites with and without the loop ({known} known exceptions)"
    )
    sys.exit(1 if unknown or not suites else 0)


if __name__ == "__main__":
    main()
