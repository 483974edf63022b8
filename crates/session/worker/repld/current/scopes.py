"""Looks up names in live modules and classes, without running any of their code."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from repld.current import modules
from repld.current.modules import MISSING
from repld.current.outline import Chain

_PLAIN = (str, bytes, int, bool, type(None), range)


def contents(holder: Any) -> Mapping[str, Any]:
    """Of a class, or of a module's namespace."""
    return holder if type(holder) is dict else vars(holder)


def is_class(value: object) -> bool:
    return issubclass(type(value), type)


def is_same(old: Any, new: Any) -> bool:
    """Whether nothing could tell them apart."""
    if old is new or type(old) is not type(new):
        return old is new
    if type(old) is tuple:
        return len(old) == len(new) and all(map(is_same, old, new))
    return repr(old) == repr(new) if type(old) is float else type(old) in _PLAIN and old == new


class Scope:
    """A module, or one of its classes."""

    def __init__(self, namespace: dict[str, Any], owner: type | None = None) -> None:
        self.namespace = namespace
        self.owner = owner
        self.holder: Any = namespace if owner is None else owner

    def stored_as(self, name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__")
        return f"_{self.owner.__name__.lstrip('_')}{name}" if self.owner and is_private else name

    def get(self, name: str) -> Any:
        return contents(self.holder).get(self.stored_as(name), MISSING)

    def slot(self, name: str) -> modules.Slot:
        return id(self.holder), self.stored_as(name)

    def _start(self, name: str) -> Any:
        value = self.get(name)
        if value is MISSING:
            return self.namespace.get(name, vars(builtins).get(name, MISSING))
        return value

    def resolve(self, chain: Chain) -> Any:
        value = self._start(chain[0]) if chain else MISSING
        for name in chain[1:]:
            value = attribute_of(value, name)
        return value

    def slots_on(self, chain: Chain) -> Iterator[modules.Slot]:
        """Every place that the value depends on. A class with no name stands for all its fields."""
        yield self.slot(chain[0])
        # A class's statement sees the module's name until the class has its own, as in `N = N`.
        if self.owner:
            yield id(self.namespace), chain[0]
        value = self._start(chain[0])
        for name in chain[1:]:
            yield from ((id(holder), name) for holder in _holders(value))
            value = attribute_of(value, name)
        yield id(value), ""

    def source_of(self, node: ast.ImportFrom) -> dict[str, Any] | None:
        """The namespace that it imports from, if that has been loaded."""
        name = "." * node.level + (node.module or "")
        try:
            name = importlib.util.resolve_name(name, self.namespace.get("__package__"))
        except ImportError:
            return None
        return modules.namespace_of(sys.modules.get(name))

    def imported_by(self, node: ast.Import | ast.ImportFrom) -> Any:
        """What an import of one name would bind, if that is known without running it."""
        name, alias = node.names[0].name, node.names[0].asname
        if isinstance(node, ast.ImportFrom):
            return (self.source_of(node) or {}).get(name, MISSING)
        return sys.modules.get(name if alias else name.partition(".")[0], MISSING)


def _holders(value: Any) -> list[Any]:
    namespace = modules.namespace_of(value)
    if namespace is not None:
        return [namespace]
    return list((value if is_class(value) else type(value)).__mro__)


def attribute_of(value: Any, name: str) -> Any:
    found = (contents(holder)[name] for holder in _holders(value) if name in contents(holder))
    return next(found, MISSING)


def exports_changed(namespace: dict[str, Any], old_all: object) -> list[str]:
    """The names that `import *` gave with that `__all__`, or gives now, but not both."""
    earlier = {"__all__": old_all}
    return [
        name for name in namespace if is_exported(namespace, name) != is_exported(earlier, name)
    ]


def is_exported(namespace: dict[str, Any], name: str) -> bool:
    """By `import *`."""
    listed = namespace.get("__all__")
    return name in listed if isinstance(listed, (list, tuple)) else not name.startswith("_")
