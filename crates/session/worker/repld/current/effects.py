"""Tells whether a statement can run again: it must only compute values, and bind names to them."""

from __future__ import annotations

import ast
import os
import types
from collections.abc import Callable, Iterable
from typing import Any

from repld.current import functions, outline
from repld.current.modules import MISSING
from repld.current.outline import Statement
from repld.current.scopes import Scope, is_class

_PURE_BUILTINS = """
    abs all any bin bool bytes callable chr classmethod complex dict divmod enumerate filter float
    format frozenset getattr hasattr hash hex int isinstance issubclass len list map max min ord pow
    property range repr reversed round set slice sorted staticmethod str sum tuple type zip
"""
# Every function and class of these only makes a value.
_PURE_MODULES = """
    _functools _operator _struct abc collections contextlib dataclasses datetime decimal fractions
    functools genericpath itertools math operator posixpath re string struct textwrap types typing
    typing_extensions urllib.parse
"""
_PURE_FUNCTIONS = """
    json.dumps json.loads logging.getLogger numpy.arange numpy.array numpy.linspace numpy.ones
    numpy.zeros os.getenv pathlib.Path pathlib.PurePath pathlib._local.Path _pytest.fixtures.fixture
    _pytest.mark.param
"""
_PURE_METHODS = """
    absolute copy deleter difference expanduser get getter intersection items joinpath keys resolve
    setter total_seconds union values with_name with_suffix
"""
_PURE = {f"builtins.{name}" for name in _PURE_BUILTINS.split()} | set(_PURE_FUNCTIONS.split())
_HOMES = set(_PURE_MODULES.split())
_METHODS = set(_PURE_METHODS.split()) | set(dir(str))
_LOGGING = {"debug", "info", "warn", "warning", "error", "print"}
# These decorators make machine code of a function, and of the globals that it reads.
_COMPILERS = {"jax", "jaxlib", "numba", "tensorflow", "torch", "triton"}
_UNREPEATABLE = (ast.ClassDef, ast.With, ast.While, ast.Await, ast.Global, ast.Nonlocal)


def _is_logging(node: Any) -> bool:
    callee = node.value.func if type(node) is ast.Expr and type(node.value) is ast.Call else None
    return getattr(callee, "attr", getattr(callee, "id", None)) in _LOGGING


def shape_without_logging(statements: list[Any]) -> object:
    """Equal for code that computes the same, whatever it prints on the way."""
    return outline.shape(statements, is_left_out=_is_logging)


def is_inert(statement: Statement) -> bool:
    """It leaves nothing behind that an edit could make untrue."""
    node = statement.node
    if isinstance(node, ast.If) and not node.orelse:
        test = ast.unparse(node.test)
        return test == "__name__ == '__main__'" or test.endswith("TYPE_CHECKING")
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or _is_logging(node) or isinstance(node, ast.Pass)


def is_compiled(value: object) -> bool:
    return type(value).__module__.partition(".")[0] in _COMPILERS and callable(value)


def _is_pure(value: Any) -> bool:
    if is_class(value) and issubclass(value, (BaseException, tuple)):
        return True
    if is_class(value) and hasattr(value, "__dataclass_params__"):
        return bool(value.__dataclass_params__.frozen)
    if is_class(value) or isinstance(value, (types.FunctionType, types.BuiltinFunctionType)):
        return value.__module__ in _HOMES or f"{value.__module__}.{value.__name__}" in _PURE
    return False


