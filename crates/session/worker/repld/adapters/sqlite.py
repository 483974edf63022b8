"""Lets our threads count as the main one in `sqlite3`'s check of threads.

A trigger, a parallel cell or a hosted server runs on a thread of ours, where in a script it would
run on the main one. The user's own threads are refused as ever.

A connection's check is fixed when it is made, and its class cannot be changed from Python. Rather
than give every session a slower class, we reach into both with `ctypes`, and only while there is
background work: a connection that our threads share has its check turned off, and a guard around
each method does the checking instead.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import struct
import sys
import types
from collections.abc import Callable
from typing import Any

from repld.core import sharing, tasks
from repld.core.tasks import get_ident

# As a connection's thread, this marks one whose check we have turned off.
_SHARED = 0
_ANY_THREAD = ("interrupt", "__sizeof__")
_originals: dict[tuple[type, str], object] = {}
_is_used_aside = False


class _Layout:
    """Where a connection keeps its check and its thread. Found by looking at two of them."""

    def __init__(self, module: Any) -> None:
        self.module = module
        checked = self._bytes_of(check_same_thread=True)
        unchecked = self._bytes_of(check_same_thread=False)
        pairs = zip(struct.iter_unpack("i", checked), struct.iter_unpack("i", unchecked))
        # Unpacking raises unless there is exactly one of each.
        [self._check] = [4 * index for index, pair in enumerate(pairs) if pair == ((1,), (0,))]
        words = struct.iter_unpack("L", checked)
        [self._thread] = [8 * index for index, word in enumerate(words) if word == (get_ident(),)]
        self._check += object.__basicsize__
        self._thread += object.__basicsize__

    def _bytes_of(self, check_same_thread: bool) -> bytes:
        probe = self.module.Connection(":memory:", check_same_thread=check_same_thread)
        try:
            if ("THREADSAFE=1",) not in probe.execute("pragma compile_options").fetchall():
                raise ValueError("this SQLite does not serialize its own calls")
            whole = ctypes.string_at(id(probe), type(probe).__basicsize__)
            return whole[object.__basicsize__ :]
        finally:
            probe.close()

    def fields(self, owner: object) -> tuple[Any, Any] | None:
        """The check and the thread of a connection, or of a cursor's."""
        if issubclass(type(owner), self.module.Cursor):
            owner = self.module.Cursor.connection.__get__(owner)
        if not issubclass(type(owner), self.module.Connection):
            return None
        check = ctypes.c_int.from_address(id(owner) + self._check)
        return check, ctypes.c_ulong.from_address(id(owner) + self._thread)


@functools.cache
def _layout(module: Any) -> _Layout | None:
    try:
        return _Layout(module)
    except (ValueError, struct.error):
        # Connections then stay with the thread that made them, and say so.
        return None


def admit_our_threads(module: Any) -> None:
    layout = _layout(module)
    if layout is None:
        return
    if not sharing.patches.has(module, "connect"):
        sharing.patches.set_with_aliases(module, "connect", _noting_thread(module.connect))
    if _originals:
        return
    for kind in (module.Connection, module.Cursor):
        for name, method in list(vars(kind).items()):
            if isinstance(method, types.MethodDescriptorType) and name not in _ANY_THREAD:
                _originals[kind, name] = method
                _set_method(kind, name, _guarded(method, layout))
    sharing.on_end[:] = [functools.partial(_restore, layout)]


def _set_method(kind: type, name: str, method: object) -> None:
    [attributes] = gc.get_referents(vars(kind))
    attributes[name] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def _noting_thread(connect: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(connect)
    def connect_and_note(*args: Any, **kwargs: Any) -> Any:
        global _is_used_aside
        _is_used_aside |= get_ident() in tasks.own_threads
        return connect(*args, **kwargs)

    # Where pickle finds it again.
    connect_and_note.__module__ = "sqlite3"
    return connect_and_note


def _guarded(method: Any, layout: _Layout) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(self: object, /, *args: Any, **kwargs: Any) -> Any:
        global _is_used_aside
        thread = get_ident()
        if thread != tasks.MAIN_THREAD:
            if thread not in tasks.own_threads:
                _refuse_if_shared(self, layout)
                return method(self, *args, **kwargs)
            _is_used_aside = True
        try:
            return method(self, *args, **kwargs)
        except layout.module.ProgrammingError as error:
            # The check comes before all else, so nothing has been done yet.
            if "same thread" not in str(error) or not _share(self, layout):
                raise
        return method(self, *args, **kwargs)

    return guarded


def _share(owner: object, layout: _Layout) -> bool:
    fields = layout.fields(owner)
    if fields is None:
        return False
    check, thread = fields
    if thread.value not in (_SHARED, *tasks.own_threads_ever):
        return False
    check.value = 0
    thread.value = _SHARED
    return True


def _refuse_if_shared(owner: object, layout: _Layout) -> None:
    fields = layout.fields(owner) if _is_used_aside else None
    if fields and fields[1].value == _SHARED:
        raise layout.module.ProgrammingError(
            "SQLite objects created in a thread can only be used in that same thread. The object "
            f"was created in thread id {tasks.MAIN_THREAD} and this is thread id {get_ident()}."
        )


def _restore(layout: _Layout) -> None:
    """Gives the main thread every connection that our threads made or shared."""
    global _is_used_aside
    if _is_used_aside:
        # Before then the collector does not list connections, so the guards must stay.
        if sys.version_info < (3, 10):
            return
        connection = layout.module.Connection
        for found in [each for each in gc.get_objects() if issubclass(type(each), connection)]:
            check, thread = layout.fields(found) or ()
            if thread.value in (_SHARED, *tasks.own_threads_ever):
                was_checked = check.value or thread.value == _SHARED
                thread.value = tasks.MAIN_THREAD
                check.value = int(was_checked)
        _is_used_aside = False
    while _originals:
        (kind, name), method = _originals.popitem()
        _set_method(kind, name, method)
