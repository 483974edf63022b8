"""Pairs the functions of two versions of a module, and gives live ones their new code."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import gc
import types
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from repld.core import sources
from repld.current import import_calls, modules, outline
from repld.current.journal import Journal

# From a function to its closure, a cell and what that holds, for two wrappers.
_WRAPPER_DEPTH = 6
_PARTS = ("__code__", "__defaults__", "__kwdefaults__", "__doc__", "__dict__")


def place_of(code: CodeType) -> tuple[int, str]:
    return code.co_firstlineno, code.co_name


def fingerprint(code: CodeType) -> object:
    """Equal for code that does the same, apart from the functions that it defines."""
    constants = tuple(
        item.co_name if isinstance(item, CodeType) else (type(item), item)
        for item in code.co_consts
    )
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants


def is_pytests(loader: object) -> bool:
    return type(loader).__name__ == "AssertionRewritingHook"


class Version:
    """One text of a module, compiled as its loader would."""

    def __init__(self, module: modules.Module, text: bytes) -> None:
        self.text = text
        self.outline = outline.outline_of(text, module.path)
        with warnings.catch_warnings():
            if text == module.text:
                warnings.simplefilter("ignore")
            self.code = _compile(module, text)
        self.flags = self.code.co_flags & __future__.annotations.compiler_flag
        self.at: dict[tuple[int, str], list[CodeType]] = defaultdict(list)
        for code in sources.with_inner_code([self.code])[1:]:
            self.at[place_of(code)].append(code)

    def definition(self, code: CodeType) -> Any:
        return self.outline.functions.get(place_of(code))

    def header(self, code: CodeType) -> object:
        node = self.definition(code)
        return outline.shape(node) if node else (code.co_argcount, code.co_kwonlyargcount)

    def body(self, code: CodeType) -> object:
        node = self.definition(code)
        if node is None:
            return fingerprint(code)
        return outline.shape(node.args), outline.shape(
            node.body[outline.is_docstring(node.body[0]) :]
        )

    def own_code(self, live: CodeType) -> CodeType | None:
        """Ours for the code of a live function, which another compilation made."""
        found = self.at.get(place_of(live), [])
        if len(found) > 1:
            found = [code for code in found if code == live] or [
                code for code in found if fingerprint(code) == fingerprint(live)
            ]
        return found[0] if found else None

    def with_own_functions(self, code: CodeType) -> CodeType:
        """A statement that was compiled alone lacks what the loader does to its functions."""

        def replaced(item: Any) -> Any:
            if not isinstance(item, CodeType):
                return item
            if not import_calls.is_function(item):
                return self.with_own_functions(item)
            own = self.own_code(item)
            return own if own and own.co_freevars == item.co_freevars else item

        return code.replace(co_consts=tuple(map(replaced, code.co_consts)))


def _compile(module: modules.Module, text: bytes) -> CodeType:
    source: Any = text
    if is_pytests(module.loader):
        rewrite = __import__(type(module.loader).__module__, fromlist=["*"])
        source = ast.parse(text, module.path)
        rewrite.rewrite_asserts(source, text, module.path, module.loader.config)
    elif hasattr(module.loader, "source_to_code"):
        code: CodeType = module.loader.source_to_code(text, module.path)
        return code
    code = compile(source, module.path, "exec", dont_inherit=True)
    return code


class Pair:
    def __init__(self, old: CodeType, new: CodeType, before: Version, after: Version) -> None:
        self.old = old
        self.new = new
        self.old_body = before.body(old)
        self.new_body = after.body(new)
        self.is_changed = self.old_body != self.new_body
        # Whether a function that was made for the old code can run the new.
        self.fits = before.header(old) == after.header(new) and old.co_freevars == new.co_freevars
        self._documents = [_docstring(before.definition(old)), _docstring(after.definition(new))]

    def swap(self, function: types.FunctionType, journal: Journal) -> None:
        journal.set(function, "__code__", self.new)
        old_text, new_text = self._documents
        if old_text != new_text and (function.__doc__ or "").split() == (old_text or "").split():
            journal.set(function, "__doc__", new_text and self.new.co_consts[0])


def _docstring(node: Any) -> str | None:
    return ast.get_docstring(node, clean=False) if node else None


def pair_all(before: Version, after: Version) -> dict[int, Pair]:
    """By the id of the old code."""
    tests: list[Callable[[Version, CodeType], object]] = [
        lambda version, code: version.header(code),
        lambda version, code: version.body(code),
        lambda version, code: None,
    ]
    pairs = {}
    parents = [(before.code, after.code)]
    for parent in parents:
        olds, news = (_children(code) for code in parent)
        for test in tests:
            old_groups = _grouped(olds, functools.partial(test, before))
            new_groups = _grouped(news, functools.partial(test, after))
            olds, news = [], []
            for key, group in old_groups.items():
                if len(group) == len(new_groups.get(key, ())):
                    parents += zip(group, new_groups.pop(key))
                else:
                    olds += group
            news = [code for group in new_groups.values() for code in group]
    for old, new in parents[1:]:
        if import_calls.is_function(old):
            pairs[id(old)] = Pair(old, new, before, after)
    return pairs


def _children(code: CodeType) -> list[CodeType]:
    return [item for item in code.co_consts if isinstance(item, CodeType)]


def _grouped(
    codes: list[CodeType], key_of: Callable[[CodeType], object]
) -> dict[object, list[CodeType]]:
    groups: dict[object, list[CodeType]] = {}
    for code in sorted(codes, key=place_of):
        groups.setdefault((code.co_name, key_of(code)), []).append(code)
    return groups


def globals_of(function: Any) -> dict[str, Any]:
    """Of one of the project's functions, or of its code."""
    if isinstance(function, types.FunctionType):
        return function.__globals__
    homes = (each for each in modules.loaded.values() if each.path == function.co_filename)
    return next((home.namespace for home in homes), {})


