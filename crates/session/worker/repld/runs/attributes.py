"""Finds in its bytecode the attributes that a module uses as it loads. `dis` is too slow."""

from __future__ import annotations

import opcode
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_CO_OPTIMIZED = 0x1
# For each instruction that reads an attribute, how many of its argument's bits are not the name.
_READING = {
    opcode.opmap["IMPORT_FROM"]: 0,
    opcode.opmap["LOAD_ATTR"]: int(sys.version_info >= (3, 12)),
    opcode.opmap.get("LOAD_METHOD"): 0,
}
_STORING = opcode.opmap["STORE_ATTR"]


def used_by(code: CodeType) -> tuple[set[str], set[str]]:
    """Those that it reads, and those that it may set, outside its functions."""
    read: set[str] = set()
    stored: set[str] = set()
    instructions = code.co_code
    high = 0
    for operation, low in zip(instructions[::2], instructions[1::2]):
        if operation in _READING:
            read.add(code.co_names[(high | low) >> _READING[operation]])
        elif operation == _STORING:
            stored.add(code.co_names[high | low])
        high = (high | low) << 8 if operation == opcode.EXTENDED_ARG else 0
    for inner in code.co_consts:
        if type(inner) is str and "setattr" in code.co_names:
            stored.add(inner)
        elif type(inner) is type(code) and not inner.co_flags & _CO_OPTIMIZED:
            inner_read, inner_stored = used_by(inner)
            read |= inner_read
            stored |= inner_stored
    return read, stored
