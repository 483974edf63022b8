"""Has the session's files closed in good order when Python exits.

Our modules tie `__main__` into a cycle. The collector finalizes a cycle in any order, so a
compressor could find its file closed before it had written its end.
"""

from __future__ import annotations

import sys

from repld.core import cells


def has_finalizer(thing: object) -> bool:
    return any("__del__" in vars(base) for base in type(thing).__mro__)


class _Release:
    def __del__(self) -> None:
        namespace = cells.namespace
        finalized = {name: type(it) for name, it in namespace.items() if has_finalizer(it)}
        # A finalizer of the user's may need the variables, and makes a cycle in a script too.
        if all(kind.__module__ != "__main__" for kind in finalized.values()):
            cells.underscores.clear()
            for name in finalized:
                namespace.pop(name, None)


def prepare() -> None:
    """Python clears this name after the exit handlers, and before it takes modules apart."""
    vars(sys)["last_value"] = _Release()