class Effects:
    """`definition_of` gives the newest syntax tree of one of the project's functions."""

    def __init__(self, scope: Scope, definition_of: Callable[[Any], Any]) -> None:
        self._scope = scope
        self._definition_of = definition_of
        self._judged: dict[int, bool] = {}

    def can_repeat(self, statement: Statement, own_names: set[str], ran: Iterable[Any]) -> bool:
        """`ran` has the code of the project's functions that it called the last time."""
        if not statement.mutates <= own_names:
            return False
        if not all(self._is_quiet_code(code) for code in ran):
            return False
        if statement.is_function:
            return self._can_define_again(statement.node)
        return self._are_quiet(statement.parts, self._scope, own_names)

    def has_plain_decorators(self, node: Any) -> bool:
        """They hold the function itself, and nothing that comes of its body."""
        return not self._unknown_decorators(node, follows_calls=False)

    def registrars_of(self, statement: Statement) -> set[str]:
        """Such as the `app` of `@app.get("/")`: what keeps this function in a list."""
        if not statement.is_function:
            return set()
        names: set[str] = set()
        for decorator in self._unknown_decorators(statement.node, follows_calls=True):
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            root = self._scope.resolve(outline.chain_of(callee)[:1])
            # A library's own function has no list of this module's.
            is_an_object = root is not MISSING and not hasattr(root, "__qualname__")
            definition = self._definition_of(root)
            keeps_a_list = definition and outline.globals_changed_by(definition)
            if keeps_a_list or (is_an_object and type(root) is not types.ModuleType):
                names.update(outline.chain_of(callee)[:1])
        return names

    def _unknown_decorators(self, node: Any, follows_calls: bool) -> list[ast.expr]:
        def is_known(decorator: ast.expr) -> bool:
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            if not follows_calls and self._definition_of(self._value_of(callee, self._scope)):
                return False
            return self._is_quiet_call(callee, self._scope, set())

        return [decorator for decorator in node.decorator_list if not is_known(decorator)]

    def _can_define_again(self, node: Any) -> bool:
        """A decorator that registers a function hands it back, or some object. One that only wraps
        it hands back another function.
        """
        value = self._scope.get(node.name)
        if is_compiled(value):
            return True
        wrappers = len(functions.layers_of(value)) - 1
        unknown = self._unknown_decorators(node, follows_calls=True)
        return not unknown or wrappers >= len(node.decorator_list)

    def _are_quiet(self, parts: Iterable[ast.AST], scope: Scope, own_names: set[str]) -> bool:
        for part in parts:
            callees = [part.func] if isinstance(part, ast.Call) else []
            for decorator in getattr(part, "decorator_list", []):
                callees += [] if isinstance(decorator, ast.Call) else [decorator]
            if isinstance(part, _UNREPEATABLE):
                return False
            if not all(self._is_quiet_call(callee, scope, own_names) for callee in callees):
                return False
        return True

    @staticmethod
    def _value_of(node: ast.expr, scope: Scope) -> Any:
        return scope.resolve(outline.chain_of(node))

    def _is_quiet_call(self, callee: ast.expr, scope: Scope, own_names: set[str]) -> bool:
        value = self._value_of(callee, scope)
        if _is_pure(value) or outline.chain_of(callee)[:2] == ("pytest", "mark"):
            return True
        if isinstance(value, types.FunctionType) and self._definition_of(value):
            return self._is_quiet_code(value)
        if not isinstance(callee, ast.Attribute):
            return False
        receiver = self._value_of(callee.value, scope)
        is_data = receiver is MISSING or receiver is os.environ or _is_pure(type(receiver))
        is_data |= type(receiver).__module__.startswith("pathlib")
        if callee.attr in outline.MUTATORS:
            return is_data and outline.root_of(callee) in own_names
        return is_data and callee.attr in _METHODS

    def _is_quiet_code(self, function: Any) -> bool:
        """Takes a function, or its code."""
        node = self._definition_of(function)
        if node is None:
            # A lambda or a comprehension, which is judged with the text around it.
            return True
        if id(node) not in self._judged:
            # A recursive call adds no effect of its own.
            self._judged[id(node)] = True
            self._judged[id(node)] = self._is_quiet_body(node, functions.globals_of(function))
        return self._judged[id(node)]

    def _is_quiet_body(self, node: Any, namespace: dict[str, Any]) -> bool:
        parts = [part for statement in node.body for part in outline.executed(statement)]
        local_names = outline.bound_by(parts)
        # A decorator may tag the function that it is given.
        tags = [part for part in parts if isinstance(part, ast.Attribute)]
        tagged = {outline.root_of(part) for part in tags if isinstance(part.ctx, ast.Store)}
        if not outline.mutated_by(parts) <= local_names | (tagged & outline.parameters_of(node)):
            return False
        hidden = local_names | outline.parameters_of(node)
        seen = {name: value for name, value in namespace.items() if name not in hidden}
        return self._are_quiet(parts, Scope(seen), local_names)
