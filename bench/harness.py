"""What every suite needs: options, a clean place to run in, timing, and interleaved rounds."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import processes

# The benchmark's virtualenv: the peers' programs, and the interpreter that everyone is measured
# with.
BIN = Path(sys.executable).parent
US = "repld"
FLOOR = "floor"


@dataclass(frozen=True)
class Options:
    binary: Path
    only: Sequence[str]
    rounds: int

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only


@dataclass(frozen=True)
class Place:
    project: Path
    env: dict[str, str]


@contextmanager
def fresh_place() -> Iterator[Place]:
    """An empty project with its own home, so that no daemon or setting of the user's takes part."""
    # A login's runtime folder is in memory.
    with (
        TemporaryDirectory(prefix="bench-") as top,
        TemporaryDirectory(prefix="bench-", dir="/dev/shm") as runtime,
    ):
        project, home = Path(top, "project"), Path(top, "home")
        for folder in (project, home):
            folder.mkdir(mode=0o700)
        (project / ".mcp.json").write_text("{}")
        # A bare PATH also keeps repld-tool from handing its kernel to systemd, out of our sight.
        env = {
            "PATH": str(BIN),
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(runtime),
            "LANG": "C.UTF-8",
        }
        try:
            yield Place(project, env)
        finally:
            processes.end_all()


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    """Milliseconds taken, and the result."""
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1000, result


def interleave[C, R](
    options: Options, contenders: Mapping[str, C], measure: Callable[[C], R]
) -> dict[str, list[R]]:
    """Measures the contenders in turn, round after round, so that a slow spell of the machine hits
    them all.
    """
    results: dict[str, list[R]] = {name: [] for name in contenders if options.wants(name)}
    if not results:
        sys.exit(f"--only leaves nothing to measure; choose from: {', '.join(contenders)}")
    for number in range(1, options.rounds + 1):
        print(f"round {number} of {options.rounds}", file=sys.stderr)
        for name, rounds in results.items():
            rounds.append(measure(contenders[name]))
    return results
