"""Real applications: a click with its report, and the size of a page's tree."""

import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Protocol

from conformance.apps import apps

from .. import browsers, chromium, report
from ..harness import US, Options, Place, fresh_place, timed
from ..report import Work, figure, table, verdict
from ..tab import Tab

PLAYWRIGHT = "playwright-mcp"
SIZE_GOAL = 0.5
MAX_SNAPSHOTS = 50


@dataclass(frozen=True)
class Action:
    """The CSS `click` makes `shows` appear on the page at `path`, and `undo` reverses that."""

    label: str
    path: str
    click: str
    shows: str
    undo: str


GITEA_MENU = "#navbar [role=menu][aria-label^='Profile']"
JUPYTER_FILE = "#jp-MainMenu li:first-child"
NODE_RED_MENU = "#red-ui-header-button-sidemenu"
ACTIONS = {
    "gitea": Action("open a drop-down", "/ada/engine/issues", GITEA_MENU, "Sign Out", GITEA_MENU),
    "jupyterlab": Action("open a menu", "/lab?reset", JUPYTER_FILE, "Open from URL", JUPYTER_FILE),
    "node-red": Action("open a menu", "/", NODE_RED_MENU, "Import", NODE_RED_MENU),
    "django": Action(
        "follow a link", "/admin/", "#content .model-user th a", "Select user", "#site-name a"
    ),
    "phoenix": Action(
        "change the route",
        "/projects",
        "nav a[href='/datasets']",
        "New Dataset",
        "nav a[href='/projects']",
    ),
}


class Driver(Protocol):
    def visit(self, url: str, drawn: str) -> None: ...

    def tree(self) -> str: ...

    def click(self, selector: str) -> str:
        """Clicks, and reports the page's new state."""

    def close(self) -> None: ...


def with_files(place: Place, reply: str) -> str:
    """A reply, and the files that it names."""
    named = {place.project / name for name in re.findall(r"[\w./-]*/[\w.-]+\.(?:txt|yml)", reply)}
    return "".join([reply, *(path.read_text() for path in named if path.is_file())])


class Repld(Tab):
    def visit(self, url: str, drawn: str) -> None:
        self.call("navigate", url=url)
        self.call("js", code=appears(drawn))

    def tree(self) -> str:
        tree = self.call("tree")
        cut = re.search(r"The whole tree is in (\S+)", tree)
        return Path(cut[1]).read_text() if cut else tree

    def click(self, selector: str) -> str:
        return self.call("click", selector=selector)

    def close(self) -> None:
        self.call("cdp", method="Page.close")
        super().close()


class Playwright:
    def __init__(self, place: Place, port: int) -> None:
        self.place, self.client = place, browsers.Playwright(place, port, "about:blank")

    def visit(self, url: str, drawn: str) -> None:
        self.client.navigate(url)
        self.client.evaluate(appears(drawn))

    def tree(self) -> str:
        return with_files(self.place, self.client.tree())

    def click(self, selector: str) -> str:
        return with_files(self.place, self.client.click(selector))

    def close(self) -> None:
        self.client.call("browser_tabs", action="close")
        self.client.close()


class AgentBrowser:
    """Through its command line, whose native program spares it the start of Node.js."""

    def __init__(self, place: Place, port: int) -> None:
        program = next(browsers.NODE_MODULES.glob("@agent-browser/cli-*/bin/agent-browser"))
        self.place, self.command = place, [program, "--cdp", str(port)]

    def run(self, *words: str) -> str:
        command = [*self.command, *words]
        return subprocess.check_output(
            command, cwd=self.place.project, env=self.place.env, text=True
        )

    def visit(self, url: str, drawn: str) -> None:
        self.run("open", url)
        self.run("eval", appears(drawn))

    def tree(self) -> str:
        return self.run("snapshot")

    def click(self, selector: str) -> str:
        return self.run("click", selector) + self.tree()

    def close(self) -> None:
        """Its daemon ends with the place."""


def appears(selector: str) -> str:
    return f"""new Promise(function look(done) {{
        if (document.querySelector({selector!r})) done(1); else setTimeout(look, 50, done) }})"""


def log_in(tab: Repld, app: apps.App) -> None:
    tab.visit(app.url + app.login.page, next(iter(app.login.fields)))
    for selector, text in app.login.fields.items():
        tab.call("type", selector=selector, text=text)
    tab.call("key", key="Enter")
    tab.call("js", code=appears(app.login.done))


def until(driver: Driver, report: str, is_complete: Callable[[str], bool]) -> None:
    """A report that lacks the change has to be followed by trees, until one has it."""
    for _ in range(MAX_SNAPSHOTS):
        if is_complete(report):
            return
        report = driver.tree()
    raise RuntimeError(f"{driver} never showed the change: {report[:600]!r}")


def measure(driver: Driver, app: apps.App, rounds: int) -> tuple[float, int]:
    """The median time of the action, and the size of the tree before it."""
    action = ACTIONS[app.name]
    driver.visit(app.url + action.path, app.pages[action.path])
    times = []
    # The first round loads what the application leaves until it is needed.
    for _ in range(1 + rounds):
        took, _ = timed(
            lambda: until(driver, driver.click(action.click), lambda text: action.shows in text)
        )
        times.append(took)
        driver.click(action.undo)
        until(driver, driver.tree(), lambda text: action.shows not in text)
    return median(times[1:]), len(driver.tree().encode())


def sizes_table(sizes: Mapping[str, Mapping[str, int]]) -> str:
    def row(app: str) -> list[str]:
        each = {name: of[app] for name, of in sizes.items()}
        share, goal = "-", f"{SIZE_GOAL:.0%}"
        if US in each and PLAYWRIGHT in each:
            ratio = each[US] / each[PLAYWRIGHT]
            share, goal = f"{ratio:.0%}", verdict(goal, ratio <= SIZE_GOAL)
        return [app, *(figure(size / 1000, "kB") for size in each.values()), share, goal]

    return table(["Tree of a page", *sizes, "Share of Playwright's", "Goal"], map(row, ACTIONS))


def run(options: Options) -> str:
    contenders: dict[str, Callable[[Place, int], Driver]] = {
        US: partial(Repld, options.binary),
        PLAYWRIGHT: Playwright,
        "agent-browser": AgentBrowser,
    }
    works = {app: Work(f"{app}: {action.label}", "ms", 2) for app, action in ACTIONS.items()}
    times: dict[str, dict[Work, float]] = {name: {} for name in contenders if options.wants(name)}
    sizes: dict[str, dict[str, int]] = {name: {} for name in times}
    for app_name, work in works.items():
        print(app_name, file=sys.stderr)
        with fresh_place() as place, apps.running(app_name) as app:
            port = chromium.start(place, chromium.DESKTOP)
            with closing(Repld(options.binary, place, port)) as tab:
                log_in(tab, app)
            for name in times:
                with closing(contenders[name](place, port)) as driver:
                    times[name][work], sizes[name][app_name] = measure(driver, app, options.rounds)
    speeds = report.comparison(works.values(), {name: [each] for name, each in times.items()})
    peers = browsers.npm_versions("@playwright/mcp", "agent-browser")
    return (
        f"{speeds}\n\n{sizes_table(sizes)}\n\n{chromium.version()}. Peers: {peers}. An action is "
        "timed until a reply shows its effect: agent-browser's is a click and a snapshot."
    )
