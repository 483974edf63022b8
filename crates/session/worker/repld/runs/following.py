"""Follows a run's imports, and hands over the libraries that are preloaded."""

from __future__ import annotations

import os
import sys

from repld.runs import importing
from repld.runs.importing import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from repld.runs.log import Log
    from repld.runs.stock import Stock


def follow(log: Log, stock: Stock | None, on_import: Callable[[str, Any, bool], None]) -> None:
    """Wraps the search, and not a finder, because pytest puts its own before all the others."""
    find_spec = machinery._find_spec
    at_start = importing.variables()
    encoded: Any = os.environ
    last_seen = dict(encoded._data)
    if stock:
        stock.open(log)
    # Finders remember what a folder held, and a run may come within the same tick of the clock.
    for folder in [
        folder for folder in sys.path_importer_cache if not importing.is_library(folder)
    ]:
        del sys.path_importer_cache[folder]

    def find_and_note(name: str, path: Any, target: Any = None) -> Any:
        nonlocal last_seen
        if target is not None or not importing.is_for_import():
            return find_spec(name, path, target)
        spec = (stock and stock.spec_for(name)) or find_spec(name, path)
        if spec is None:
            return None
        if encoded._data != last_seen:
            last_seen = dict(encoded._data)
            log.add("variables", importing.differences(at_start, importing.variables()))
        if importing.is_pytests(spec.loader) and importing.is_of_library(spec):
            log.add("rewritten", name)
        on_import(name, spec, importing.is_standard(name, spec))
        return spec

    machinery._find_spec = find_and_note
