"""Terminal programs: a call from the shell and through MCP, a flood, and many idle sessions."""

import json
import os
import pty
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from statistics import median

import pexpect

from .. import processes, repls
from ..harness import US, Options, Place, fresh_place, timed
from ..report import figure, table, verdict

SQLITE, TMUX, DASH = (str(shutil.which(name)) for name in ("sqlite3", "tmux", "dash"))
CAT = str(shutil.which("cat"))
IDLE_S = 5


def alternate(ours: Callable[[int], str], theirs: Callable[[int], str], calls: int) -> list[float]:
    """The median time of each at `select N`, whose result must be in what it returns."""
    times: list[list[float]] = [[], []]
    for number in range(7_000_000, 7_000_000 + calls):
        for call, taken in zip((ours, theirs), times, strict=True):
            took, text = timed(lambda call=call, number=number: call(number))
            if str(number + 1) not in text:
                raise RuntimeError(f"wrong reply: {text!r}")
            taken.append(took)
    return list(map(median, times))


def from_the_shell(repl: repls.Bridge, place: Place) -> list[float]:
    def run(*command: str) -> str:
        return subprocess.run(
            command, cwd=place.project, env=place.env, stdout=subprocess.PIPE, text=True
        ).stdout

    def through_tmux(number: int) -> str:
        run(*tmux, "send-keys", f"select {number} + 1; ", "Enter")
        while str(number + 1) not in (screen := run(*tmux, "capture-pane", "-p")):
            pass
        return screen

    tmux = [TMUX, "-S", str(place.project / "tmux")]
    run(*tmux, "new-session", "-d", SQLITE)
    return alternate(
        lambda n: run(str(repl.binary), "exec", "-s", "db", f"select {n} + 1;"), through_tmux, 200
    )


def through_mcp(repl: repls.Bridge, place: Place) -> list[float]:
    child = pexpect.spawn(SQLITE, env={**place.env, "TERM": "xterm"}, encoding="utf-8")
    child.delaybeforesend = child.delayafterread = None
    child.expect_exact("sqlite> ")

    def through_pexpect(number: int) -> str:
        child.sendline(f"select {number} + 1;")
        child.expect_exact("sqlite> ")
        return str(child.before)

    return alternate(
        lambda n: repl.client.call("exec", session="db", code=f"select {n} + 1;"),
        through_pexpect,
        500,
    )


def flood(repl: repls.Bridge, place: Place, rounds: int) -> list[float]:
    source = place.project / "lines"
    source.write_text("".join(f"{number:>79}\n" for number in range(625_000)))

    def drain() -> None:
        master, slave = pty.openpty()
        with (
            subprocess.Popen([CAT, source], stdout=slave),
            open(f"{place.env['XDG_RUNTIME_DIR']}/out", "wb") as out,
        ):
            os.close(slave)
            with suppress(OSError):
                while data := os.read(master, 1 << 16):
                    out.write(data)
        os.close(master)

    def ours() -> None:
        if "624999" not in repl.client.call("exec", session="sh", code=f"{CAT} lines", timeout=60):
            raise RuntimeError("the reply lacks the end of the output")

    repl.cli("start", "sh", "--", DASH)
    return [
        median(column)
        for column in zip(*[(timed(ours)[0], timed(drain)[0]) for _ in range(rounds)], strict=True)
    ]


def idle(repl: repls.Bridge) -> float:
    for number in range(100):
        repl.cli("start", f"idle{number}", "--", SQLITE)
    pid = json.loads(repl.cli("status", "--json"))["pid"]
    time.sleep(1)
    before = processes.cpu_ms(pid)
    time.sleep(IDLE_S)
    return processes.cpu_ms(pid) - before


def run(options: Options) -> str:
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:
        repl.cli("start", "db", "--", SQLITE)
        shell, mcp, large = (
            from_the_shell(repl, place),
            through_mcp(repl, place),
            flood(repl, place, options.rounds),
        )
        cpu = idle(repl)
    rows = [
        (
            "one whole `repld exec`",
            shell,
            "tmux send-keys + capture-pane",
            "2.5x faster",
            shell[1] >= 2.5 * shell[0],
        ),
        ("a call through MCP", mcp, "pexpect, prompt known", "within 1 ms", mcp[0] - mcp[1] <= 1),
        (
            "50 MB of output",
            large,
            "draining the pty to a file",
            "within 2x",
            large[0] <= 2 * large[1],
        ),
    ]
    cells = [
        [w, figure(t[0], "ms"), f"{figure(t[1], 'ms')} ({peer})", verdict(g, met)]
        for w, t, peer, g, met in rows
    ]
    cells.append(
        [
            f"CPU time of 100 idle sessions in {IDLE_S} s",
            figure(cpu, "ms"),
            "-",
            verdict("none", cpu == 0),
        ]
    )
    return table(["Work (median)", US, "Against", "Goal"], cells)
