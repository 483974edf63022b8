"""The command line: picks suites, finds the binary, prints the tables."""

import argparse
import json
import subprocess
from pathlib import Path

from . import processes, report
from .harness import Options
from .suites import SUITES


def build() -> Path:
    command = [
        "cargo",
        "build",
        "--release",
        "--bin=repld",
        "--message-format=json-render-diagnostics",
    ]
    built = subprocess.run(
        command, cwd=Path(__file__).parent.parent, stdout=subprocess.PIPE, check=True
    )
    return next(
        Path(path)
        for line in built.stdout.splitlines()
        if (path := json.loads(line).get("executable"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Measures repld and its peers in one run."
    )
    parser.add_argument(
        "suites",
        nargs="*",
        choices=SUITES,
        metavar="SUITE",
        help=f"{', '.join(SUITES)}; default all",
    )
    parser.add_argument(
        "--binary", type=Path, metavar="PATH", help="measure this repld, not a fresh release build"
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="skip other columns; repeatable"
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=5,
        metavar="N",
        help="repeats behind each median (%(default)s)",
    )
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    options = Options((args.binary or build()).resolve(), args.only, args.rounds)
    processes.adopt_orphans()
    print(report.machine())
    for name in args.suites or SUITES:
        print(f"\n## {name}\n\n{SUITES[name](options)}", flush=True)


main()
