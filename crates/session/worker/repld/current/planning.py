"""Works out which statements must run to bring a module up to date, before any of them does."""

from __future__ import annotations

import ast
import builtins
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from repld.current import classes, effects, matching, modules, outline, scopes
from repld.current.modules import MISSING
from repld.current.outline import Statement
from repld.current.scopes import Scope


class Refusal(Exception):
    """Why the module cannot be brought up to date in place."""


class Mistake(Refusal):
    """A new process could not import it either."""


class Step:
    """Runs a statement in a scope. Without one, it removes `name`."""

    def __init__(self, scope: Scope, statement: Statement | None, name: str = "") -> None:
        self.scope = scope
        self.statement = statement
        self.name = name
        # The scope's names that the statement reads, and that come only with it or after it.
        self.not_yet_bound: set[str] = set()


class Plan:
    """What all the scopes of one module share while they are planned."""

    def __init__(
        self,
        module: modules.Module,
        calls: modules.Calls,
        new: outline.Outline,
        definition_of: Callable[[Any], Any],
    ) -> None:
        self.outdated = module.outdated
        self.old_calls = calls
        self.state = new.state
        self.definition_of = definition_of
        # The first lines of the functions that have a new body, and of those that outgrew theirs.
        self.edited: set[int] = set()
        self.outgrown: set[int] = set()
        # The places whose values change. Only their names are known of what a function reads.
        self.dirty: set[modules.Slot] = set(module.outdated)
        self.steps: list[Step] = []
        # Of the statements that are not run again, by their new lines.
        self.calls: modules.Calls = {}

    def ran_for(self, statement: Statement) -> dict[modules.Place, tuple[Any, object]]:
        lines = range(statement.line, statement.last_line + 1)
        return {
            place: call for line in lines for place, call in self.old_calls.get(line, {}).items()
        }


