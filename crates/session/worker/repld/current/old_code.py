"""Code that an edit has replaced: the text that it came from, and what still runs it."""

from __future__ import annotations

import gc
import importlib.util
import io
import linecache
import sys
import traceback
import types
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from repld.core import sources, stacks
from repld.current import modules
from repld.current.heap import Heap

_SUSPENDED = {types.GeneratorType: "gi", types.CoroutineType: "cr", types.AsyncGeneratorType: "ag"}
_POSITIONS = ("end_lineno", "colno", "end_colno")


class _Replaced:
    def __init__(self, code: CodeType, text: bytes) -> None:
        key = id(code)
        self.code = weakref.ref(code, lambda _, table=_replaced: table.pop(key, None))  # type: ignore[misc]
        self.text = text
        # The module's present code for it, if a function that has this could take that.
        self.successor: CodeType | None = None
        # Whether it does something else than the module's present code.
        self.differs = False


_replaced: dict[int, _Replaced] = {}
# Closures that could not take their new code, and generators that had begun with the old.
_holders: list[weakref.ref[Any]] = []
# Functions whose names now mean something else, such as the same with a new decorator.
_superseded: weakref.WeakSet[types.FunctionType] = weakref.WeakSet()
# While one lives, its bases' `__subclasses__()` lists it.
_removed_classes: weakref.WeakSet[type] = weakref.WeakSet()
_has_frames = False


def note_superseded(function: Any) -> None:
    _superseded.add(function)


def note_removed_class(kind: Any) -> None:
    _removed_classes.add(kind)


def removed_classes_in_use() -> list[str]:
    """Only the collector frees a class, so `still_running` is to be called first."""
    return sorted({kind.__qualname__ for kind in _removed_classes})


def text_of(code: CodeType) -> bytes | None:
    return _replaced[id(code)].text if id(code) in _replaced else None


def successor_of(code: CodeType) -> CodeType | None:
    return _replaced[id(code)].successor if id(code) in _replaced else code


def leave_behind(module: modules.Module) -> None:
    """The module is being run again from the top, which makes all its functions anew."""
    heap = Heap()
    functions = heap.functions_of(module)
    heap.forget()
    for function in functions:
        for code in sources.with_inner_code([function.__code__]):
            _replaced.setdefault(id(code), _Replaced(code, module.text)).successor = None


def note_edit(
    module: modules.Module,
    codes: list[CodeType],
    kept_old: list[types.FunctionType],
    pair_for: Callable[[CodeType], Any],
    heap: Heap,
) -> None:
    """`codes` were those of the module's functions, and `kept_old` still have theirs."""
    global _has_frames
    earlier = (entry.code() for entry in list(_replaced.values()))
    ours = [code for code in earlier if code and code.co_filename == module.path]
    every = {id(code): code for code in sources.with_inner_code(codes) + ours}
    pairs = {key: pair_for(code) for key, code in every.items()}
    for key, code in every.items():
        entry = _replaced.setdefault(key, _Replaced(code, module.text))
        inner = (pairs.get(id(each)) for each in sources.with_inner_code([code]))
        entry.differs |= any(pair and (pair.is_changed or not pair.fits) for pair in inner)
        entry.successor = pairs[key].new if pairs[key] and pairs[key].fits else None
    known = {id(holder()) for holder in _holders}
    for holder in [*kept_old, *heap.instances_of(set(_SUSPENDED))]:
        if id(holder) not in known and _runs_old_code(holder):
            _holders.append(weakref.ref(holder))
    _has_frames = True


def _differs(code: CodeType | None) -> bool:
    return id(code) in _replaced and _replaced[id(code)].differs


def _runs_old_code(holder: Any) -> bool:
    if prefix := _SUSPENDED.get(type(holder)):
        is_over = getattr(holder, f"{prefix}_frame") is None
        return not is_over and _differs(getattr(holder, f"{prefix}_code"))
    return holder is not None and _differs(holder.__code__)


def still_running(after_edit: bool) -> list[str]:
    """The names of the functions whose old code can still run."""
    global _has_frames
    if after_edit and (_holders or _superseded or _removed_classes):
        gc.collect()
    _holders[:] = [holder for holder in _holders if _runs_old_code(holder())]
    names = [getattr(holder(), "__qualname__", "") for holder in _holders]
    names += [function.__qualname__ for function in _superseded]
    frames = [frame for frame in _all_frames() if _differs(frame.f_code)] if _has_frames else []
    _has_frames = bool(frames)
    names += [getattr(frame.f_code, "co_qualname", frame.f_code.co_name) for frame in frames]
    return sorted({name.replace("<locals>.", "") for name in names if name})


def _all_frames() -> Iterator[FrameType]:
    for innermost in sys._current_frames().values():
        yield from stacks.of_thread(innermost)


def _lines(text: bytes) -> list[str]:
    return io.StringIO(importlib.util.decode_source(text)).readlines()


def pin_lines(module: modules.Module) -> None:
    """For pdb, `inspect` and the user's own tracebacks, until the module is up to date."""
    linecache.cache[module.path] = (len(module.text), None, _lines(module.text), module.path)


def as_it_ran(entry: traceback.FrameSummary, frame: FrameType) -> traceback.FrameSummary:
    """The same entry, with the line that ran if the file now has another there."""
    module = modules.by_namespace.get(id(frame.f_globals))
    if module is None or module.path != entry.filename or not entry.lineno:
        return entry
    ran = text_of(frame.f_code) or module.text
    on_disk = modules.File(module.file.path).text or b""
    place = slice(entry.lineno - 1, getattr(entry, "end_lineno", None) or entry.lineno)
    if ran.splitlines()[place] == on_disk.splitlines()[place] and not module.problem:
        return entry
    name = f"{entry.filename} (before the edit)"
    linecache.cache[name] = (len(ran), None, _lines(ran), name)
    positions = {key: getattr(entry, key) for key in _POSITIONS if hasattr(entry, key)}
    return traceback.FrameSummary(name, entry.lineno, entry.name, **positions)
