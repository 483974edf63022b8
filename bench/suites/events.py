"""How soon an agent hears of something, and what triggers cost it."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median

from .. import repls, report
from ..harness import US, Options, Place, fresh_place, interleave, timed
from ..report import Work, figure, table, verdict
from .kernel import round_trip

NOTIFY = Work("`notify` to the client's pipe", "ms", 1.5)
# Both processes read one monotonic clock. The thread fires after the cell's reply, so that only the
# push is timed.
NOTIFY_LATER = (
    "import threading, time\n"
    "threading.Timer(0.03, lambda: notify(f'at {time.perf_counter()}')).start()"
)
TICKERS = "for n in range(1000):\n    @every(1, delay=n / 1000)\n    {} tick(): pass"


def notify_latency(start: Callable[[Place], repls.Bridge]) -> dict[Work, float]:
    with fresh_place() as place, closing(start(place)) as repl:
        times = []
        for _ in range(30):
            repl.run(NOTIFY_LATER)
            sent = float(repl.client.push("at ").split()[-1])
            times.append((time.perf_counter() - sent) * 1000)
    return {NOTIFY: median(times)}


def triggers(options: Options) -> list[list[str]]:
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
        idle = round_trip(repl)
        repl.run("@watch('*.txt')\ndef changed(): return 'changed'")
        save = partial((place.project / "a.txt").write_text, "text")
        change = median(timed(lambda: (save(), repl.client.push("changed")))[0] for _ in range(20))
        rows = [
            ["file change to push", figure(change, "ms"), verdict("under 100 ms", change < 100)]
        ]
        for kind, keyword in (("plain", "def"), ("async", "async def")):
            repl.run(f"every.cancel_all()\n{TICKERS.format(keyword)}")
            ratio = round_trip(repl) / idle
            label = f"`exec` beside 1,000 {kind} one-second tickers, against idle"
            rows.append([label, f"{ratio:.2f}x", verdict("within 2x", ratio <= 2)])
    return rows


def run(options: Options) -> str:
    contenders = {US: partial(repls.repld, options.binary), "repld-tool": repls.repld_tool}
    comparison = report.comparison([NOTIFY], interleave(options, contenders, notify_latency))
    return f"{comparison}\n\n{table(['Triggers', US, 'Goal'], triggers(options))}"
