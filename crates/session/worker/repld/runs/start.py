"""Puts the interpreter back as it started, and tells when a new one would start otherwise."""

from __future__ import annotations

import os
import sys

from repld.runs import importing


class Start:
    """The interpreter as it was before our code, and the files that made it so."""

    def __init__(self) -> None:
        names = list(sys.modules)
        self._modules = set(names[: names.index("repld")]) - {"__future__"}
        # Python 3.9 forgets the exit handlers when this is imported anew.
        self._modules.add("atexit")
        files = [getattr(sys.modules[name], "__file__", None) for name in self._modules]
        files += [os.path.realpath(sys.executable), os.path.join(sys.prefix, "pyvenv.cfg")]
        # Installing a package changes its folder.
        for folder in filter(importing.is_library, sys.path):
            files.append(folder)
            if folder.endswith("-packages") and os.path.isdir(folder):
                files += [f"{folder}/{name}" for name in os.listdir(folder) if name[-4:] == ".pth"]
        self._stamps = {path: importing.stamp(path) for path in files if path}
        self._folder = os.getcwd()
        self._ours: list[object] = []

    def restore(self) -> None:
        """Our modules go on working, but can import nothing more."""
        self._ours = [sys.modules.pop(name) for name in sys.modules.keys() - self._modules]
        del sys.meta_path[0]
        vars(sys.modules["__main__"]).pop("__warningregistry__", None)

    def is_outdated(self) -> bool:
        return importing.have_changed(self._stamps) or importing.stamp(
            self._folder
        ) != importing.stamp(".")
