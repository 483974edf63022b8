"""Each query that a real xterm answers must get an answer of the same form in a session."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ASK = [sys.executable, str(Path(__file__).with_name("ask.py"))]
PATIENCE_S = 60


def answers(*commands: list[str]) -> dict[str, str]:
    with TemporaryDirectory(prefix="xterm-") as top:
        env = {"PATH": os.environ["PATH"], "HOME": top, "XDG_RUNTIME_DIR": top}
        for command in commands:
            subprocess.run(command, cwd=top, env=env, capture_output=True, timeout=PATIENCE_S)
        file = Path(top, "answers.json")
        return json.loads(file.read_text()) if file.exists() else {}


def form(answer: str) -> str:
    """What a program tells an answer by: how each sequence opens and closes."""
    answer = re.sub(r"(\x1b\[[?>]?)[\d;]*", r"\1", answer)
    return re.sub(r"(\x1bP|\x1b\]\d*)[^\x1b\x07]*", r"\1", answer)


def main(binary: str) -> int:
    real = answers(["xvfb-run", "--auto-servernum", "xterm", "-e", *ASK])
    start = [binary, "start", "p", "--timeout", "20", "--until", "^never$", "--", *ASK]
    ours = answers(start, [binary, "stop"])
    answered = {query: answer for query, answer in real.items() if answer}
    wrong = [query for query in answered if form(ours.get(query, "")) != form(real[query])]
    for query in wrong:
        print(f"{query!r}: xterm says {real[query]!r}, and a session {ours.get(query)!r}")
    right = len(answered) - len(wrong)
    print(f"score: {right} of the {len(answered)} queries that xterm answers get such an answer")
    return 1 if wrong or not answered else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
