"""The dashboard under load: 1,000 cells, and a job that prints 1,000 lines a second."""

import json
import time
from contextlib import closing
from statistics import median, quantiles

from .. import chromium, repls
from ..cdp import RawCdp
from ..harness import US, Options, fresh_place, timed
from ..report import figure, table, verdict

CELLS = 1000
ROUNDS = 3
CALLS = 100
# As an agent's calls do, these leave the page time to draw each.
CALL_PAUSE_S = 0.02
JOB = """
import time
def job():
    while True:
        for _ in range(10):
            print("at", time.time())
        time.sleep(0.01)
defer(job)
"""
LOAD_ALL = """(async () => {
    while (!document.querySelector("article") || document.getElementById("earlier")) {
        document.getElementById("earlier")?.click();
        await new Promise(requestAnimationFrame);
    }
    return document.querySelectorAll("article").length;
})()"""
# For each frame of 4 s: the time since the last, and the age of the job's latest line if it is new.
WATCH = """(async (step) => {
    const scroller = document.getElementById("scroller");
    const job = document.querySelector(".deferred-cell .output");
    document.getElementById("latest").click();
    const gaps = [], ages = [];
    let last = await new Promise(requestAnimationFrame), line = "";
    for (const end = last + 4000; last < end; ) {
        scroller.scrollTop -= step;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
        const latest = job.textContent.match(/at (\\d+\\.\\d+)[^\\d]*$/)?.[1];
        if (latest && latest !== line) ages.push(Date.now() - latest * 1000);
        line = latest;
    }
    return [gaps, ages];
})"""


def calls(repl: repls.Bridge) -> list[float]:
    times = []
    for _ in range(CALLS):
        times.append(timed(lambda: repl.client.call("exec", code="1 + 1"))[0])
        time.sleep(CALL_PAUSE_S)
    return times


def percentile(values: list[float], which: int) -> float:
    return quantiles(values, n=100)[which - 1]


def frame_row(label: str, gaps: list[float]) -> list[str]:
    worst = percentile(gaps, 95)
    label = f"time between frames, 95th percentile, {label}"
    return [label, figure(worst, "ms"), verdict("under 50 ms", worst < 50)]


def page_rows(tab: RawCdp, url: str) -> list[list[str]]:
    loading, shown = timed(lambda: (tab.navigate(url), tab.evaluate(LOAD_ALL))[1])
    if int(shown) < CELLS:
        raise RuntimeError(f"the page shows only {shown} cells")
    following, ages = json.loads(tab.evaluate(f"{WATCH}(0)"))
    scrolling, _ = json.loads(tab.evaluate(f"{WATCH}(60)"))
    age = median(ages)
    return [
        [f"opening it, and fetching all {CELLS:,} cells", figure(loading, "ms"), "-"],
        frame_row("at the job's output", following),
        frame_row("scrolling through the cells", scrolling),
        ["age of a line when it appears", figure(age, "ms"), verdict("under 300 ms", age < 300)],
    ]


def call_rows(repl: repls.Bridge, tab: RawCdp, url: str) -> list[list[str]]:
    without: list[float] = []
    beside: list[float] = []
    for _ in range(ROUNDS):
        tab.navigate("about:blank")
        without += calls(repl)
        tab.navigate(url)
        tab.evaluate(LOAD_ALL)
        beside += calls(repl)
    rows = []
    for label, which in (("median", 50), ("95th percentile", 95)):
        closed, opened = percentile(without, which), percentile(beside, which)
        goal = verdict("within 1.2x", opened <= 1.2 * closed) if which == 50 else "-"
        rows.append([f"`exec`, {label}", figure(closed, "ms"), figure(opened, "ms"), goal])
    return rows


def run(options: Options) -> str:
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
        for number in range(CELLS):
            repl.run(f"total = sum(range({number}))\nprint('cell', {number}, 'gives', total)")
        repl.run(JOB)
        url = repl.cli("dashboard").decode().strip()
        with closing(RawCdp(place, chromium.start(place), "about:blank")) as tab:
            page = table(["The page", US, "Goal"], page_rows(tab, url))
            agent = table(
                ["The agent", "Page closed", "Page open", "Goal"], call_rows(repl, tab, url)
            )
    return f"{page}\n\n{agent}"
