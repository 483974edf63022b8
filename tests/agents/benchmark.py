"""Prints, as JSON, how soon a job's end reaches the model, and what an idle hook costs."""

import json
import subprocess
import sys
import time
from statistics import median

from .clients import Claude, Codex
from .jobs import Job, woken


def time_to_wake(agent, window):
    """The job and the model read one monotonic clock."""
    job = Job(agent, "print('ended at', time.monotonic())")
    window.turn(job.start())
    time.sleep(1)
    waking, reading = woken(window, job.finish)
    ended = float(reading.news("tool").rsplit("ended at ", 1)[1].split()[0])
    return waking.arrived - ended


def time_of_hook(agent, event):
    """The whole command that `repld init` wrote, with its shell."""
    (path,) = [*agent.project.glob(".claude/settings.json"), *agent.project.glob("*/hooks.json")]
    command = json.loads(path.read_text())["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    start = time.perf_counter()
    done = subprocess.run(
        command, shell=True, input=event, cwd=agent.project, env=agent.env, capture_output=True
    )
    assert not done.stdout + done.stderr, done
    return time.perf_counter() - start


def measure(kind, rounds):
    event = json.dumps({"hook_event_name": "PostToolUse", "session_id": "other"}).encode()
    with kind() as agent:
        agent.init()
        window = agent.open()
        wakings = [time_to_wake(agent, window) for _ in range(rounds)]
        time.sleep(1)
        hooks = [time_of_hook(agent, event) for _ in range(20 * rounds)]
    return {"wake": median(wakings) * 1000, "hook": median(hooks) * 1000}


print(json.dumps({kind.name: measure(kind, int(sys.argv[1])) for kind in (Claude, Codex)}))
