"""Sends its terminal every short control sequence, and saves the answers in answers.json."""

import json
import os
import tty
from pathlib import Path

STATUS, ALL_IS_WELL = "\x1b[5n", b"\x1b[0n"
END = "\x1b\\"
SETTINGS = ["m", '"p', " q", '"q', "r", "s", "t", "$|", "*|", "nonsense"]


def queries() -> list[str]:
    numbers = ["", *map(str, range(100))]
    found = ["\x1bZ", "\x05"]
    found += [f"\x1b[{lead}{number}c" for lead in ("", ">", "=") for number in ("", "0")]
    found += [f"\x1b[{lead}{number}n" for lead in ("", "?") for number in numbers]
    found += [f"\x1b[{lead}{number}$p" for lead in ("", "?") for number in numbers]
    found += [f"\x1b[?{mode}$p" for mode in (1000, 1004, 1006, 1049, 2004, 2026, 2027, 2048)]
    found += [f"\x1b[{number}t" for number in (11, 13, "13;2", 14, "14;2", 15, 16, 18, 19, 20, 21)]
    found += [f"\x1b[?{item};{action}S" for item in (1, 2, 3) for action in (1, 4)]
    found += [f"\x1b[?{resource}m" for resource in (0, 1, 2, 4)]
    found += ["\x1b[x", "\x1b[1x", "\x1b[>q", "\x1b[>0q", "\x1b[?u", "\x1b[1$w", "\x1b[2$w"]
    found += ['\x1b["v', "\x1b[&u", "\x1b[1;1;1;1#|", "\x1b[#R", "\x1b[1;1;1;1;1;1*y"]
    found += [f"\x1bP$q{setting}{END}" for setting in SETTINGS]
    found += [f"\x1bP+q{name.encode().hex()}{END}" for name in ("TN", "Co", "RGB", "kcuu1", "no")]
    subjects = [*range(10, 20), "4;1", "4;200", "4;1;?;2", "10;?", "5;0", "52;c", 50]
    found += [f"\x1b]{subject};?{end}" for subject in subjects for end in ("\x07", END)]
    found.remove(STATUS)
    return found


def ask(query: str) -> str:
    """A terminal answers in order, so the status report shows that there is no more to come."""
    os.write(1, (query + STATUS).encode())
    answer = b""
    while not answer.endswith(ALL_IS_WELL):
        answer += os.read(0, 1)
    return answer.removesuffix(ALL_IS_WELL).decode("latin-1")


tty.setraw(0)
Path("answers.json").write_text(json.dumps({query: ask(query) for query in queries()}))
