"""Compares what each cell gave in a session with what Jupyter makes of that session's export.

Nothing of the session's side is read from the export: it is what `repld exec` printed. A cell that
fails in the session is an input like any other, and those after it must still agree.
"""

from __future__ import annotations

import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nbclient
import nbformat

HERE = Path(__file__).parent
# The same numbers on both sides, which these notebooks do not ask for.
SEED = "import random, numpy; random.seed(0); numpy.random.seed(0)"
# IPython has its own spelling of types, sets and long lists, and seaborn's palettes are lists.
PLAIN_REPRS = """
formatter = get_ipython().display_formatter.formatters['text/plain']
formatter.type_printers.clear(); formatter.deferred_printers.clear()
formatter.for_type(object, lambda value, printer, is_cycle: printer.text(repr(value)))
del formatter
"""
# Jupyter has other words for a warning, and another form for most values.
R_SEED = "set.seed(0); options(warn = -1)"
R_PLAIN_REPRS = """options(jupyter.rich_display = FALSE)
local(for (kind in c("matrix", "data.frame")) registerS3method("repr_text", kind,
  function(obj, ...) paste(capture.output(print(obj)), collapse = "\\n"), asNamespace("repr")))"""
R_STATEMENTS = """for (place in attr(parse(commandArgs(TRUE), keep.source = TRUE), "srcref"))
  cat(as.character(place), "\\f", sep = "\\n")"""
QUIET = ["--IPKernelApp.log_level=ERROR"]
# What repld says of a cell, and times.
REMARK = re.compile(r"\[(drawn on the figure|an SVG|exit status|HTML with no)|(Wall|CPU) time")
ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
WARNING_PLACE = re.compile(r"^(<cell t\d+>|\S*ipykernel_\d+/\d+\.py):\d+:")
# A session shows these as their figure, and Jupyter as text beside it.
STANDS_FOR_FIGURE = re.compile(r"<(\w*Axes\w*[: ]|Figure size|seaborn\.)")
EMPTY_REPR = re.compile(r"<[\w.]+( object)?( at 0x[0-9a-f]+)?>")
RICH_TEXT = ("text/html", "text/markdown", "text/latex", "image/svg+xml")


@dataclass
class Result:
    lines: list[str]
    images: int
    has_failed: bool = False


def lines_of(text: str) -> list[str]:
    drawn = (line.rstrip("\r").rpartition("\r")[2].rstrip() for line in text.split("\n"))
    kept = (line for line in drawn if line and not REMARK.match(line))
    return [WARNING_PLACE.sub("CELL:", ADDRESS.sub("0x", line)) for line in kept]


class Session:
    def __init__(self, binary: str, folder: Path) -> None:
        self._command = [binary, "--project", str(folder), "--python", sys.executable]
        self._folder = folder

    def run(self, *arguments: str, code: str = "") -> subprocess.CompletedProcess[str]:
        command = [*self._command, *arguments]
        return subprocess.run(command, input=code, cwd=self._folder, capture_output=True, text=True)

    def execute(self, name: str, code: str) -> tuple[str, Result]:
        ran = self.run("--json", "exec", "-s", name, "--timeout", "600", "-", code=code)
        reply = json.loads(ran.stdout)
        task = reply["task_id"]
        folder = Path(reply["images"][0]).parent if reply.get("images") else None
        # A reply shows only the last few.
        images = len(list(folder.glob(f"{task}-*.png"))) if folder else 0
        return task, Result(lines_of(reply["output"]), images, reply["state"] != "done")