def enclosed_by(function: types.FunctionType) -> dict[str, Any]:
    """The variables of its closure that have a value."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {name: value for name, cell in cells for value in _contents(cell)}


def layers_of(value: Any) -> list[Any]:
    """What a `def` bound, and each thing that this wraps, down to the function itself."""
    layers = [value]
    while len(layers) < 100:
        outer = layers[-1]
        # `isinstance` would wake a lazy object.
        kind = type(outer)
        if issubclass(kind, (staticmethod, classmethod)):
            layers.append(outer.__func__)
        elif issubclass(kind, property):
            layers.append(outer.fget)
        elif hasattr(kind, "cache_clear") or kind is types.FunctionType:
            if "__wrapped__" not in getattr(outer, "__dict__", ()):
                break
            layers.append(outer.__wrapped__)
        else:
            break
    return layers


def graft(old: Any, new: Any, journal: Journal) -> Any:
    """Makes the old definition behave as the new, for all who hold it. Returns the one to bind."""
    layers = list(zip(reversed(layers_of(old)), reversed(layers_of(new))))
    for old_layer, new_layer in layers:
        if not _can_become(old_layer, new_layer):
            continue
        for part in _PARTS:
            journal.set(old_layer, part, getattr(new_layer, part))
        # From Python 3.14 these are worked out when they are asked for.
        lazy = "__annotate__" if getattr(new_layer, "__annotate__", None) else "__annotations__"
        journal.set(old_layer, lazy, getattr(new_layer, lazy))
        for old_cell, new_cell in zip(old_layer.__closure__ or (), new_layer.__closure__ or ()):
            for contents in _contents(new_cell):
                journal.set(old_cell, "cell_contents", contents)
    is_whole = layers[-1][0] is old and layers[-1][1] is new
    return old if is_whole and _can_become(old, new) else new


def is_superseded(old: Any, new: Any, namespace: dict[str, Any]) -> bool:
    """Whether a function of that module has lost its name to something that does without it."""
    if not isinstance(old, types.FunctionType) or old.__globals__ is not namespace:
        return False
    if not callable(new) or any(value is old for value in namespace.values()):
        return False
    held = {id(new): new}
    for _ in range(_WRAPPER_DEPTH):
        held = {id(each): each for each in gc.get_referents(*filter(_may_wrap, held.values()))}
        if id(old) in held:
            return False
    return True


def _may_wrap(value: object) -> bool:
    is_namespace = type(value) is dict and "__name__" in value and "__doc__" in value
    return not (is_namespace or issubclass(type(value), (type, types.ModuleType)))


def _can_become(old: Any, new: Any) -> bool:
    return (
        isinstance(old, types.FunctionType)
        and isinstance(new, types.FunctionType)
        and old is not new
        and old.__globals__ is new.__globals__
        and old.__code__.co_freevars == new.__code__.co_freevars
        and old.__code__.co_name == new.__code__.co_name
    )


def _contents(cell: Any) -> Iterator[object]:
    with contextlib.suppress(ValueError):
        yield cell.cell_contents


def replace_in_closure(value: Any, old: object, new: object) -> None:
    for layer in layers_of(value):
        cells = layer.__closure__ if isinstance(layer, types.FunctionType) else None
        for cell in cells or ():
            if any(contents is old for contents in _contents(cell)):
                cell.cell_contents = new
