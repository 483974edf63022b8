"""Each library does something for another as it loads, and a test passes only if it has.

After each edit, `repld run pytest` must give plain pytest's outcomes, and so must the runs from the
templates that it then makes.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

PATIENCE = 180
RUNS_AFTER_AN_EDIT = 3
# What to import for its effect; the library that it acts on; code that raises without the effect.
CASES = {
    "seaborn": ("matplotlib", "matplotlib.colormaps['rocket']"),
    "hdf5plugin": ("h5py", "assert h5py.h5z.filter_avail(32015)"),
    "pint_pandas": ("pandas", "pandas.api.types.pandas_dtype('pint[m]')"),
    "pillow_jxl": ("PIL.Image", "PIL.Image.EXTENSION['.jxl']"),
    "ftfy.bad_codecs": ("codecs", "codecs.lookup('sloppy-windows-1252')"),
    "verboselogs": ("logging", "assert logging.getLevelName(5) == 'SPAM'"),
}


def steps(library: str, host: str, probe: str) -> Iterator[tuple[str, str, str, list[str]]]:
    """Each is a name, the texts of two test files, and pytest's arguments."""
    head = f"import {host}\ndef probe(): {probe}\n"
    test = head + "def test_it(): probe()\n"
    noted = head + "try: probe(); HAD = True\nexcept Exception: HAD = False\n"
    marked = head + "import pytest\ndef has():\n    try: probe(); return True\n"
    marked += "    except Exception: return False\n@pytest.mark.xfail(has(), reason='')\n"
    at_top = f"import {library}\n"
    for step in [
        ("removed", test, "", []),
        ("left out by an argument", test, at_top, ["--ignore=test_b.py"]),
        ("moved into a later test", test, f"def test_later(): import {library}\n", []),
        ("moved below a use", head + "probe()\ndef test_it(): pass\n", at_top, []),
        ("moved below a check", noted + "def test_it(): assert HAD\n", at_top, []),
        ("moved below a mark", marked + "def test_it(): assert 0\n", at_top, []),
    ]:
        yield ("imported", test, at_top, [])
        yield step


class Project:
    def __init__(self, repld: str, scratch: Path) -> None:
        self.repld = repld
        self.root = scratch / "project"
        self.root.mkdir()
        self.environment = {
            "PATH": f"{sys.prefix}/bin:/usr/bin:/bin",
            "VIRTUAL_ENV": sys.prefix,
            "HOME": sys.prefix,
            "XDG_STATE_HOME": str(scratch),
            "REPLD_PROJECT": str(self.root),
        }

    def call(self, *command: str) -> subprocess.CompletedProcess[str]:
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(command, cwd=self.root, env=self.environment, **options)

    def pytest(self, arguments: list[str], *prefix: str) -> tuple[int, list[str]]:
        ran = self.call(*prefix, "pytest", "-q", "-rA", "--tb=no", *arguments)
        return ran.returncode, re.findall(r"^(?:PASSED|FAILED|ERROR) \S+", ran.stdout, re.M)

    def warm(self, arguments: list[str]) -> tuple[int, list[str]]:
        result = self.pytest(arguments, self.repld, "run")
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            templates = json.loads(self.call(self.repld, "status", "--json").stdout)["templates"]
            if templates and all(template["ready"] for template in templates):
                return result
            time.sleep(0.2)
        sys.exit("there is no template, so the runs would prove nothing")


def verdicts(project: Project, library: str) -> Iterator[bool]:
    for name, first, second, arguments in steps(library, *CASES[library]):
        (project.root / "test_a.py").write_text(first)
        (project.root / "test_b.py").write_text(second)
        if name == "imported":
            yield project.warm(arguments)[0] == 0
            continue
        expected = project.pytest(arguments)
        if expected[0] == 0:
            sys.exit(f"{library} {name}: plain pytest passes, so the case shows nothing")
        for number in range(RUNS_AFTER_AN_EDIT):
            got = project.warm(arguments)
            if got != expected:
                print(f"DIFFERS: {library} {name}, run {number + 1}: {got}, not {expected}")
            yield got == expected


def main() -> None:
    repld, *chosen = sys.argv[1:]
    results: list[bool] = []
    for library in chosen or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            project = Project(os.path.abspath(repld), Path(scratch))
            try:
                results += verdicts(project, library)
            finally:
                project.call(project.repld, "stop")
    print(f"score: {sum(results)} of {len(results)} runs as plain")
    sys.exit(not all(results))


main()
