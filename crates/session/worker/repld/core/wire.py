"""JSON lines to and from the daemon.

The `json` package is avoided: it imports `re`, which would slow every start.
"""

from __future__ import annotations

import _json

from repld.core import locks
from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Message = dict[str, Any]

CONTROL, CELLS, INTERRUPTS, HANDOVER = 3, 4, 5, 6


class _ScannerOptions:
    strict = False
    parse_int = int
    parse_float = parse_constant = float

    def __getattr__(self, hook: str) -> None:
        return None


_options: Any = _ScannerOptions()
_scan = _json.make_scanner(_options)
sending = locks.new_shared()
awaited_responses: dict[int, Callable[[Any], object]] = {}


def decode(text: str) -> Any:
    return _scan(text, 0)[0]


def encode(value: object) -> str:
    if isinstance(value, str):
        return _json.encode_basestring(value)
    if isinstance(value, dict):
        return (
            "{"
            + ",".join([f"{encode(str(key))}:{encode(item)}" for key, item in value.items()])
            + "}"
        )
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(encode, value)) + "]"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, (int, float)) and value - value == 0:
        return (int if isinstance(value, int) else float).__repr__(value)
    raise TypeError(f"{value!r} has no JSON form")


def path(text: str) -> str:
    """The daemon's paths are UTF-8, whatever the locale makes of file names here."""
    return os.fsdecode(text.encode())


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def send(message_type: str, **fields: object) -> None:
    send_encoded(encode({message_type: fields}))


def send_encoded(message: str) -> None:
    # The leading newline ends any message that an interrupt cut short.
    line = f"\n{message}\n".encode(errors="replace")
    with sending:
        write_all(CONTROL, line)


def receive(descriptor: int) -> list[tuple[str, Message]]:
    """Blocks for at least one whole message. The daemon going away reads as `exit`."""
    chunks = [os.read(descriptor, 65536)]
    while chunks[-1] and not chunks[-1].endswith(b"\n"):
        chunks.append(os.read(descriptor, 65536))
    if not chunks[-1]:
        return [("exit", {})]
    return [decode(line).popitem() for line in b"".join(chunks).decode().split("\n")[:-1]]


def _renew_lock() -> None:
    global sending
    sending = locks.new_shared()


os.register_at_fork(after_in_child=_renew_lock)
