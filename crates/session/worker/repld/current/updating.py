"""Brings one module up to date: wholly, or not at all."""

from __future__ import annotations

import ast
import functools
import importlib.machinery
import sys
import types
from typing import Any

from repld.core import project
from repld.current import (
    caches,
    classes,
    effects,
    functions,
    import_calls,
    modules,
    old_code,
    outline,
    planning,
    scopes,
)
from repld.current.heap import Heap
from repld.current.journal import Journal
from repld.current.modules import MISSING
from repld.current.planning import Refusal, Step
from repld.current.scopes import Scope

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


class Update:
    def __init__(self, module: modules.Module, text: bytes, heap: Heap) -> None:
        if module.path.endswith(".so"):
            raise Refusal("an extension module cannot be loaded again")
        self._module = module
        self._heap = heap
        self._journal = Journal()
        self._after = functions.Version(module, text)
        self._is_edit = text != module.text
        self._before = functions.Version(module, module.text) if self._is_edit else self._after
        self._pairs = functions.pair_all(self._before, self._after) if self._is_edit else {}
        self._remade: list[type] = []
        # The names of what has changed, as the user would write them.
        self.names: dict[str, None] = {}
        # Whether a statement has run that an undo may not wholly take back.
        self.may_have_had_effects = False

    def apply(self) -> list[tuple[Any, str, object]]:
        """Returns each holder and name whose value has changed, with the old value."""
        module = self._module
        live = self._heap.functions_of(module) if self._is_edit else []
        old_codes = [function.__code__ for function in live]
        plan = self._plan(live)
        project.prepare_for(module.path, self._after.code)
        earlier_calls, module.calls = module.calls, plan.calls
        try:
            self._swap(live)
            self._forget_results(plan)
            with import_calls.Recording(True):
                for step in plan.steps:
                    self._take(step)
        except BaseException:
            self._journal.undo()
            module.calls = earlier_calls
            raise
        if self._is_edit:
            self._conclude_edit(live, old_codes)
        module.outdated = {}
        _restore_order(Scope(module.namespace), self._after.outline.statements, plan)
        rebound = self._journal.rebound()
        for holder, name, old in rebound:
            new = scopes.contents(holder).get(name)
            if functions.is_superseded(old, new, module.namespace):
                old_code.note_superseded(old)
            elif scopes.is_class(old) and old is not new and _was_subclass(old, name, module):
                old_code.note_removed_class(old)
        remade = [
            (owner, name, object()) for owner in self._remade for name in ("", owner.__name__)
        ]
        return rebound + remade

    def classes_with_old_objects(self) -> list[str]:
        """Those whose constructor has changed, and that have instances which the old one made."""
        parts = (name.rpartition(".") for name in self.names)
        owners = {owner for owner, _, method in parts if method in _CONSTRUCTORS}
        if not owners:
            return []
        kinds = [Scope(self._module.namespace).resolve(tuple(each.split("."))) for each in owners]
        return sorted(
            kind.__qualname__
            for kind in filter(scopes.is_class, kinds)
            if self._heap.of_kinds(lambda other, kind=kind: kind in other.__mro__)  # type: ignore[misc]
        )

    def names_with_new_results(self) -> set[str]:
        """Those of `names` whose edits are not only to what they print or log."""
        only_logging: set[str] = set()
        others: set[str] = set()
        for pair in filter(lambda pair: pair.is_changed, self._pairs.values()):
            nodes = (self._before.definition(pair.old), self._after.definition(pair.new))
            old, new = (node and effects.shape_without_logging(node.body) for node in nodes)
            (only_logging if pair.fits and old and old == new else others).add(pair.new.co_name)
        # An inner function goes by the name of the outer, so this holds only if it is all.
        same = set() if others else only_logging
        return {name for name in self.names if name.rpartition(".")[2] not in same}

    def _pair_for(self, code: types.CodeType) -> functions.Pair | None:
        current = old_code.successor_of(code)
        own = self._before.own_code(current) if current else None
        return self._pairs.get(id(own))

    def _plan(self, live: list[types.FunctionType]) -> planning.Plan:
        module = self._module
        if self._before.flags and not self._after.flags:
            raise Refusal("its annotations were not evaluated, and now would be")
        calls = self._moved(module.calls)
        plan = planning.Plan(module, calls, self._after.outline, self._definition_of)
        for pair in self._pairs.values():
            if pair.is_changed:
                plan.edited.add(pair.new.co_firstlineno)
            if pair.old.co_freevars != pair.new.co_freevars:
                plan.outgrown.add(pair.new.co_firstlineno)
        old, new = self._before.outline.statements, self._after.outline.statements
        planning.Body(plan, Scope(module.namespace), old, new).make()
        self._check_loader(live, plan)
        self._check_signatures(plan)
        return plan

    def _check_signatures(self, plan: planning.Plan) -> None:
        """FastAPI reads a dependency's parameters once, when a route names it."""
        statements = [(step.scope, step.statement) for step in plan.steps if step.statement]
        redefined = [(scope, each) for scope, each in statements if each.is_function]
        if not (redefined and "fastapi" in sys.modules):
            return
        dependants = self._heap.of_kinds(lambda kind: kind.__name__ == "Dependant")
        taken = {id(getattr(dependant, "call", None)) for dependant in dependants}
        for scope, statement in redefined:
            if id(scope.get(statement.node.name)) in taken:
                raise Refusal(f"FastAPI has already read the parameters of {statement}")

    def _check_loader(self, live: list[types.FunctionType], plan: planning.Plan) -> None:
        """A loader of its own may change the code in ways that cannot be repeated here."""
        loader = self._module.loader
        if type(loader) is importlib.machinery.SourceFileLoader or functions.is_pytests(loader):
            return
        if hasattr(loader, "source_to_code"):
            plain = compile(self._after.text, self._module.path, "exec", dont_inherit=True)
            compared = [(plain, self._after.code)] if plan.steps else []
        else:
            codes = [each.__code__ for each in live if old_code.text_of(each.__code__) is None]
            compared = [(code, self._before.own_code(code) or self._before.code) for code in codes]
        if any(functions.fingerprint(one) != functions.fingerprint(two) for one, two in compared):
            raise Refusal("its loader changes the code as it loads")

    def _definition_of(self, function: Any) -> Any:
        code = function.__code__ if isinstance(function, types.FunctionType) else function
        if not isinstance(code, types.CodeType):
            return None
        if code.co_filename == self._module.path:
            is_new = any(code is each for each in self._after.at.get(functions.place_of(code), ()))
            pair = None if is_new else self._pair_for(code)
            return self._after.definition(pair.new if pair else code)
        home = modules.by_namespace.get(id(functions.globals_of(function)))
        if home is None:
            return None
        return outline.outline_of(home.text, home.path).functions.get(functions.place_of(code))

    def _moved(self, calls: modules.Calls) -> modules.Calls:
        """The same record, with the functions of this module as they are now."""
        if not self._is_edit:
            return calls
        moved: modules.Calls = {}
        for line, ran in calls.items():
            moved[line] = {
                place: call for place, call in ran.items() if place[0] != self._module.path
            }
            for place in ran.keys() - moved[line].keys():
                code, body = ran[place]
                if pair := self._pair_for(code):
                    body = body or pair.old_body
                    call = (pair.new, None if body == pair.new_body else body)
                    moved[line][(place[0], *functions.place_of(pair.new))] = call
        return moved

    def _swap(self, live: list[types.FunctionType]) -> None:
        for function in live:
            pair = self._pair_for(function.__code__)
            if pair and pair.is_changed:
                self.names[function.__qualname__.partition(".<locals>")[0]] = None
            if pair and pair.fits:
                pair.swap(function, self._journal)

    def _forget_results(self, plan: planning.Plan) -> None:
        edited = [pair.new for pair in self._pairs.values() if pair.is_changed]
        names = {code.co_name for code in edited} | {name for _, name in plan.dirty}
        for step in plan.steps:
            names |= step.statement.binds if step.statement else {step.name}
        caches.clear_those_using(
            names | {name.partition(".")[0] for name in self.names}, self._heap
        )

    def _take(self, step: Step) -> None:
        scope, statement = step.scope, step.statement
        names = statement.binds if statement else {step.name}
        if statement is None:
            self._bind(scope, step.name, None if step.name == "__doc__" else MISSING)
        elif step.name:
            self._remake(scope, statement)
        else:
            defined = {part.name for part in statement.parts if isinstance(part, outline.FUNCTIONS)}
            for name, value in self._run(scope, statement, step.not_yet_bound).items():
                if name in defined:
                    value = functions.graft(scope.get(name), value, self._journal)
                self._bind(scope, name, value)
        if statement and any(isinstance(part, ast.Call) for part in statement.parts):
            self.may_have_had_effects = True
        if not (statement and isinstance(statement.node, (ast.Import, ast.ImportFrom))):
            prefix = f"{scope.owner.__qualname__}." if scope.owner else ""
            self.names.update(dict.fromkeys(prefix + name for name in sorted(names - {"__doc__"})))

    def _bind(self, scope: Scope, name: str, value: object) -> None:
        if scope.owner:
            classes.bind(scope.owner, scope.stored_as(name), value, self._journal)
        else:
            self._journal.bind(scope.namespace, name, value)

    def _run(
        self, scope: Scope, statement: outline.Statement, not_yet_bound: set[str]
    ) -> dict[str, object]:
        """Returns the values that it gives its names, which for now keep their old ones."""
        namespace = scope.namespace
        for chain in statement.reads:
            if chain[0] in statement.mutates:
                self._journal.remember_contents(scope.resolve(chain))
        if scope.owner:
            reopening = classes.Reopening(scope.owner)
            for name in not_yet_bound:
                reopening.names.pop(scope.stored_as(name), None)
            code = self._compile(reopening.around(statement.node))
            exec(code, namespace, {reopening.NAME: reopening})
            return {
                name: reopening.names.get(scope.stored_as(name), MISSING)
                for name in statement.binds
            }
        starred = scope.source_of(statement.node) if statement.is_star_import() else None
        earlier = {name: scope.get(name) for name in statement.binds}
        for name in [*statement.binds, *(starred or ())]:
            self._journal.remember(namespace, name)
        exec(self._compile(statement.node), namespace)
        values = {name: scope.get(name) for name in statement.binds}
        for name, value in earlier.items():
            self._journal.bind(namespace, name, value)
        return values

    def _compile(self, node: ast.stmt) -> types.CodeType:
        tree = ast.Module([node], [])
        code = compile(tree, self._module.path, "exec", self._after.flags, dont_inherit=True)
        return self._after.with_own_functions(code)

    def _remake(self, scope: Scope, statement: outline.Statement) -> None:
        old = scope.get(statement.node.name)
        new = self._run(scope, statement, set())[statement.node.name]
        classes.take_over(old, new, self._heap.instances_of({old}), self._journal)
        self._remade.append(old)

    def _conclude_edit(
        self, live: list[types.FunctionType], old_codes: list[types.CodeType]
    ) -> None:
        module = self._module
        for other in list(modules.loaded.values()):
            if other is not module and any(map(self._has_call_of_ours, other.calls.values())):
                other.calls = self._moved(other.calls)
        kept_old = [each for each, code in zip(live, old_codes) if each.__code__ is code]
        pair_for = functools.lru_cache(None)(self._pair_for)
        old_code.note_edit(module, old_codes, kept_old, pair_for, self._heap)
        module.text = self._after.text
        modules.forget_lines(module.path)

    def _has_call_of_ours(self, ran: dict[modules.Place, Any]) -> bool:
        return any(path == self._module.path for path, _, _ in ran)


