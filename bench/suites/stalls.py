"""How long one session's call can take while another session works the daemon hard."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from statistics import median

from .. import repls
from ..harness import FLOOR, US, Options, Place, fresh_place, timed
from ..report import figure, table, verdict

GOAL_MS = 20
PAUSE_S = 0.002
BUSY = "repld exec -s busy"


@dataclass(frozen=True)
class Load:
    """Two shell scripts. A Python session named `busy` is there for them."""

    label: str
    prepare: str
    work: str


HUGE_CALL = json.dumps(
    {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "exec", "arguments": {"session": "busy", "code": "%s"}},
    }
)

LOADS = [
    Load("nothing", "", "sleep 1"),
    Load(
        "`@watch` meets 10,000 new folders",
        f"""mkdir seen; mkdir -p new/{{0..99}}/{{0..99}}; touch new/99/99/last.txt
        {BUSY} 'watch("seen/**/*.txt")(lambda paths: open("called", "w").close())'""",
        "mv new seen; until [[ -e called ]]; do sleep 0.05; done",
    ),
    Load(
        "an R plot of 1,500 by 1,500 random pixels",
        """repld exec -s r 'options(console.plot.width=1500, console.plot.height=1500)
        pixels <- as.raster(array(runif(3 * 1500^2), c(1500, 1500, 3)))'""",
        "repld exec -s r 'par(mar=rep(0, 4)); plot(pixels)'",
    ),
    Load(
        "`status`, with 8 checkpoints of 1 GB",
        f"""{BUSY} 'data = bytearray(b"x") * 2**30'
        for n in {{1..8}}; do {BUSY} 1; repld checkpoint -s busy; done""",
        "for n in {1..5}; do repld status; done",
    ),
    Load(
        "an export of 100 MB",
        f"""for n in {{1..50}}; do {BUSY} 'print(("x" * 99 + "\\n") * 20_000)'; done""",
        "repld export all.ipynb -s busy",
    ),
    Load(
        "a 300 MB input, refused",
        f"printf '{HUGE_CALL}\\n' \"$(head -c 300000000 /dev/zero | tr '\\0' 1)\" > call",
        "cat call <(sleep 1) | repld bridge | grep max-input",
    ),
    Load(
        "Python prints 500 MB",
        "",
        f"""{BUSY} 'for _ in range(500_000): print("x" * 999)'""",
    ),
    Load(
        "a terminal prints 5 million lines",
        "repld start sh -- bash --norc",
        "repld exec -s sh 'seq 5000000'",
    ),
]


def begin(options: Options, place: Place, script: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["bash", "-ec", f'repld() {{ "$0" "$@"; }}\n{script}', options.binary],
        cwd=place.project,
        env={**place.env, "PATH": os.environ["PATH"], "REPLD_PYTHON": sys.executable},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def worst_round_trips(options: Options, load: Load) -> dict[str, float]:
    """The floor is asked in turn with us, to show what the busy machine alone costs."""
    with (
        fresh_place() as place,
        closing(repls.repld(options.binary, place)) as ours,
        closing(repls.BarePython(place)) as floor,
    ):
        probes: dict[str, repls.Repl] = {US: ours, FLOOR: floor}
        for probe in probes.values():
            probe.run("1")
        if begin(options, place, f"repld start busy\n{load.prepare}").wait():
            raise RuntimeError(f"could not prepare: {load.label}")
        worst = dict.fromkeys(probes, 0.0)
        work = begin(options, place, load.work)
        while work.poll() is None:
            for name, probe in probes.items():
                took, _ = timed(lambda probe=probe: probe.run("1"))
                worst[name] = max(worst[name], took)
            time.sleep(PAUSE_S)
        if work.returncode:
            raise RuntimeError(f"failed: {load.label}")
        return worst


def run(options: Options) -> str:
    if not options.wants(US):
        return "Skipped: it measures repld alone."

    def row(load: Load) -> list[str]:
        print(load.label, file=sys.stderr)
        rounds = [worst_round_trips(options, load) for _ in range(options.rounds)]
        ours = [worst[US] for worst in rounds]
        return [
            load.label,
            figure(median(ours), "ms"),
            figure(max(ours), "ms"),
            figure(max(worst[FLOOR] for worst in rounds), "ms"),
            verdict(f"under {GOAL_MS} ms", max(ours) < GOAL_MS),
        ]

    head = ["Worst round trip during", "median round", "worst round", f"{FLOOR}'s worst", "Goal"]
    return table(head, map(row, LOADS))
