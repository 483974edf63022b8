"""How soon a client hears that a server listens, or that it has printed a line."""

import re
import shlex
import sys
import time
from contextlib import closing
from statistics import median

from .. import repls
from ..harness import US, Options, fresh_place
from ..report import figure, table, verdict

LINES = 50
# Both processes read one monotonic clock. The pause lets the next `wait` begin first.
LOGGER = f"""
import time
for _ in range({LINES}):
    time.sleep(0.05)
    print("at", time.perf_counter(), flush=True)
time.sleep(60)
"""
SERVER = """
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print("at", time.perf_counter(), flush=True)
time.sleep(60)
"""


def age_ms(reply: str) -> float:
    """The time since the last line of this reply was printed."""
    return (time.perf_counter() - float(re.findall(r"^at (\S+)$", reply, re.MULTILINE)[-1])) * 1000


def start(repl: repls.Bridge, name: str, code: str, **arguments: str) -> str:
    command = shlex.join([sys.executable, "-c", code])
    return repl.client.call("session", action="start", name=name, command=command, **arguments)


def line_to_reply(repl: repls.Bridge, session: str) -> float:
    return median(
        age_ms(repl.client.call("wait", session=session, until="^at ")) for _ in range(LINES - 10)
    )


def run(options: Options) -> str:
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
        start(repl, "log", LOGGER, until="^at ")
        terminal = line_to_reply(repl, "log")
        repl.client.call("exec", code=LOGGER, timeout=0)
        python = line_to_reply(repl, "main")
        listening = median(age_ms(start(repl, f"web{n}", SERVER)) for n in range(options.rounds))
    rows = [
        ("a terminal program's matching line to the reply", terminal, 5),
        ("a Python cell's matching line to the reply", python, 5),
        ("a server's listening to the reply of `start`", listening, 1000),
    ]
    return table(
        ["Work (median)", US, "Goal"],
        (
            [work, figure(took, "ms"), verdict(f"under {goal:,} ms", took < goal)]
            for work, took, goal in rows
        ),
    )
