"""Keeps track of what old code has left in caches that are written by hand.

These are named and not emptied, since one may as well hold a connection or the user's data.
"""

from __future__ import annotations

import gc
import itertools
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from repld.current import caches, lookups, memo_search, uses
from repld.current.heap import Heap
from repld.current.modules import MISSING, Module
from repld.current.outline import Chain

_NAMED = 6


class _Results:
    """Some entries of one cache. `root` is the function, object or class that leads to it."""

    def __init__(
        self, root: Any, place: Chain, filler: types.FunctionType, texts: dict[Module, bytes]
    ) -> None:
        self.root = _reference(root)
        self._place = place
        self.filler = uses.called_as(filler.__qualname__)
        # The modules that have been edited since, as they were.
        self.texts = texts
        # By the identity of the key, whose own `__hash__` an edit may have broken.
        entries = lookups.entries_at(root, place)
        self.entries = {id(key): (key, _reference(value)) for key, value in entries}

    def are_old(self) -> bool:
        return any(module.text != text for module, text in self.texts.items())

    def are_held(self) -> bool:
        return next(self.held(), MISSING) is not MISSING

    def held(self) -> Iterator[object]:
        """The keys of those that are still there."""
        root = self.root()
        for key, value in [] if root is None else lookups.entries_at(root, self._place):
            if id(key) in self.entries and self.entries[id(key)][1]() is value:
                yield key


# By what the user would call the cache.
_kept: dict[str, list[_Results]] = defaultdict(list)


def note_edits(changed: set[str], texts: dict[Module, bytes], heap: Heap) -> None:
    """`texts` has each module that has been reloaded, as it was."""
    collects = gc.isenabled()
    # Syntax trees would set the collector off again and again.
    gc.disable()
    try:
        _note(memo_search.Search(changed, texts, heap), texts)
    finally:
        if collects:
            gc.enable()
    for kept in _kept.values():
        kept[:] = filter(_Results.are_old, kept)


def _note(search: memo_search.Search, texts: dict[Module, bytes]) -> None:
    for label, function, place, roots in search.outdated():
        known = {(id(each.root()), id(key)) for each in _kept[label] for key in each.held()}
        for root in roots:
            results = _Results(root, place, function, texts)
            for key in [key for key in results.entries if (id(root), key) in known]:
                del results.entries[key]
            if results.entries:
                _kept[label].append(results)


def accept() -> None:
    _kept.clear()


def caches_with_any(after_edit: bool) -> list[str]:
    if after_edit and any(_kept.values()):
        gc.collect()
    release_emptied()
    # To empty all of an object would spoil it.
    return [
        label.replace("__dict__", ", .".join(map(str, itertools.islice(kept[-1].held(), _NAMED))))
        for label, kept in sorted(_kept.items())
        if kept
    ]


def release_emptied() -> bool:
    """Returns whether this has emptied others, which may have been filled from those."""
    has_emptied_others = False
    for kept in list(_kept.values()):
        last = None
        while kept and not kept[-1].are_held():
            last = kept.pop()
        if last and not kept:
            heap = Heap()
            try:
                has_emptied_others |= caches.clear_those_using({last.filler}, heap)
                _note(memo_search.Search({last.filler}, {}, heap), last.texts)
            finally:
                heap.forget()
            # Its function may call itself.
            kept.clear()
    return has_emptied_others


def _reference(value: object) -> Callable[[], Any]:
    """Weak if it can be, so that to be noted keeps nothing alive."""
    return weakref.ref(value) if type(value).__weakrefoffset__ else lambda: value
