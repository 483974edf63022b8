"""What can be changed in a live class, and how."""

from __future__ import annotations

import abc
import ast
import types
from collections.abc import Iterable
from typing import Any

from repld.core import sources
from repld.current import functions, outline, scopes
from repld.current.journal import Journal
from repld.current.modules import MISSING
from repld.current.outline import Statement

# The modules whose `__init_subclass__` takes no notice of a class's attributes.
_INDIFFERENT = ("builtins", "typing", "typing_extensions", "unittest.case")
_WAYS_TO_LIST = {"__dict__", "dir", "getmembers", "items", "vars"}
_ASKED_OF_A_DATACLASS = {"__eq__", "__hash__", "__init__", "__post_init__", "__repr__"}
_OF_THE_CLASS_ITSELF = {"__dict__", "__weakref__", "__module__", "_abc_impl", "__classdictcell__"}


class RigidError(Exception):
    """A statement changed in a class whose attributes cannot simply be set."""


def is_defined_by(value: Any, statement: Statement, namespace: dict[str, Any]) -> bool:
    """A decorator or a later line may have bound the name to something else."""
    if not scopes.is_class(value) or value.__name__ != statement.node.name:
        return False
    return bool(namespace.get("__name__", "").startswith(str(value.__module__).partition(".")[0]))


def is_bare_function(value: Any, namespace: dict[str, Any]) -> bool:
    is_function = isinstance(value, types.FunctionType)
    return is_function and value.__globals__ is namespace and not hasattr(value, "__wrapped__")


def _decorators(statement: Statement) -> set[str]:
    nodes = [getattr(node, "func", node) for node in statement.node.decorator_list]
    return {(outline.chain_of(node) or ("",))[-1] for node in nodes}


def is_removable(statement: Statement) -> bool:
    return statement.is_class and _decorators(statement) <= {"dataclass", "final", "unique"}


def _is_built(owner: type) -> bool:
    if type(owner) not in (type, abc.ABCMeta) or issubclass(owner, (tuple, dict)):
        return type(owner) not in (type, abc.ABCMeta) or hasattr(owner, "_fields")
    hooked = (base for base in owner.__mro__[1:] if "__init_subclass__" in vars(base))
    return any(base.__module__ not in _INDIFFERENT for base in hooked)


def is_rigid(owner: type, statement: Statement) -> bool:
    """Whether a metaclass or a decorator has made something of its attributes, or of an heir's."""
    family = [owner]
    for member in family:
        family += type.__subclasses__(member)
    has_slots = any("__slots__" in member.binds for member in statement.members)
    return (
        any(_is_built(member) or "__dataclass_fields__" in vars(member) for member in family)
        or bool(_decorators(statement) - {"final", "total_ordering"})
        or has_slots
        or "__slots__" in vars(owner)
    )


def looks_for(owner: type, method: Statement) -> bool:
    """Whether what built the class asked if it has that method, as Flask's views do for `post`."""
    name = method.node.name
    if "__dataclass_fields__" in vars(owner) and name in _ASKED_OF_A_DATACLASS:
        return True
    hooks = [vars(base).get("__init_subclass__") for base in owner.__mro__[1:]]
    metaclasses = type.mro(type(owner)) if type(owner) is not type else []
    hooks += [vars(meta).get(part) for meta in metaclasses for part in ("__new__", "__init__")]
    return any(_mentions(functions.layers_of(hook)[-1], name) for hook in hooks)


def _mentions(function: object, text: str) -> bool:
    if not isinstance(function, types.FunctionType):
        return False
    for code in sources.with_inner_code([function.__code__]):
        for value in [*code.co_consts, *map(function.__globals__.get, code.co_names)]:
            items = value if type(value) in (tuple, list, set, frozenset) else [value]
            if any(type(item) is str and item == text for item in items):
                return True
    return False


def lists_members(ran: Iterable[types.CodeType]) -> bool:
    return any(not _WAYS_TO_LIST.isdisjoint(code.co_names) for code in ran)


def can_be_remade(owner: type, statement: Statement) -> bool:
    """Whether it is a dataclass that can be defined again, and its new parts moved over."""
    is_alone = not type.__subclasses__(owner) and not _is_built(owner)
    has_slots = "__slots__" in vars(owner) or any("__slots__" in m.binds for m in statement.members)
    has_classes = any(member.is_class for member in statement.members)
    return _decorators(statement) == {"dataclass"} and is_alone and not (has_slots or has_classes)


def take_over(old: Any, new: Any, instances: Iterable[object], journal: Journal) -> None:
    """Gives a dataclass the parts of its new definition, and its instances the new fields."""
    import dataclasses

    added = [
        field for field in dataclasses.fields(new) if field.name not in old.__dataclass_fields__
    ]
    for instance in instances:
        for field in added:
            if field.default_factory is not dataclasses.MISSING:
                journal.bind(vars(instance), field.name, field.default_factory())
            elif field.default is dataclasses.MISSING and field.init:
                raise TypeError(f"a {old.__name__} exists, with no value for `{field.name}`")
    for name in (vars(old).keys() | vars(new).keys()) - _OF_THE_CLASS_ITSELF:
        value = vars(new).get(name, MISSING)
        functions.replace_in_closure(value, new, old)
        journal.bind(old, name, functions.graft(vars(old).get(name), value, journal))


class Reopening:
    """Stands as the metaclass of a `class` statement, whose body then runs for a live class."""

    NAME = "__repld_reopening__"

    def __init__(self, owner: type) -> None:
        self._owner = owner
        parameters = getattr(owner, "__type_params__", ())
        self.names: dict[str, Any] = {each.__name__: each for each in parameters}
        self.names.update(vars(owner))

    def __prepare__(self, name: str, bases: object) -> dict[str, Any]:
        return self.names

    def __call__(self, name: str, bases: object, names: dict[str, Any]) -> type:
        if cell := names.get("__classcell__"):
            cell.cell_contents = self._owner
        return self._owner

    def around(self, node: ast.stmt) -> ast.stmt:
        statement: Any = ast.parse(f"class {self._owner.__name__}(metaclass={self.NAME}): 0").body[
            0
        ]
        statement.body = [node]
        ast.copy_location(statement, node)
        return statement  # type: ignore[no-any-return]


def bind(owner: type, name: str, value: Any, journal: Journal) -> None:
    """Does for one attribute what Python does for all as it makes a class."""
    if name in ("__init_subclass__", "__class_getitem__") and callable(value):
        value = classmethod(value)
    journal.bind(owner, name, value)
    if hasattr(type(value), "__set_name__"):
        value.__set_name__(owner, name)
    if name == "__eq__" and value is not MISSING and "__hash__" not in vars(owner):
        journal.bind(owner, "__hash__", None)
    elif name == "__eq__" and value is MISSING and vars(owner).get("__hash__", 0) is None:
        journal.bind(owner, "__hash__", MISSING)
    family = [owner]
    for member in family:
        family += type.__subclasses__(member)
        if isinstance(member, abc.ABCMeta):
            others = member.__abstractmethods__ - {name}
            is_abstract = getattr(getattr(member, name, None), "__isabstractmethod__", False)
            journal.set(member, "__abstractmethods__", others | {name} if is_abstract else others)
