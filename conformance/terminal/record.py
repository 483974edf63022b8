"""Records a program for the quick tests, which replay it with tests/e2e/recordings/play.py.

    record.py COMMAND LINE... > tests/e2e/recordings/NAME.jsonl

It types each line when the program has been quiet for a while, and notes what is printed, the
terminal's modes and how the program waits. It suits programs with a line editor, on x86-64 Linux.
"""

import fcntl
import json
import os
import pty
import re
import select
import shlex
import signal
import struct
import sys
import termios
import time
from codecs import getincrementaldecoder
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

QUIET_S = 8
SHORTEST_PAUSE_S = 0.1
# Longer than the quarter of a second after which text may be guessed to be a prompt.
LONGEST_PAUSE_S = 0.5
ANSWERS = {
    r"\x1b\[0?c": "\x1b[?1;2c",
    r"\x1b\[6n": "\x1b[1;1R",
    r"\x1b\]11;\?": "\x1b]11;rgb:0000/0000/0000\x07",
}
READ, POLL, SELECT, PSELECT = "0", "7", "23", "270"
PPOLL, EPOLLS = "271", {"232", "281"}


def manner_of_waiting(pid: int) -> str:
    """As play.py names them."""
    manners = set()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError, ValueError):
            call, first, second, *_ = (thread / "syscall").read_text().split()
            if call == READ:
                is_alone = "/dev/" in os.readlink(f"/proc/{pid}/fd/{int(first, 16)}")
            else:
                is_alone = (call, first) == (PSELECT, "0x1") or (call, second) == (POLL, "0x1")
            if is_alone:
                manners.add("alone" if thread.name == str(pid) else "thread")
            elif call in {POLL, PPOLL, SELECT, PSELECT} or (
                call in EPOLLS
                and re.search(r"tfd: +0 ", Path(f"/proc/{pid}/fdinfo/{int(first, 16)}").read_text())
            ):
                manners.add("loop")
    return next((it for it in ("alone", "thread", "loop") if it in manners), "no")


class Recorder:
    def __init__(self, pid: int, terminal: int) -> None:
        self.pid, self.terminal = pid, terminal
        self.decoder = getincrementaldecoder("utf-8")()
        self.modes: list[int] = []
        self.takes_paste = False

    def note(self, **step: object) -> None:
        inputs, outputs, _, local, *_ = termios.tcgetattr(self.terminal)
        if self.modes != [inputs, outputs, local]:
            self.modes = [inputs, outputs, local]
            print(json.dumps({"modes": self.modes}))
        print(json.dumps(step, ensure_ascii=False))

    def has_output(self, seconds: float) -> bool:
        return bool(select.select([self.terminal], [], [], seconds)[0])

    def listen(self) -> None:
        while True:
            if not self.has_output(SHORTEST_PAUSE_S):
                started, manner = time.monotonic(), manner_of_waiting(self.pid)
                if not self.has_output(QUIET_S):
                    return
                pause = min(time.monotonic() - started + SHORTEST_PAUSE_S, LONGEST_PAUSE_S)
                print(json.dumps({"pause": round(pause, 2), "waits": manner}))
            self.take(self.decoder.decode(os.read(self.terminal, 1 << 16)))

    def take(self, text: str) -> None:
        self.note(print=text)
        for switch in re.findall(r"\x1b\[\?2004([hl])", text):
            self.takes_paste = switch == "h"
        for query, answer in ANSWERS.items():
            if re.search(query, text):
                self.note(until=answer[-1], waits="loop")
                os.write(self.terminal, answer.encode())

    def type(self, line: str) -> None:
        self.note(until="\r", line=line, waits=manner_of_waiting(self.pid))
        keys = f"\x1b[200~{line}\x1b[201~" if self.takes_paste else line
        os.write(self.terminal, f"{keys}\r".encode())


def main(command: str, *lines: str) -> None:
    with TemporaryDirectory() as home:
        pid, terminal = pty.fork()
        if pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
            words = shlex.split(command)
            env = {"PATH": os.environ["PATH"], "HOME": home, "TERM": "xterm", "LANG": "C.UTF-8"}
            os.execvpe(words[0], words, {**env, "DENO_NO_UPDATE_CHECK": "1"})
        try:
            recorder = Recorder(pid, terminal)
            for line in lines:
                recorder.listen()
                recorder.type(line)
            recorder.listen()
            recorder.note(until="\x04", waits=manner_of_waiting(pid))
        finally:
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
