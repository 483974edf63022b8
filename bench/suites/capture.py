"""Our daemon's memory as captured requests pile up."""

import json
from contextlib import closing

import psutil

from .. import browsers, chromium, processes
from ..harness import US, Options, fresh_place
from ..report import figure, table, verdict

COUNTS = (10_000, 100_000)
BATCH = 500
GROWTH_GOAL = 1.5


def run(options: Options) -> str:
    if not options.wants(US):
        return "Skipped: it measures repld alone."
    sizes = []
    with fresh_place() as place:
        url = f"{chromium.serve_site(place)}/empty"
        with closing(browsers.repld(options.binary, place, chromium.start(place), url)) as browser:
            daemon = psutil.Process(json.loads(browser.bridge.cli("status", "--json"))["pid"])
            for made in range(BATCH, COUNTS[-1] + 1, BATCH):
                browsers.extract(
                    rf"(fetched-{BATCH})",
                    browser.evaluate(chromium.fetch_many(made - BATCH, BATCH)),
                )
                if made in COUNTS:
                    browsers.extract(
                        rf"(body-of-{made - 1})", browser.body(browser.find(f"/api/{made - 1}"))
                    )
                    sizes.append(daemon.memory_info().rss / processes.MB)
    few, many = sizes
    goals = ["-", verdict(f"within {GROWTH_GOAL:g}x of the first", many <= GROWTH_GOAL * few)]
    rows = zip(COUNTS, sizes, goals, strict=True)
    return table(
        ["Daemon", US, "Goal"],
        ([f"RSS after {n:,} requests", figure(mb, "MB"), g] for n, mb, g in rows),
    )
