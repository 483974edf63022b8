"""`inspect` looks for a class's source in its module's file, and `__main__` has none."""

from __future__ import annotations

import functools
from typing import Any

from repld.core import cells, sources


def adapt_inspect(module: Any) -> None:
    getfile = module.getfile

    @functools.wraps(getfile)
    def getfile_or_cell(object: Any) -> Any:
        if isinstance(object, type) and getattr(object, "__module__", None) == "__main__":
            outermost = object.__qualname__.partition(".")[0]
            if outermost in cells.namespace and outermost in sources.class_files:
                return sources.class_files[outermost]
        return getfile(object)

    module.getfile = getfile_or_cell