def difference(session: Result, outputs: list[nbformat.NotebookNode]) -> str | None:
    """Where a value has a rich form, a session's text is of that form, so any text may be there."""
    patterns = []
    images = 0
    for output in merged(outputs):
        data = output.get("data", {})
        text = "".join(output.get("text") or data.get("text/plain", ""))
        exact = "".join(re.escape(line) + "\n" for line in lines_of(text))
        if "image/png" in data or "image/jpeg" in data:
            images += 1
        elif data and STANDS_FOR_FIGURE.match(text):
            continue
        elif "text/markdown" in data or (data.keys() & RICH_TEXT and EMPTY_REPR.fullmatch(text)):
            patterns.append("(?s:.*?)")
        else:
            patterns.append(exact)
    if images != session.images:
        return f"{session.images} image(s) in the session, {images} in Jupyter"
    expected = "".join(line + "\n" for line in session.lines)
    if re.fullmatch("".join(patterns), expected):
        return None
    found = re.sub(r"\\(.)", r"\1", "".join(patterns))
    alike = max(0, len(os.path.commonprefix([expected, found])) - 40)
    return f"session {expected[alike:][:160]!r}, Jupyter {found[alike:][:160]!r}"


def merged(outputs: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """A line may come in several messages."""
    joined: list[nbformat.NotebookNode] = []
    for output in outputs:
        if joined and "name" in output and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def cells_of(original: Path) -> list[str]:
    """Of an example of R's, each statement is one."""
    if original.suffix == ".R":
        listing = subprocess.check_output(["Rscript", "-e", R_STATEMENTS, original], text=True)
        sources = [R_SEED, *map(str.strip, listing.split("\f"))]
    else:
        cells = nbformat.read(original, 4).cells
        sources = [SEED, *(cell.source for cell in cells if cell.cell_type == "code")]
    return [source for source in sources if source.strip()]


def compare(binary: str, original: Path, folder: Path) -> tuple[int, list[str]]:
    """Returns the number of cells, and what differs."""
    for neighbour in original.parent.iterdir():
        if neighbour.suffix in (".py", ".png"):
            shutil.copy(neighbour, folder)
    is_r = original.suffix == ".R"
    name = "r" if is_r else "main"
    session = Session(binary, folder)
    try:
        results = [session.execute(name, source) for source in cells_of(original)]
        session.run("export", "export.ipynb", "-s", name).check_returncode()
    finally:
        session.run("stop")

    book = nbformat.read(folder / "export.ipynb", 4)
    nbformat.validate(book)
    book.cells.insert(0, nbformat.v4.new_code_cell(R_PLAIN_REPRS if is_r else PLAIN_REPRS))
    quiet = [] if is_r else QUIET
    nbclient.execute(book, cwd=str(folder), timeout=600, allow_errors=True, extra_arguments=quiet)
    faults = [
        f"{cell.id} raised {output.ename}: {output.evalue[:100]}"
        for cell in book.cells
        for output in cell.get("outputs", [])
        if output.output_type == "error"
    ]
    rerun = {cell.id: cell.get("outputs", []) for cell in book.cells}
    for task, result in results:
        if not result.has_failed and (fault := difference(result, rerun.get(task, []))):
            faults.append(f"{task}: {fault}")
    return len(results), faults


def listed(name: str) -> dict[str, str]:
    lines = (HERE / name).read_text().splitlines()
    rows = (line.partition(": ") for line in lines if line and not line.startswith("#"))
    return {path: reason for path, _, reason in rows}


def main() -> int:
    binary, sources, *patterns = sys.argv[1:]
    os.environ.update(PYTHONHASHSEED="0", OPENBLAS_NUM_THREADS="1")
    exceptions = listed("exceptions.txt")
    paths = [path for each in listed("notebooks.txt") for path in sorted(Path(sources).glob(each))]
    names = [str(path.relative_to(sources)) for path in paths]
    names = [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns or "*")]
    alike = cells = unexpected = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            count, faults = compare(binary, Path(sources, name), Path(folder).resolve())
        cells += count
        alike += not faults
        unexpected += bool(faults) and name not in exceptions
        verdict = "ok" if not faults else "known" if name in exceptions else "DIFFERS"
        print(f"{verdict:8}{name} ({count} cells)", *faults[:4], sep="\n        ", flush=True)
    print(f"score: {alike} of {len(names)} notebooks alike in text and images ({cells} cells)")
    return 1 if unexpected else 0


sys.exit(main())
