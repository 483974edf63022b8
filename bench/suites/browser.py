"""Browser tools: a script, a click, a tree, a page load, and captured traffic."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from .. import browsers, chromium, report
from ..browsers import Browser
from ..cdp import RawCdp
from ..harness import FLOOR, US, Options, Place, fresh_place, interleave, timed
from ..report import Work, figure, table, verdict

type Start = Callable[[Place, int, str], Browser]

REQUESTS = 2000
EVALUATE = Work("evaluate", "ms", 2)
CLICK = Work("click and report", "ms", 2)
TREE = Work("tree of a 500-row table", "ms", 2)
QUERY = Work(f"query over {REQUESTS:,} requests", "ms", 2)
LOAD_GOAL = 1.1
NEEDLE = """new Promise(done => {
    const request = new XMLHttpRequest();
    request.onload = () => done(request.responseText);
    request.open("GET", "/api/needle");
    request.send();
})"""


@dataclass(frozen=True)
class Round:
    figures: dict[Work, float]
    load_ms: float
    keeps_bodies: bool | None


def checked(place: Place, call: Callable[[], str | None], *expected: str) -> float:
    """Times a call.

    All that is expected must then be in the reply, or in a file that the reply names.
    """
    took, reply = timed(call)
    named = (place.project / Path(name) for name in re.findall(r"[\w./-]*/[\w.-]*\w", reply or ""))
    text = "".join([reply or "", *(path.read_text() for path in set(named) if path.is_file())])
    if missing := [part for part in expected if part not in text]:
        raise RuntimeError(f"the reply to {call} lacks {missing[0]!r}: {text[:600]!r}")
    return took


def typical(samples: Iterable[float]) -> float:
    """The median of the samples, or of as many as fit in half a second."""
    times: list[float] = []
    for took in samples:
        times.append(took)
        if sum(times) > 500:
            break
    return median(times)


def load(place: Place, browser: Browser, site: str) -> float:
    took, _ = timed(lambda: browser.navigate(f"{site}/heavy"))
    checked(place, partial(browser.evaluate, "`ran-${n}`"), "ran-100")
    return took


def keeps_bodies(place: Place, browser: Browser, site: str, listed: str) -> bool:
    browser.navigate(f"{site.replace('127.0.0.1', 'localhost')}/empty")
    try:
        checked(place, partial(browser.body, listed), "body-of-needle")
    except RuntimeError:
        return False
    return True


def measure(queried: set[Start], start: Start) -> Round:
    with fresh_place() as place:
        site, check = chromium.serve_site(place), partial(checked, place)
        with closing(start(place, chromium.start(place), f"{site}/counter")) as browser:
            sums = (
                check(partial(browser.evaluate, f"{n} + 1"), str(n + 1))
                for n in range(7_000_000, 7_000_100)
            )
            figures = {EVALUATE: typical(sums)}
            click = partial(browser.click, browser.button())
            figures[CLICK] = typical(check(click, f"pressed-{n}") for n in range(1, 20))
            browser.navigate(f"{site}/table")
            figures[TREE] = typical(
                check(browser.tree, "item-0", "item-250", "item-499") for _ in range(5)
            )
            load_ms = typical(load(place, browser, site) for _ in range(5))

            # Making the requests takes longer than all the rest, so each contender does it in one
            # round only.
            if isinstance(browser, RawCdp) or start in queried:
                return Round(figures, load_ms, None)
            queried.add(start)
            browser.navigate(f"{site}/empty")
            check(
                partial(browser.evaluate, chromium.fetch_many(1, REQUESTS - 1)),
                f"fetched-{REQUESTS - 1}",
            )
            check(partial(browser.evaluate, NEEDLE), "body-of-needle")
            find = partial(browser.find, "needle")
            figures[QUERY] = typical(check(find, "/api/needle") for _ in range(20))
            return Round(figures, load_ms, keeps_bodies(place, browser, site, find() or ""))


def capturing(results: Mapping[str, Sequence[Round]]) -> str:
    loads = {name: median(each.load_ms for each in rounds) for name, rounds in results.items()}
    kept = {name: rounds[0].keeps_bodies for name, rounds in results.items()}
    load_goal, kept_goal = f"within {LOAD_GOAL - 1:.0%} of the floor", "yes"
    if US in loads:
        kept_goal = verdict(kept_goal, bool(kept[US]))
        if FLOOR in loads:
            load_goal = verdict(load_goal, loads[US] <= LOAD_GOAL * loads[FLOOR])
    answers = ({True: "yes", False: "no", None: "-"}[answer] for answer in kept.values())
    rows = [
        ["load of a 100-request page", *(figure(took, "ms") for took in loads.values()), load_goal],
        ["bodies kept after leaving the site", *answers, kept_goal],
    ]
    return table(["While capturing", *results, "Goal"], rows)


def run(options: Options) -> str:
    contenders: dict[str, Start] = {
        US: partial(browsers.repld, options.binary),
        "repld-tool": browsers.repld_tool,
        "playwright-mcp": browsers.Playwright,
        "chrome-devtools-mcp": browsers.DevTools,
        FLOOR: RawCdp,
    }
    results = interleave(options, contenders, partial(measure, set()))
    figures = {name: [each.figures for each in rounds] for name, rounds in results.items()}
    peers = (
        f"{report.versions('repld-tool')}, "
        f"{browsers.npm_versions('@playwright/mcp', 'chrome-devtools-mcp')}"
    )
    return (
        f"{report.comparison([EVALUATE, CLICK, TREE, QUERY], figures)}\n\n{capturing(results)}\n\n"
        f"{chromium.version()}. Peers: {peers}. Floor: raw CDP, with the full accessibility tree."
    )
