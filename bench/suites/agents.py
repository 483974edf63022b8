"""How soon a real agent client is woken. It runs in the agent tests' isolation."""

import json
import os
import subprocess
from pathlib import Path

from ..harness import Options
from ..report import figure, table, verdict

ISOLATE = Path(__file__).parents[2] / "tests/agents/isolate"
GOALS = [
    ("wake", "a job's end to the next request to the model", 500),
    ("hook", "a hook with nothing to say, with its shell", 10),
]


def run(options: Options) -> str:
    command = [ISOLATE, "python", "-m", "tests.agents.benchmark", str(options.rounds)]
    printed = subprocess.check_output(command, env={**os.environ, "REPLD": str(options.binary)})
    clients = json.loads(printed)
    rows = []
    for key, label, goal in GOALS:
        times = [clients[name][key] for name in ("claude", "codex")]
        cells = [figure(time, "ms") for time in times]
        rows.append([label, *cells, verdict(f"under {goal} ms", max(times) < goal)])
    return table(["Work (median)", "Claude Code", "Codex", "Goal"], rows)
