"""Starts each application, and has a session compare the trees of its pages."""

import json
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import apps

from bench import chromium, processes
from bench.harness import fresh_place
from bench.rpc import McpClient


def visit(binary: str, name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    with fresh_place() as place, apps.running(name) as app:
        (place.project / "compare.py").symlink_to(Path(__file__).with_name("compare.py"))
        port = chromium.start(place, chromium.DESKTOP)
        with closing(McpClient(place, [binary, "bridge", "--chrome-port", str(port)])) as client:

            def run(code: str) -> str:
                return client.call("exec", code=code, timeout=300)

            login = (app.url + app.login.page, app.login.fields, app.login.done)
            run(f"import compare; tab = await compare.log_in(browser, *{login!r})")
            for path, drawn in app.pages.items():
                run(f"await compare.compare(tab, {app.url + path!r}, {drawn!r})")
                result = json.loads((place.project / "result.json").read_text())
                counts.update(result["counts"], pages=1)
                for fault in result["faults"]:
                    print(f"{name} {path}: {fault}", flush=True)
    return counts


def main() -> None:
    binary, *names = sys.argv[1:]
    names = names or list(apps.STARTERS)
    processes.adopt_orphans()
    counts = sum((visit(binary, name) for name in names), Counter())
    shares = {kind: (counts[f"found {kind}"], counts[kind]) for kind in ("controls", "texts")}
    said = " and ".join(f"{found} of {total} {kind}" for kind, (found, total) in shares.items())
    print(f"score: {said}, on {counts['pages']} pages of {len(names)} applications")
    sys.exit(not all(0 < found == total for found, total in shares.values()))


main()