class Body:
    """Plans the statements of a module, or of one class."""

    def __init__(
        self, plan: Plan, scope: Scope, old: list[Statement], new: list[Statement]
    ) -> None:
        self._plan = plan
        self._scope = scope
        self._effects = effects.Effects(scope, plan.definition_of)
        self._new = self._with_starred_names(new, is_new=True)
        old = self._with_starred_names(old)
        self._earlier, self._removed = matching.match(old, self._new)
        if not scope.owner:
            matching.match_annotated(self._new, self._earlier, self._removed)
        self._binders: dict[str, list[Statement]] = defaultdict(list)
        for statement in self._new:
            for name in statement.binds:
                self._binders[name].append(statement)
        self._own_names = set(self._binders)
        self._new_or_gone = self._own_names ^ {name for each in old for name in each.binds}
        # The statements that must run again although they are as they were, and why.
        moved = matching.moved_past_a_binder(old, self._new, self._earlier, self._read_by_calls)
        for statement, name in moved.items():
            # Run again, the function would see the name as the whole module has left it.
            if name in self._read_by_calls(self._earlier[statement]):
                raise Refusal(f"{statement} has already run, with another `{name}`")
        self._forced = {statement: f"another `{name}`" for statement, name in moved.items()}
        imports = [each for each in self._new if isinstance(each.node, ast.Import)]
        # Importing one again does not undo what was done to it.
        self._modules = {name for each in imports for name in each.binds}

    def _read_by_calls(self, old: Statement) -> set[str]:
        """The names in this module's own functions that the statement called."""
        file = None if self._scope.owner else self._scope.namespace.get("__file__")
        codes = [code for code, _ in self._plan.ran_for(old).values() if code.co_filename == file]
        return {name for code in codes for name in code.co_names}

    def _with_starred_names(self, given: list[Statement], is_new: bool = False) -> list[Statement]:
        """Running `import *` again would undo what follows it, so each changed name is imported."""
        expanded = []
        for statement in given:
            expanded.append(statement)
            source = self._scope.source_of(statement.node) if statement.is_star_import() else None
            for name, (was_there, is_there) in self._starred_changes(source or {}).items():
                if is_there if is_new else was_there:
                    node = outline.import_of(statement.node, ast.alias(name))
                    expanded.append(Statement(node))
        return expanded

    def _starred_changes(self, source: dict[str, Any]) -> dict[str, tuple[bool, bool]]:
        """For each changed name, whether `import *` gave it, and whether it would now."""
        outdated = self._plan.outdated.items()
        earlier = {name: old for (_, name), (holder, old) in outdated if holder is source}
        if "__all__" in earlier:
            for name in scopes.exports_changed(source, earlier["__all__"]):
                was_exported = not scopes.is_exported(source, name)
                earlier.setdefault(name, source[name] if was_exported else MISSING)
        return {
            name: (
                old is not MISSING and scopes.is_same(self._scope.get(name), old),
                name in source and scopes.is_exported(source, name),
            )
            for name, old in earlier.items()
        }

    def make(self, is_rigid: bool = False) -> None:
        """A class `is_rigid` if something was made from its attributes as it was defined."""
        plan = self._plan
        first_step, dirty, calls = len(plan.steps), set(plan.dirty), dict(plan.calls)
        # A statement that runs can force an earlier one to, and the plan then starts over.
        while True:
            forced = len(self._forced)
            for statement in self._removed:
                self._plan_removal(statement, is_rigid)
            for statement in self._new:
                self._plan_statement(statement, is_rigid)
            if len(self._forced) == forced:
                return
            del plan.steps[first_step:]
            plan.dirty, plan.calls = set(dirty), dict(calls)

    def _can_repeat(self, old: Statement) -> bool:
        ran = [code for code, _ in self._plan.ran_for(old).values()]
        return self._effects.can_repeat(old, self._own_names - self._modules | old.binds, ran)

    def _force_binders(self, names: Iterable[str]) -> None:
        for name in names:
            for statement in self._binders.get(name, ()):
                self._forced.setdefault(statement, f"the old `{name}`")

    def _plan_removal(self, old: Statement, is_rigid: bool) -> None:
        if effects.is_inert(old):
            return
        successor = next((new for new in self._new if self._takes_place(new, old)), None)
        self._refuse_if_rigid(successor or old, is_rigid)
        if old.is_class and successor:
            raise Refusal(f"the bases or decorators of class {successor} changed")
        is_assignment = old.target() and (successor or not old.mutates)
        if not (is_assignment or classes.is_removable(old) or self._can_repeat(old)):
            if old.is_function and successor:
                raise Refusal(f"a decorator has already taken {successor} as it was declared")
            raise Refusal(f"what {old} did in the old text cannot be undone")
        self._force_binders(old.binds if successor else old.binds | old.mutates)
        for name in old.binds - self._own_names:
            self._plan.steps.append(Step(self._scope, None, name))
            self._plan.dirty.add(self._scope.slot(name))

    def _takes_place(self, new: Statement, old: Statement) -> bool:
        if new in self._earlier:
            return False
        if old.is_class or old.is_function:
            return new.binds == old.binds and new.is_class == old.is_class
        return bool(old.target()) and new.target() == old.target()

    def _plan_statement(self, statement: Statement, is_rigid: bool) -> None:
        old = self._earlier.get(statement)
        if old is None:
            if not effects.is_inert(statement):
                self._refuse_if_rigid(statement, is_rigid)
                self._refuse_if_renamed(statement)
                self._plan_for_later_users(statement)
            return self._run(statement)
        cause = None if effects.is_inert(old) else self._cause_to_repeat(old, statement)
        if cause:
            holds_state = not self._scope.owner and old.binds & self._plan.state
            if old.is_class or holds_state or not self._can_repeat(old):
                raise Refusal(f"{statement} has already run, with {cause}")
            self._refuse_if_rigid(statement, is_rigid)
            return self._run(statement)
        if self._may_hold_old_results(old, statement):
            return self._run(statement)
        if ran := self._plan.ran_for(old):
            self._plan.calls[statement.line] = ran
        if statement.is_class:
            self._plan_class(old, statement, is_rigid)

    def _refuse_if_renamed(self, new: Statement) -> None:
        for old in self._removed:
            if matching.has_same_value(old, new) and not self._can_repeat(old):
                raise Refusal(f"{new} has already run, under another name")

    def _plan_for_later_users(self, new: Statement) -> None:
        """A new statement runs after those below it, which a new process would run after it."""
        later = [each for each in self._new[self._new.index(new) :] if each in self._earlier]
        if any(self._scope.resolve(chain) is os.environ for chain in new.reads) and new.mutates:
            self._plan.dirty |= {(id(vars(os)), "environ"), (id(vars(os)), "getenv")}
            self._plan.dirty |= {self._scope.slot("environ"), self._scope.slot("getenv")}
        else:
            read_later = {chain[0] for each in later for chain in each.reads}
            self._force_binders(new.mutates & read_later)
        registrars = self._effects.registrars_of(new)
        for each in later if registrars else ():
            if registrars & self._effects.registrars_of(each):
                raise Refusal(f"{new} would be registered after {each}; move it to the end")

    def _cause_to_repeat(self, old: Statement, new: Statement) -> str | None:
        plan, scope = self._plan, self._scope
        if new in self._forced:
            return self._forced[new]
        if new.is_function and new.line in plan.outgrown:
            return "other uses of `super()`"
        for name in new.binds:
            if scope.slot(name) in plan.dirty:
                return f"the old `{name}`"
        if isinstance(new.node, ast.ImportFrom):
            name = new.node.names[0].name
            if (id(scope.source_of(new.node)), name) in plan.dirty:
                return f"the old `{name}`"
        for chain in sorted(new.reads):
            if not plan.dirty.isdisjoint(scope.slots_on(chain)):
                return f"the old `{'.'.join(chain)}`"
        dirty_names = {name for _, name in plan.dirty}
        for code, earlier_body in plan.ran_for(old).values():
            if earlier_body is not None:
                return f"the old `{code.co_name}`"
            for name in dirty_names.intersection(code.co_names):
                return f"the old `{name}`"
        return None

    def _may_hold_old_results(self, old: Statement, new: Statement) -> bool:
        """A decorator may have compiled the old body, or be keeping what that returned."""
        if not (new.is_function and new.node.decorator_list):
            return False
        if effects.is_compiled(self._scope.get(new.node.name)):
            return bool(self._plan.edited or self._plan.dirty)
        is_edited = new.line in self._plan.edited
        return (
            is_edited
            and not self._effects.has_plain_decorators(new.node)
            and self._can_repeat(old)
            and len(self._binders[new.node.name]) == 1
        )

    def _run(self, statement: Statement) -> None:
        step = Step(self._scope, statement)
        for name in {chain[0] for chain in statement.reads} & self._own_names:
            lines = [binder.line for binder in self._binders[name]]
            if _position(self._binders[name][0]) >= _position(statement):
                self._refuse_if_needed(statement, name)
                step.not_yet_bound.add(name)
            builds_on_itself = statement in self._earlier and name in statement.binds
            if max(lines) > statement.last_line or builds_on_itself:
                self._force_binders([name])
        self._plan.steps.append(step)
        if not self._keeps_its_value(statement):
            self._plan.dirty.update(map(self._scope.slot, statement.binds))

    def _refuse_if_needed(self, statement: Statement, name: str) -> None:
        """It would work here, where the whole module has run, but not in a new process."""
        if name not in statement.needs():
            return
        has_star = any(other.is_star_import() for other in self._new)
        is_outside = name in (self._scope.namespace if self._scope.owner else self._plan.state)
        if not (is_outside or hasattr(builtins, name) or has_star):
            raise Mistake(f"{statement} uses `{name}` before it is defined")

    def _keeps_its_value(self, statement: Statement) -> bool:
        node = statement.node
        if len(statement.binds) != 1:
            return False
        (name,) = statement.binds
        value = self._scope.get(name)
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return value is not MISSING and scopes.is_same(self._scope.imported_by(node), value)
        # The function that is there takes over the new one's code and defaults.
        is_bare = statement.is_function and not node.decorator_list
        is_alone = len(self._binders[name]) == 1 and statement.line not in self._plan.outgrown
        return is_bare and is_alone and classes.is_bare_function(value, self._scope.namespace)

    def _refuse_if_rigid(self, statement: Statement, is_rigid: bool) -> None:
        is_method = statement.is_function and self._effects.has_plain_decorators(statement.node)
        if not is_rigid or statement.binds == {"__doc__"}:
            return
        comes_or_goes = is_method and statement.node.name in self._new_or_gone
        if not is_method or (comes_or_goes and classes.looks_for(self._scope.holder, statement)):
            raise classes.RigidError(statement)

    def _plan_class(self, old: Statement, new: Statement, is_in_rigid: bool) -> None:
        plan = self._plan
        owner = self._scope.get(new.node.name)
        is_live = classes.is_defined_by(owner, new, self._scope.namespace)
        scope = Scope(self._scope.namespace, owner if is_live else type(new.node.name, (), {}))
        first_step = len(plan.steps)
        try:
            body = Body(plan, scope, old.members, new.members)
            body.make(is_in_rigid or not is_live or classes.is_rigid(owner, new))
        except classes.RigidError as error:
            if is_in_rigid or not (is_live and classes.can_be_remade(owner, new)):
                cause = f"class `{new.node.name}` was built from its fields, and {error} changed"
                raise Refusal(cause) from None
            del plan.steps[first_step:]
            plan.steps.append(Step(self._scope, new, new.node.name))
            plan.dirty |= {(id(owner), ""), (id(owner), new.node.name)}
            return
        ran = [code for code, _ in plan.ran_for(old).values()]
        changes_members = any(step.scope is scope for step in plan.steps[first_step:])
        if changes_members and (not is_live or classes.lists_members(ran)):
            raise Refusal(f"class {new} was built from its methods, and those changed")


def _position(statement: Statement) -> tuple[int, int]:
    return statement.node.lineno, statement.node.col_offset
