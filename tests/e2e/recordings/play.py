"""Stands in for a program that conformance/terminal/record.py has recorded.

It prints the same bytes with the terminal in the same modes, and waits in the same manner: with its
main thread on the terminal alone, with another thread, in an event loop, or not at all.
"""

import json
import os
import queue
import select
import sys
import termios
import threading
import time

never_readable, _ = os.pipe()
from_thread = queue.Queue()
thread_reads = False


def read_key(manner, timeout=None):
    global thread_reads
    if manner == "thread" and not thread_reads:
        thread_reads = True
        threading.Thread(target=lambda: from_thread.put(os.read(0, 1)), daemon=True).start()
    if thread_reads:
        try:
            key = from_thread.get(timeout=timeout)
        except queue.Empty:
            return b""
        thread_reads = False
        return key
    if manner == "alone" and timeout is None:
        return os.read(0, 1)
    return os.read(0, 1) if select.select([0, never_readable], [], [], timeout)[0] else b""


def set_modes(inputs, outputs, local):
    settings = termios.tcgetattr(0)
    settings[0], settings[1], settings[3] = inputs, outputs, local
    termios.tcsetattr(0, termios.TCSANOW, settings)


def show(text):
    """The recording has what the kernel has already added to."""
    inputs, outputs, _, local, *_ = termios.tcgetattr(0)
    set_modes(inputs, outputs & ~termios.ONLCR, local)
    os.write(1, text.encode())
    set_modes(inputs, outputs, local)


def expect(step):
    keys = b""
    while not keys.replace(b"\n", b"\r").endswith(step["until"].encode()):
        keys += read_key(step["waits"]) or sys.exit()
    # Whatever comes with the answer to a query is lost, as it is in the real program.
    if step.get("line", "").encode() not in keys:
        sys.exit(f"expected {step['line']!r}, and got {keys!r}")


with open(sys.argv[1], encoding="utf-8") as recording:
    steps = [json.loads(line) for line in recording]
for step in steps:
    if "modes" in step:
        set_modes(*step["modes"])
    elif "print" in step:
        show(step["print"])
    elif "until" in step:
        expect(step)
    elif step["waits"] == "no":
        time.sleep(step["pause"])
    elif read_key(step["waits"], step["pause"]):
        sys.exit("input came before the program was ready for it")
