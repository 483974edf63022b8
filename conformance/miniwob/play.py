"""Plays each scripted task with several seeds, and counts the episodes with a full reward."""

import argparse
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from pathlib import Path

import clicking  # noqa: F401
import dragging  # noqa: F401
import filling  # noqa: F401
import searching  # noqa: F401
from player import SCRIPTS, Player

from bench import chromium, processes
from bench.harness import fresh_place
from bench.tab import Tab

GOAL = 0.95
# Episodes that a person would lose too. They count as lost all the same.
TWO_SENDERS = "two emails are from that sender, and the task does not say which"
UNWINNABLE = {
    ("email-inbox-forward", 2): TWO_SENDERS,
    ("email-inbox-noscroll", 2): TWO_SENDERS,
    ("click-pie-nodelay", 1): "the page takes this item out from under the pointer at each event",
}
# The tasks' own limit of 10 s would measure how busy the machine is.
START = "Math.seedrandom('{seed}'); core.EPISODE_MAX_TIME = 120000; core.startEpisodeReal()"


class Pages(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> str:
    folder = str(distribution("miniwob").locate_file("miniwob/html"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def play(tab: Tab, site: str, task: str, seed: int, verbose: bool) -> bool:
    tab.call("navigate", url=f"{site}/miniwob/{task}.html")
    tab.call("js", code=START.format(seed=seed))
    log: list[str] = []
    try:
        player = Player(tab)
        log = player.log
        SCRIPTS[task](player)
        # Some tasks give their reward after an animation.
        tab.call("js", code="if (!WOB_DONE_GLOBAL) await new Promise(go => setTimeout(go, 1000))")
        problem = f"the reward is {tab.call('js', code='WOB_RAW_REWARD_GLOBAL')}"
    except Exception as error:
        problem = repr(error)[-400:]
    is_won = problem == "the reward is 1"
    if not is_won:
        reason = UNWINNABLE.get((task, seed), "unexplained")
        print(f"{task}, seed {seed}: {problem} ({reason})", flush=True)
        if verbose:
            print(*log[:2], *log[2:][-8:], sep="\n", flush=True)
    return is_won


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("binary", type=Path)
    parser.add_argument("tasks", nargs="*", choices=SCRIPTS, metavar="TASK")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--verbose", action="store_true", help="show how a lost episode ended")
    args = parser.parse_args()
    tasks = args.tasks or sorted(SCRIPTS)
    site = serve()
    processes.adopt_orphans()
    with fresh_place() as place:
        port = chromium.start(place)
        with closing(Tab(args.binary, place, port)) as tab:
            results = [
                play(tab, site, task, seed, args.verbose) for task in tasks for seed in args.seeds
            ]
    share = sum(results) / len(results)
    print(f"score: {sum(results)} of {len(results)} episodes ({share:.1%}), in {len(tasks)} tasks")
    sys.exit(share < GOAL)


main()
