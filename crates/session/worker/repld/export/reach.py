"""Which variables some code can get at: the session's, and those in modules."""

from __future__ import annotations

import gc
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from repld.core import cells
from repld.current import modules
from repld.export import usage, variables

# How far a value is searched for the user's functions and for other variables.
_MOST_OBJECTS = 300
_MOST_PARTS = 50
_LONGEST_PATH = 1000
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, ModuleType)
_CONTAINERS = (list, dict, set)
_OF_GENERATORS = ("__next__", "random", "manual_seed")
_REORDERING = {"heapify", "heappop", "heappush", "insort", "shuffle"}
_Scope = dict[str, Any]


def is_constant(value: object) -> bool:
    return issubclass(type(value), _CONSTANTS)


class Reach:
    """It follows the functions and classes of the cells and the project, and what values hold."""

    def __init__(
        self, roots: Iterable[object], beside: Reach | None = None, most_items: int = 5000
    ) -> None:
        """Each root is compiled code, or any value. `beside` is of the same moment.

        Past the first parts of containers, `most_items` in all are looked at, but not into.
        """
        self._items_left = most_items
        # The variables whose values it can get at, and those that it can set or delete.
        self.names: set[str] = set()
        self.rebound: set[str] = set()
        # Those that it reads by name, numbers and texts among them.
        self._loaded: set[str] = set()
        # The identities of the objects that it plainly changes.
        self.changed: set[int] = set()
        self._changes_arguments = False
        # Every global and attribute that it names, and every text that could be in a path.
        self.mentioned: set[str] = set()
        self.texts: set[str] = set()
        # Those names, in code that may set an attribute as `cls.count = 1` does.
        self._set_on_classes: set[str] = set()
        self._names_of: dict[int, list[str]] = beside._names_of if beside else _names_by_identity()
        self._scopes: dict[str, _Scope] = beside._scopes if beside else _scopes_by_file()
        # Those of the project's modules that it has as objects.
        self._modules: dict[int, _Scope] = {}
        self._seen: dict[int, object] = {}
        waiting = list(roots)
        while waiting:
            while waiting:
                waiting += self._search(waiting.pop())
            waiting = self._attributes_of_modules()
        self.names = set(filter(self._may_change, self.names))
        # It may be kept for long, and must not keep the values alive.
        self._seen = dict.fromkeys(self._seen)

    def has(self, name: str) -> bool:
        """Whether it can get at that variable, or at its value by another name."""
        holder, _, last = name.rpartition(".")
        is_named = last in self.mentioned if holder else name in self._loaded
        return is_named or id(variables.value_of(name)) in self._seen

    def plainly_changed(self) -> set[str]:
        """`names`, without those of modules that it only reads or passes on."""

        def counts(name: str) -> bool:
            value = variables.value_of(name)
            has_own_methods = is_own(type(value)) and getattr(value, "__dict__", None)
            changes_by_use = any(hasattr(type(value), each) for each in _OF_GENERATORS)
            is_plain = id(value) in self.changed or bool(has_own_methods) or changes_by_use
            return "." not in name or is_plain

        return set(filter(counts, self.names))

    def seems_to_leave(self, value: object) -> bool:
        """Whether nothing in the code suggests that it changes that container."""
        is_passed_on = self._changes_arguments or bool(self.mentioned & _REORDERING)
        return not (is_passed_on or id(value) in self.changed)

    def _search(self, root: object) -> list[object]:
        """Returns what must be searched in its own right."""
        further: list[object] = []
        items: list[Any] = [root]
        for item in itertools.islice(items, _MOST_OBJECTS):
            kind = type(item)
            if kind is str or issubclass(kind, PurePath):
                self._note_text(str(item))
            if issubclass(kind, ModuleType) and (module := modules.of(item)):
                self._modules[id(module.namespace)] = module.namespace
            if is_constant(item) or item is cells.namespace or id(item) in self._seen:
                continue
            is_code = kind in (CodeType, FunctionType) or issubclass(kind, type)
            if item is not root and (id(item) in self._names_of or is_code):
                further.append(item)
                continue
            self._seen[id(item)] = item
            self.names.update(self._names_of.get(id(item), ()))
            if type(item) is CodeType:
                further += self._read(item)
            elif issubclass(kind, type):
                further += _members_of(item)
            elif kind in (list, tuple, set, dict):
                items += self._items_of(item)
            else:
                items += _parts_of(item)
        return further

    def _items_of(self, container: Any) -> list[object]:
        """The first ones, and before them those others that are variables or functions."""
        every = container.values() if type(container) is dict else container
        # In one step, as another thread may be changing it.
        items = list(itertools.islice(every, _MOST_PARTS + self._items_left))
        others = items[_MOST_PARTS:]
        self._items_left -= len(others)
        known = [
            item for item in others if id(item) in self._names_of or type(item) is FunctionType
        ]
        return [*{id(item): item for item in known}.values(), *items[:_MOST_PARTS]]

    def _may_change(self, name: str) -> bool:
        """Most of what a module has cannot be changed, or is a class that is left alone."""
        value: Any = variables.value_of(name)
        if "." not in name or id(value) in self.changed:
            return True
        if issubclass(type(value), type):
            return any(
                field in (self.mentioned if type(part) in _CONTAINERS else self._set_on_classes)
                for field, part in vars(value).items()
            )
        return type(value) not in (tuple, frozenset) or not all(map(is_constant, value))

    def _note_text(self, text: str) -> None:
        if len(text) <= _LONGEST_PATH:
            self.texts.add(text)

    def _read(self, code: CodeType) -> list[object]:
        is_of_cell = code.co_filename.startswith("<cell")
        scope = cells.namespace if is_of_cell else self._scopes.get(code.co_filename)
        if scope is None:
            return []
        self.mentioned.update(code.co_names)
        sets_attributes = usage.has_instruction(code, "STORE_ATTR")
        if sets_attributes and {"cls", "type", "__class__"} & {*code.co_varnames, *code.co_names}:
            self._set_on_classes.update(code.co_names)
        self._changes_arguments = self._changes_arguments or usage.changes_an_argument(code)
        found = [*code.co_consts, *_imported_by(code, scope)]
        loaded: Iterable[str] = code.co_names
        # A project has too many functions to read the instructions of each.
        values = (_named(name, code, scope) for name in code.co_names)
        has_target = any(_can_be_target(value, sets_attributes) for value in values)
        if is_of_cell or has_target or usage.has_instruction(code, "STORE_GLOBAL", "DELETE_GLOBAL"):
            used = usage.of(code)
            loaded = used.loaded
            self.rebound.update(_qualified(name, scope) for name in used.stored)
            for chain in used.assigned | used.changed:
                self._note_change(chain, _named(chain[0], code, scope), chain in used.assigned)
        return found + [self._load(name, scope) for name in loaded]

    def _load(self, name: str, scope: _Scope) -> object:
        value = scope.get(name)
        self._loaded.add(_qualified(name, scope))
        if scope is not cells.namespace and not is_constant(value) and name[:2] != "__":
            self.names.add(_qualified(name, scope))
        return value

    def _attributes_of_modules(self) -> list[object]:
        return [
            self._load(name, scope)
            for scope in self._modules.values()
            for name in self.mentioned & scope.keys()
            if _qualified(name, scope) not in self._loaded
        ]

    def _note_change(self, chain: usage.Chain, value: Any, is_assigned: bool) -> None:
        """`value` is that of the chain's first name."""
        name = None
        for index, attribute in enumerate(chain[1:], 1):
            if not _is_module(value):
                break
            name = ".".join((value.__name__, *chain[index:]))
            value = vars(value).get(attribute)
        self.changed.add(id(value))
        if name and is_assigned:
            self.rebound.add(name)
        elif name and type(variables.value_of(name)) in _CONTAINERS and name != "sys.modules":
            self.names.add(name)


