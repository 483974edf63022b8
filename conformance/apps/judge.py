"""Takes each journey, and counts the checks that hold. With $KEEP, it saves the clients there."""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import apps
from journeys import FIRST, JOURNEYS, SECOND, Journey
from user import User

from bench import harness, processes

# What Python is given, and no tool may show. A shorter value is a word that any page may have.
CREDENTIALS = """
import json, re
found = {cookie['value'] for cookie in await tab.cookies()}
for row in tab.network(include_assets=True):
    for name, value in row.request_headers.items():
        if re.search('authorization|[cx]srf', name, re.I):
            found.add(value.split(' ')[-1])
with open('credentials.json', 'w') as file:
    json.dump([value for value in found if len(value) >= 12], file)
"""
STATIC_FILE = re.compile(r'"""GET \S+\.(js|css|svg|png|ts|map|woff2?)\b|GET /(locales|vendor)/')


class Checks:
    """Each method is a check. They run in order."""

    def __init__(self, journey: Journey) -> None:
        self._journey = journey
        self._user = journey.user
        self._client = ""

    def login(self) -> None:
        self._user.log_in()

    def task(self) -> None:
        self._journey.do_task()
        self._journey.expect(FIRST)
        self._user.python("await asyncio.sleep(1)")

    def client(self) -> None:
        self._client = self._user.write_client()
        if folder := os.environ.get("KEEP"):
            Path(folder, f"{self._user.app.name}.py").write_text(self._client)
        assert not STATIC_FILE.search(self._client), "it has a method for a static file"
        assert FIRST not in self._client, "it holds the user's data"

    def read(self) -> None:
        answer = self._user.python(f"{FIRST!r} in str({self._journey.read})")
        assert answer.startswith("True"), "it lacks what the task wrote"

    def write(self) -> None:
        self._user.python(self._journey.write + ";")
        self._journey.expect(SECOND)

    def masks(self) -> None:
        user = self._user
        user.tool("cdp", method="Storage.getCookies")
        user.tool("js", code="JSON.stringify([document.cookie, {...localStorage}])")
        user.tool("js", code="document.documentElement.outerHTML")
        user.tool("network", sql="select * from requests where not is_asset")
        user.python(f"{CREDENTIALS}tab.har('all.har');")
        credentials = json.loads((user.place.project / "credentials.json").read_text())
        assert credentials, "the login gave no credential to look for"
        # A long reply is cut, and kept whole in the file that it names.
        spills = re.findall(r"/\S+/t\d+\.\w+", "\n".join(user.heard))
        assert spills, "no reply names its file"
        files = [*map(Path, spills), user.place.project / "all.har"]
        shown = "\n".join([*user.heard, self._client, *(file.read_text() for file in files)])
        leaks = [value for value in [*credentials, apps.PASSWORD] if value in shown]
        assert not leaks, f"{len(leaks)} of {len(credentials) + 1} are in the clear"


CHECKS: dict[str, Callable[[Checks], None]] = {
    name: check for name, check in vars(Checks).items() if not name.startswith("_")
}


def judge(binary: str, name: str) -> int:
    """Returns how many checks held."""
    held = 0
    with harness.fresh_place() as place, apps.running(name) as app:
        checks = Checks(JOURNEYS[name](User(binary, place, app)))
        for title, check in CHECKS.items():
            try:
                check(checks)
            except Exception as error:
                print(f"{name}: {title}: FAILED: {str(error)[-600:]}", flush=True)
            else:
                print(f"{name}: {title}: ok", flush=True)
                held += 1
    return held


def main(binary: str, *chosen: str) -> bool:
    processes.adopt_orphans()
    names = chosen or list(JOURNEYS)
    held = sum(judge(binary, name) for name in names)
    print(f"score: {held} of {len(names) * len(CHECKS)} checks in {len(names)} applications")
    return held == len(names) * len(CHECKS)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
