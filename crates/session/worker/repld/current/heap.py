"""Finds live objects wherever they are held: in a list, a closure or a framework's table."""

from __future__ import annotations

import gc
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from repld.current import modules


class Heap:
    """One walk serves all the modules of an edit.

    It holds every object, itself among them, so it must be told to `forget`.
    """

    def __init__(self) -> None:
        self._by_type: dict[int, list[Any]] | None = None

    def _all(self) -> dict[int, list[Any]]:
        if self._by_type is None:
            # What a program has frozen is not listed.
            is_frozen = gc.get_freeze_count() > 0
            gc.unfreeze()
            everything = gc.get_objects()
            self._by_type = defaultdict(list)
            for item in everything:
                kind = type(item)
                if kind is not tuple and kind is not dict and kind is not list:
                    self._by_type[id(kind)].append(item)
            if is_frozen:
                gc.freeze()
        return self._by_type

    def forget(self) -> None:
        """Lets go of the objects. The next question walks the heap again."""
        self._by_type = None

    def of_kinds(self, is_wanted: Callable[[type], bool]) -> list[Any]:
        groups = (group for group in self._all().values() if is_wanted(type(group[0])))
        return [item for group in groups for item in group]

    def instances_of(self, kinds: set[type]) -> list[Any]:
        return [item for kind in kinds for item in self._all().get(id(kind), ())]

    def classes(self) -> list[type]:
        return self.of_kinds(lambda kind: issubclass(kind, type))

    def functions(self) -> list[types.FunctionType]:
        """The project's."""
        every = self.instances_of({types.FunctionType})
        return [each for each in every if id(each.__globals__) in modules.by_namespace]

    def functions_of(self, module: modules.Module) -> list[types.FunctionType]:
        return [
            function
            for function in self.functions()
            if function.__globals__ is module.namespace
            and function.__code__.co_filename == module.path
        ]
