"""The preloaded libraries: out of sight until a run imports them, and then as if just imported."""

from __future__ import annotations

import _imp
import os
import sys
import time
import warnings

from repld.runs import bundles, doubts, importing, patches, records
from repld.runs.records import MISSING, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.runs.log import Log
    from repld.runs.observing import Observer


class Stock:
    def __init__(self, observer: Observer, lists: dict[str, list[Any]]) -> None:
        """`lists` has what the process's shared lists held before the preloading."""
        self._records = observer.records
        self._stamps = observer.stamps
        self._generators = observer.generators
        self._logging = sys.modules.get("logging")
        self.names = set(sys.modules)
        if util := sys.modules.get("importlib.util"):
            vars(util)["_find_spec"] = importing.machinery._find_spec
        observer.patches.hide(self._records)
        self._settle_reads()
        # Those that a run has yet to import.
        self._hidden = self._hide_modules(observer.at_start)
        # Those of them that it must.
        self._awaited = {name for name, record in self._hidden.items() if not record.is_standard}
        self._foreseen = bundles.foresee(self._records, self._hidden)
        self._doubts = doubts.Doubts(self._records, observer.at_start, lists["path"])
        for name, items in records.shared_lists(warnings, self._logging).items():
            items[:] = lists.get(name, [])
        warnings._filters_mutated()  # type: ignore[attr-defined]

    def is_outdated(self) -> bool:
        return importing.have_changed(self._stamps)

    def is_awaiting(self) -> bool:
        return bool(self._awaited)

    def awaited(self) -> list[str]:
        """A package stands for its modules."""
        return sorted(name for name in self._awaited if _parent_of(name) not in self._awaited)

    def _settle_reads(self) -> None:
        for record in self._records.values():
            for name, values in record.reads.items():
                namespace = importing.namespace_of(sys.modules.get(name))
                record.reads[name] = {
                    key: namespace[key]
                    for key in values
                    if key in namespace and not issubclass(type(namespace[key]), type(sys))
                }

    def _hide_modules(self, at_start: dict[str, Any]) -> dict[str, Record]:
        hidden = {name: record for name, record in self._records.items() if name in sys.modules}
        # Cython's modules share these without importing them.
        shared = [name for name in hidden if name.startswith(("_cython_", "cython_runtime"))]
        for name in [*at_start, *shared]:
            hidden.pop(name, None)
        for name in shared:
            del self._records[name]
        for name, record in hidden.items():
            record.module = sys.modules[name]
            spec = importing.namespace_of(record.module).get("__spec__")
            # One that a library only put in `sys.modules` comes and goes with that library.
            record.is_standard = spec is None or importing.is_standard(name, spec)
            parent, _, child = name.rpartition(".")
            namespace = importing.namespace_of(sys.modules.get(parent))
            if namespace.get(child, MISSING) is record.module:
                del namespace[child]
                record.effects.append((-1, ("attribute", namespace, child, record.module)))
        for name in hidden:
            del sys.modules[name]
        return hidden

    def open(self, log: Log) -> None:
        """In a run's process. What was drawn or timed at import must be its own."""
        self._log = log
        self._doubts.begin(log)
        for generator in self._generators:
            generator.seed()
        if numpy := self._hidden.get("numpy.random.mtrand"):
            numpy.effects.append((sys.maxsize, ("call", numpy.module.seed)))
        if torch := self._hidden.get("torch"):
            torch.effects.append((sys.maxsize, ("call", torch.module.default_generator.seed)))
        if processes := self._hidden.get("multiprocessing.process"):
            processes.module.current_process().authkey = os.urandom(32)
        if self._logging:
            clock = time.time_ns if type(self._logging._startTime) is int else time.time
            vars(self._logging)["_startTime"] = clock()

    def spec_for(self, name: str) -> Any:
        """`None` if it must be imported in the ordinary way."""
        if name not in self._hidden or self._doubts.has_refused(name):
            return None
        bundle = self._foreseen.get(name)
        if not (bundle and bundle.fits(self._hidden)):
            bundle = bundles.Bundle(name, self._records, self._hidden)
        if not self._doubts.allow(bundle):
            return None
        origin = "built-in" if self._hidden[name].is_standard else None
        return importing.machinery.ModuleSpec(name, _Revealer(self, bundle.records), origin=origin)

    def reveal(self, needed: dict[str, Record]) -> None:
        _imp.acquire_lock()
        try:
            effects = []
            if self._awaited:
                self._awaited.difference_update(needed)
                if not self._awaited:
                    self._log.add("all imported", "")
            for name, record in needed.items():
                if self._hidden.pop(name, None):
                    sys.modules[name] = record.module
                effects += record.effects
                record.effects = []
            for _, effect in sorted(effects, key=lambda pair: pair[0]):
                self._repeat(*effect)
        finally:
            _imp.release_lock()

    def _repeat(self, kind: str, *details: Any) -> None:
        if kind == "attribute":
            patches.put(*details)
            self._doubts.note_patch(*details)
        elif kind == "list":
            name, before, after = details
            _change_alike(records.shared_lists(warnings, self._logging)[name], before, after)
            warnings._filters_mutated()  # type: ignore[attr-defined]
        elif kind == "variable" and details[1] is None:
            os.environ.pop(details[0], None)
        elif kind == "variable":
            os.environ[details[0]] = details[1] or ""
        elif kind == "folder":
            # The last run's exit may have removed it.
            if os.access(os.path.dirname(details[0]) or ".", os.W_OK):
                os.makedirs(details[0], 0o700, exist_ok=True)
        elif kind == "warning":
            doubts.warn(*details)
        elif kind == "loggers" and self._logging:
            # Configuring `logging` disables the loggers that exist, and these would not have.
            for name in details[0]:
                self._logging.Logger.manager.loggerDict[name].disabled = False
        elif kind == "call":
            details[0]()


class _Revealer:
    def __init__(self, stock: Stock, needed: dict[str, Record]) -> None:
        self._stock = stock
        self._needed = needed

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        """Python takes what is in `sys.modules` afterwards, and drops the module that it made."""
        name = module.__spec__.name
        self._stock.reveal(self._needed)
        sys.modules[name] = self._needed[name].module


def _parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def _change_alike(items: list[Any], before: list[Any], after: list[Any]) -> None:
    """Changes `items` as `before` was changed into `after`."""
    for item in before:
        if item not in after and item in items:
            items.remove(item)
    kept = [place for place, item in enumerate(after) if item in before]
    for place, item in reversed(list(enumerate(after))):
        if item not in before and kept and place < kept[-1]:
            items.insert(0, item)
    items += [
        item
        for place, item in enumerate(after)
        if item not in before and item not in items and place > (kept[-1] if kept else -1)
    ]
