"""A suite is a function from the options to Markdown."""

from collections.abc import Callable

from ..harness import Options
from . import (
    agents,
    apps,
    browser,
    capture,
    checkpoints,
    confinement,
    daemon,
    dashboard,
    events,
    gists,
    kernel,
    reload,
    runs,
    sandboxed,
    script,
    servers,
    stalls,
    terminal,
)

SUITES: dict[str, Callable[[Options], str]] = {
    "kernel": kernel.run,
    "script": script.run,
    "reload": reload.run,
    "runs": runs.run,
    "daemon": daemon.run,
    "stalls": stalls.run,
    "events": events.run,
    "dashboard": dashboard.run,
    "agents": agents.run,
    "terminal": terminal.run,
    "servers": servers.run,
    "sandboxed": sandboxed.run,
    "confinement": confinement.run,
    "browser": browser.run,
    "apps": apps.run,
    "capture": capture.run,
    "gists": gists.run,
    "checkpoints": checkpoints.run,
}
