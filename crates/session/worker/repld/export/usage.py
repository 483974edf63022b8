"""What compiled code does with its names, as far as its instructions show."""

from __future__ import annotations

import dis
import functools
from types import CodeType

# A variable and the attributes that follow it, as in `os.path.sep`.
Chain = tuple[str, ...]

_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem"),
    *("popleft", "put", "put_nowait", "remove", "reverse", "set", "setdefault", "sort", "update"),
}
_OF_ITEMS = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE")
_ENDING_A_STATEMENT = ("STORE_", "DELETE_", "POP_TOP", "RETURN_")
_OF_VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST", "LOAD_DEREF")


class Usage:
    def __init__(self, code: CodeType) -> None:
        # The globals that it loads, and those that it sets or deletes.
        self.loaded: set[str] = set()
        self.stored: set[str] = set()
        # What it sets, as in `a.b = 1`, and what it changes, as in `a.b[0] = 1` or `a.b.pop()`.
        self.assigned: set[Chain] = set()
        self.changed: set[Chain] = set()
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        sets_an_item = False
        for index in reversed(range(len(steps))):
            step = steps[index]
            if any(part in step.opname for part in _OF_VARIABLES):
                self._follow(steps, index, sets_an_item)
            if step.opname.startswith(_ENDING_A_STATEMENT):
                sets_an_item = step.opname in _OF_ITEMS
            action, _, scope = step.opname.partition("_")
            if action == "LOAD" and scope in ("GLOBAL", "NAME"):
                self.loaded.add(step.argval)
            elif action in ("STORE", "DELETE") and (
                scope == "GLOBAL" or (scope == "NAME" and code.co_name == "<module>")
            ):
                self.stored.add(step.argval)

    def _follow(self, steps: list[dis.Instruction], index: int, sets_an_item: bool) -> None:
        """From the instruction that loads a variable, or two."""
        first = steps[index].argval
        chain: Chain = (first[-1] if isinstance(first, tuple) else first,)
        index += 1
        while steps[index].opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain += (steps[index].argval,)
            index += 1
        step = steps[index]
        if step.opname in ("STORE_ATTR", "DELETE_ATTR"):
            self.assigned.add((*chain, step.argval))
        elif step.opname in ("COPY", "DUP_TOP") and steps[index + 1].opname == "LOAD_ATTR":
            # As in `a.b += 1`.
            self.assigned.add((*chain, steps[index + 1].argval))
        elif len(chain) > 1 and chain[-1] in _CHANGING_METHODS:
            self.changed.add(chain[:-1])
        elif sets_an_item:
            self.changed.add(chain)


of = functools.lru_cache(1024)(Usage)


def changes_an_argument(code: CodeType) -> bool:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] + code.co_freevars
    may = has_instruction(code, "STORE_SUBSCR", "DELETE_SUBSCR") or _CHANGING_METHODS & {
        *code.co_names
    }
    return bool(parameters and may) and any(chain[0] in parameters for chain in of(code).changed)


def has_instruction(code: CodeType, *names: str) -> bool:
    """Far quicker than to read them all."""
    return any(dis.opmap[name] in code.co_code[::2] for name in names)
