"""Work whose end a test decides."""

import itertools
import time

from .model import Call

NUMBERS = itertools.count(1)


class Job:
    """Code that runs until `finish`, and then does `ending`. By default that prints `word`."""

    def __init__(self, agent, ending="print({word})", folder=None):
        number = next(NUMBERS)
        self.agent = agent
        self.flag = (folder or agent.top) / f"finish-{number}"
        # The word is not in the code, so whatever shows it has shown the job's output.
        self.word = f"OUTPUT-{number}-OF-A-JOB"
        self.code = (
            "import os, time\n"
            f"while not os.path.exists({str(self.flag)!r}): time.sleep(0.002)\n"
            + ending.format(word=f"{self.word.lower()!r}.upper()")
        )

    def start(self) -> Call:
        return self.agent.exec(self.code, timeout=0.2, parallel=True)

    def finish(self):
        self.flag.touch()


def read_events(agent):
    return agent.tool("wait", timeout=0)


def woken(window, cause):
    """Has `cause` wake the idle window, whose agent reads its events. Returns both requests."""
    before = len(window.script.requests)
    ending = f"End of waking {next(NUMBERS)}."
    window.script.steps.extend([read_events(window.agent), ending])
    cause()
    window.until(lambda: len(window.script.requests) >= before + 2, "it was not woken")
    window.await_text(ending)
    return window.script.requests[before : before + 2]


def assert_stays_idle(*windows):
    before = [len(window.script.requests) for window in windows]
    time.sleep(3)
    for window, count in zip(windows, before, strict=True):
        assert not [request.news() for request in window.script.requests[count:]]