def _is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType) and value is not cells.main_module


def _can_be_target(value: object, sets_attributes: bool) -> bool:
    if callable(value):
        return sets_attributes
    return _is_module(value) or not is_constant(value)


def _named(name: str, code: CodeType, scope: _Scope) -> object:
    """A global, or a module that the code may import for itself."""
    return scope.get(name, sys.modules.get(name)) if name in code.co_names else None


def _imported_by(code: CodeType, scope: _Scope) -> list[object]:
    if not usage.has_instruction(code, "IMPORT_NAME"):
        return []
    prefixes = ("", f"{scope.get('__package__')}.")
    return [sys.modules.get(prefix + name) for prefix in prefixes for name in code.co_names]


def _qualified(name: str, scope: _Scope) -> str:
    return name if scope is cells.namespace else f"{scope['__name__']}.{name}"


def _scopes_by_file() -> dict[str, _Scope]:
    return {module.path: module.namespace for module in list(modules.loaded.values())}


def _names_by_identity() -> dict[int, list[str]]:
    names = defaultdict(list)
    for name, value in list(cells.namespace.items()):
        if type(name) is str and not is_constant(value) and not _is_ours(name):
            names[id(value)].append(name)
    return names


def _is_ours(name: str) -> bool:
    """A result, or something that a session offers."""
    is_result = name.startswith("_") and not name.strip("_0123456789")
    return is_result or name.startswith("__") or name in cells.offered_names


def is_own(kind: type) -> bool:
    """Whether that class is the cells' or the project's."""
    home = sys.modules.get(str(vars(kind).get("__module__")))
    return home is cells.main_module or bool(modules.of(home))


def _members_of(kind: Any) -> list[object]:
    return [*vars(kind).values(), *kind.__bases__] if is_own(kind) else []


def _parts_of(item: Any) -> list[object]:
    if type(item) is FunctionType:
        return [item.__code__, item.__closure__, item.__defaults__, vars(item)]
    return gc.get_referents(item)[:_MOST_PARTS]
