"""A headless Chromium and the site for it, both on loopback. They end with their place."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from .harness import Place
from .rpc import Child

CHROMIUM = str(shutil.which("chromium"))
FLAGS = [
    "--headless",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--remote-debugging-port=0",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# In a smaller window, applications take the form that they have on a phone.
DESKTOP = "--window-size=1280,900"


def start(place: Place, *flags: str) -> int:
    """Returns the debugging port."""
    profile = Path(place.env["HOME"], "chromium")
    # Debian's `chromium` is a shell script, which needs the usual programs.
    env = {**place.env, "PATH": os.defpath}
    command = [CHROMIUM, *FLAGS, *flags, f"--user-data-dir={profile}", "about:blank"]
    process = subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    announcement = profile / "DevToolsActivePort"
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        if announcement.exists() and (port := re.match(r"(\d+)\n", announcement.read_text())):
            return int(port[1])
        time.sleep(0.02)
    raise RuntimeError(f"{command!r} opened no debugging port")


def serve_site(place: Place) -> str:
    """Returns the site's origin."""
    server = Child(place, [sys.executable, Path(__file__).with_name("website.py")])
    return f"http://127.0.0.1:{int(server.stdout.readline())}"


def fetch_many(first: int, count: int) -> str:
    """JavaScript that makes `count` requests, six at a time, and says how many were answered."""
    return f"""(async () => {{
        let next = {first}, done = 0;
        const work = async () => {{
            while (next < {first + count})
                if ((await (await fetch(`/api/${{next++}}`)).json()).answer) done++;
        }};
        await Promise.all(Array.from({{length: 6}}, work));
        return `fetched-${{done}}`;
    }})()"""


def version() -> str:
    return " ".join(
        subprocess.check_output(
            [CHROMIUM, "--version"], text=True, stderr=subprocess.DEVNULL
        ).split()[:2]
    )