def _was_subclass(old: Any, name: str, module: modules.Module) -> bool:
    """Whether the module's own `class` statement made it, from a base that can list it."""
    is_own = (old.__module__, old.__name__) == (module.namespace.get("__name__"), name)
    return is_own and old.__bases__ != (object,)


def _restore_order(scope: Scope, statements: list[outline.Statement], plan: planning.Plan) -> None:
    """A new function stands where its text does, which is the order in which pytest runs tests."""
    ran = {step.statement for step in plan.steps}
    definitions = [each for each in statements if each.is_function or each.is_class]
    first = next((place for place, each in enumerate(definitions) if each in ran), len(definitions))
    holder = scope.holder
    names = dict.fromkeys(each.node.name for each in definitions[first:])
    moved = [name for name in names if name in scopes.contents(holder)]
    if not scope.owner:
        # In one call, so that no other thread finds a name missing.
        holder.update(zip(moved, map(holder.pop, moved)))
    for name in moved if type(holder) is type and holder.__name__.startswith("Test") else ():
        member = vars(holder)[name]
        delattr(holder, name)
        setattr(holder, name, member)
    for statement in filter(lambda each: each.is_class, statements):
        if scopes.is_class(owner := scope.get(statement.node.name)):
            _restore_order(Scope(scope.namespace, owner), statement.members, plan)
