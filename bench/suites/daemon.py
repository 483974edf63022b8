"""What our daemon costs when it has nothing to do, and when it has too much."""

import json
import time
from contextlib import closing

from .. import processes, repls
from ..harness import US, Options, fresh_place, timed
from ..report import figure, table, verdict

IDLE_S = 5
PEAK_GOAL_MB = 50
FLOOD = "for _ in range(1_000_000): print('x' * 999)\nprint('flood', 'over')"


def run(options: Options) -> str:
    if not options.wants(US):
        return "Skipped: it measures repld alone."
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
        repl.run("1")
        pid = json.loads(repl.cli("status", "--json"))["pid"]
        # Lets the daemon finish with that client.
        time.sleep(0.5)
        before = processes.cpu_ms(pid)
        time.sleep(IDLE_S)
        idle = processes.cpu_ms(pid) - before
        took, reply = timed(lambda: repl.run(FLOOD))
        if "flood over" not in reply:
            raise RuntimeError(f"the reply lacks the end of the output: {reply[-300:]!r}")
        peak = processes.peak_rss_mb(pid)
    rows = [
        [
            f"CPU time in {IDLE_S} s with an idle session",
            figure(idle, "ms"),
            verdict("none", idle == 0),
        ],
        [
            f"peak RSS while a cell prints 1 GB (in {figure(took / 1000, 's')})",
            figure(peak, "MB"),
            verdict(f"under {PEAK_GOAL_MB} MB", peak < PEAK_GOAL_MB),
        ],
    ]
    return table(["Daemon", US, "Goal"], rows)
