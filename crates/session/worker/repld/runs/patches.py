"""What one library puts into another's modules, classes and registries as it loads.

Each such change is taken back, and made again when a run imports that library. Otherwise a run that
lacks the import would pass, where the plain command fails.
"""

from __future__ import annotations

import sys

from repld.runs import importing
from repld.runs.records import MISSING, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IMMUTABLE, _HEAP = 1 << 8, 1 << 9


class Patches:
    def __init__(self) -> None:
        # Each with its module's name, and what it held when that had loaded.
        self._holders: list[tuple[str, Any, dict[str, Any]]] = []
        self._registries: dict[int, tuple[str, dict[Any, Any], set[Any]]] = {}
        self._order: dict[str, int] = {}

    def note_loaded(self, name: str, module: object) -> None:
        namespace = importing.namespace_of(module)
        self._order[name] = len(self._order)
        self._holders.append((name, namespace, dict(namespace)))
        for key, value in list(namespace.items()):
            if _is_mutable_class(value) and vars(value).get("__module__") == name:
                self._holders.append((name, value, dict(vars(value))))
            elif type(value) is dict and module is not sys and key != "__builtins__":
                self._registries.setdefault(id(value), (name, value, set(value)))

    def hide(self, every: dict[str, Record]) -> None:
        setters: dict[str, list[Record]] = {}
        for record in every.values():
            for key in record.sets:
                setters.setdefault(key, []).append(record)
        # Such a module may have noted that it has filled its registries.
        has_other_changes = set()
        for name, holder, earlier in self._holders:
            for key, value in list((holder if type(holder) is dict else vars(holder)).items()):
                old = earlier.get(key, MISSING)
                if old is value or importing.namespace_of(value):
                    continue
                named = [each.name for each in setters.get(key, ()) if name in each.needs]
                authors = named if len(named) == 1 else [_home_of(value, name)]
                if author := self._if_later(authors[0], name, every):
                    _postpone(author, holder, key, old)
                else:
                    has_other_changes.add(name)
        for name, registry, earlier_keys in self._registries.values():
            if name in has_other_changes or len(registry) == len(earlier_keys):
                continue
            for key in [key for key in registry if key not in earlier_keys]:
                if author := self._if_later(_home_of(registry[key], name), name, every):
                    _postpone(author, registry, key, MISSING)

    def _if_later(self, author: str | None, name: str, every: dict[str, Record]) -> Record | None:
        is_later = author is not None and self._order.get(author, 0) > self._order[name]
        return every.get(str(author)) if is_later else None


def _is_mutable_class(value: Any) -> bool:
    return issubclass(type(value), type) and value.__flags__ & (_HEAP | _IMMUTABLE) == _HEAP


def _postpone(record: Record, holder: Any, key: Any, old: object) -> None:
    value = (holder if type(holder) is dict else vars(holder))[key]
    try:
        put(holder, key, old)
    except TypeError:
        # A metaclass that is written in C, as pybind11's is, keeps its classes to itself.
        return
    record.effects.append((0, ("attribute", holder, key, value)))


def put(holder: Any, key: Any, value: object) -> None:
    """In a class or a dict. `MISSING` removes the key."""
    if type(holder) is dict and value is MISSING:
        holder.pop(key, None)
    elif type(holder) is dict:
        holder[key] = value
    elif value is MISSING:
        type.__delattr__(holder, key)
    else:
        type.__setattr__(holder, key, value)


def _home_of(value: Any, holder_name: str) -> str | None:
    """The module of another package that defined this function or class, or what it holds."""
    kind = type(value)
    candidates = [value]
    if kind is tuple:
        candidates = list(value)
    elif issubclass(kind, (staticmethod, classmethod, property)):
        candidates = [getattr(value, "__func__", None), getattr(value, "fget", None)]
    elif hasattr(kind, "__get__") and not callable(value):
        candidates = list(getattr(value, "__dict__", {}).values())
    for candidate in candidates:
        home = None
        if type(candidate) is type(put):
            home = candidate.__globals__.get("__name__")
        elif issubclass(type(candidate), type):
            home = vars(candidate).get("__module__")
        if type(home) is str and home.partition(".")[0] != holder_name.partition(".")[0]:
            return home
    return None
