"""Brings all edited modules up to date, passes their changes on, and says what came of it."""

from __future__ import annotations

import sys
import traceback
from typing import Any

from repld.core import cells, imports, sources, summaries, tasks, wire
from repld.current import modules, old_code, old_results, scopes, uses, watching
from repld.current.heap import Heap
from repld.current.modules import MISSING, Module
from repld.current.planning import Mistake, Refusal
from repld.current.updating import Update

_NAMED = 6
_PROBLEMS_IN_FULL = 3
# Modules that import each other could otherwise pass a change round for ever.
_MOST_ROUNDS = 20
_RESTART = "restart the session to get the new code"
# What has been reloaded and not yet told: for each module, the names that changed.
_untold: dict[str, dict[str, None]] = {}
# The classes among them whose instances were made by a constructor that has since changed.
_with_old_objects: dict[str, None] = {}
# The variables to which a reload has given new values. An export must not put old ones back.
_redefined: set[str] = set()
# Those that failed for want of a package, which can come with no edit.
_to_retry: set[Module] = set()
_standing: str | None = None
_is_at_work = False


def has_news() -> bool:
    return bool(_untold or _redefined or _standing or _to_retry)


def catch_up_for(task: tasks.Task, is_asked: bool = False) -> None:
    """With `is_asked`, it reloads even if that has been turned off."""
    catch_up(is_asked)
    if _redefined:
        task.record(redefined=sorted(_redefined))
        _redefined.clear()
    if _untold:
        each = [f"{name} ({_some(names)})" if names else name for name, names in _untold.items()]
        task.record(reloaded=list(_untold))
        _untold.clear()
        text = f"reloaded {_some(each)}"
        if _with_old_objects:
            text += f"; existing {_some(_with_old_objects)} objects keep their old attributes"
            _with_old_objects.clear()
        wire.send("remark", task=task.number, text=text)


def conclude(task: tasks.Task) -> None:
    """The task may have edited a module, or have run one afresh."""
    edited = [module.name for module in _edited() if not module.problem and not _is_gist(module)]
    if edited and not imports.reloads:
        catch_up()
        return
    if edited:
        text = f"{_some(edited)} changed while this ran; the next cell gets the new code"
        wire.send("remark", task=task.number, text=text)
    with watching.lock:
        if old_results.release_emptied():
            text = "other caches that may have been filled from that one have been emptied only now"
            wire.send("remark", task=task.number, text=text)
        if _describe_standing(False) != _standing:
            _tell_standing(False)


def catch_up(is_asked: bool = False) -> None:
    global _is_at_work
    with watching.lock:
        # A statement that is being run may import a gist, which asks for this again.
        if _is_at_work:
            return
        _is_at_work = True
        try:
            has_changes = watching.take_changes() or is_asked
            if has_changes or _to_retry:
                _update_all(is_asked or imports.reloads, has_changes)
        finally:
            _is_at_work = False
        _tell_standing(has_changes)


def _tell_standing(after_edit: bool) -> None:
    """Each time, as this process may be a copy that the daemon knows nothing of."""
    global _standing
    earlier, _standing = _standing, _describe_standing(after_edit)
    if _standing or earlier or after_edit:
        wire.send("stale", text=_standing)


def _edited() -> list[Module]:
    return [each for each in list(modules.loaded.values()) if each.is_edited()]


def _is_gist(module: Module) -> bool:
    return module.path.startswith(tuple(imports.gist_folders))


def _update_all(may_reload: bool, has_changes: bool) -> None:
    retried = set(_to_retry)
    _to_retry.clear()
    if not may_reload:
        for module in list(modules.loaded.values()):
            cause = "reloading is off; run `%autoreload`, or restart the session"
            _set_problem(module, cause if module.is_edited() else None)
        return
    heap = Heap()
    waiting = [each for each in list(modules.loaded.values()) if has_changes or each in retried]
    texts = {module: module.text for module in _edited()}
    changed: set[str] = set()
    try:
        for _ in range(_MOST_ROUNDS):
            updated = [module for module in waiting if _update_if_behind(module, heap, changed)]
            if not updated:
                break
            # One that failed may have needed another's new code. If it had begun to run, though,
            # another try would repeat what it did.
            every = list(modules.loaded.values())
            waiting = [each for each in every if each in _to_retry or not _has_failed(each)]
        if texts := {module: text for module, text in texts.items() if module.text != text}:
            old_results.note_edits(changed, texts, heap)
    except BaseException:
        _to_retry.update(waiting)
        raise
    finally:
        heap.forget()


def _has_failed(module: Module) -> bool:
    return bool(module.problem) and _RESTART not in str(module.problem)


def _is_behind(module: Module) -> bool:
    for slot, (holder, old) in list(module.outdated.items()):
        if scopes.is_same(old, scopes.contents(holder).get(slot[1], MISSING)):
            del module.outdated[slot]
    has_changed_calls = any(body for ran in module.calls.values() for _, body in ran.values())
    return module.is_edited() or bool(module.outdated) or has_changed_calls


def _update_if_behind(module: Module, heap: Heap, changed: set[str]) -> bool:
    """Returns whether it has been updated, and adds the names that have changed to `changed`."""
    _to_retry.discard(module)
    if not _is_behind(module):
        _set_problem(module, None)
        return False
    if module.is_loading():
        _to_retry.add(module)
        return False
    text = module.file.text
    if text is None:
        _note_removal(module)
        return False
    was_edited = module.is_edited()
    update = None
    try:
        update = Update(module, text, heap)
        changes = update.apply()
    except (Exception, SystemExit) as error:
        _set_problem(module, _explain(error, module))
        # What it lacks may come with another module of this edit, or with a package's install.
        is_lack = isinstance(error, (ImportError, AttributeError))
        if is_lack and update and not update.may_have_had_effects:
            _to_retry.add(module)
        return False
    _set_problem(module, None)
    if (was_edited or update.names) and not _is_gist(module):
        _untold.setdefault(module.name, {}).update(update.names)
        _with_old_objects.update(dict.fromkeys(update.classes_with_old_objects()))
    if module.calls:
        heap.forget()
    changed.update(map(uses.called_as, update.names_with_new_results()))
    for holder, name, old in changes:
        if holder is module.namespace and _is_replaced(old):
            changed.add(name)
        _pass_on(module, holder, name, old)
    return True


def _is_replaced(old: object) -> bool:
    """Many modules have the same imports, so one that comes or goes says nothing by its name."""
    return old is not MISSING and modules.namespace_of(old) is None


def _note_removal(module: Module) -> None:
    is_in_use = modules.of(sys.modules.get(module.name)) is module
    if is_in_use and module.path.startswith(imports.project_folder) and not _is_gist(module):
        _set_problem(module, f"its file has gone; {_RESTART}")
    else:
        modules.remove(module)


def _set_problem(module: Module, problem: str | None) -> None:
    if problem:
        old_code.pin_lines(module)
    elif module.problem:
        modules.forget_lines(module.path)
    module.problem = problem


def _explain(error: BaseException, module: Module) -> str:
    if isinstance(error, Mistake):
        return f"{error}; fix the file"
    if isinstance(error, Refusal):
        return f"{error}; {'import it again' if _is_gist(module) else _RESTART}"
    if isinstance(error, SyntaxError) and error.filename == module.path:
        return f"line {error.lineno} has a syntax error ({error.msg}); fix the file"
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == module.path]
    raised = summaries.last_lines(error)[-1].strip()[:200]
    return f"{f'line {lines[0]}' if lines else 'it'} raised {raised}; fix that, or restart"


def _pass_on(origin: Module, holder: Any, name: str, old: object) -> None:
    """Tells the modules that may have used the old value, and updates the cells' own names."""
    word = name.encode() if name else holder.__name__.encode()
    for module in list(modules.loaded.values()):
        if module.path.endswith(".so"):
            continue
        codes = (code for ran in module.calls.values() for code, _ in ran.values())
        mentions = word in module.text or b"import *" in module.text
        if module is not origin and (mentions or any(name in code.co_names for code in codes)):
            module.outdated.setdefault((id(holder), name), (holder, old))
    _redefined.add(f"{origin.name}.{holder.__name__ if scopes.is_class(holder) else name}")
    if holder is origin.namespace:
        _update_cells(origin, name, old)


def _update_cells(origin: Module, name: str, old: object) -> None:
    new = origin.namespace.get(name, MISSING)
    aliases = [alias for alias, source in sources.imported.items() if source == (origin.name, name)]
    is_starred = f"{origin.name}.*" in sources.imported
    if is_starred and (scopes.is_exported(origin.namespace, name) or new is MISSING):
        aliases.append(name)
    if is_starred and name == "__all__":
        for each in scopes.exports_changed(origin.namespace, old):
            if scopes.is_exported(origin.namespace, each):
                cells.namespace.setdefault(each, origin.namespace[each])
    if callable(old) and callable(new) and getattr(old, "__module__", None) == origin.name:
        aliases += [alias for alias, value in list(cells.namespace.items()) if value is old]
    for alias in aliases:
        if not scopes.is_same(cells.namespace.get(alias, MISSING), old):
            continue
        if new is MISSING:
            del cells.namespace[alias]
        else:
            cells.namespace[alias] = new


def _describe_standing(after_edit: bool) -> str | None:
    stale = [module for module in list(modules.loaded.values()) if module.problem]
    parts = []
    for module in stale[:_PROBLEMS_IN_FULL]:
        file = module.file.path.removeprefix(imports.project_folder)
        parts.append(f"{file} still runs its old code: {module.problem}")
    if others := [module.name for module in stale[_PROBLEMS_IN_FULL:]]:
        parts.append(f"so do {_some(others)}")
    if names := old_code.still_running(after_edit):
        parts.append(
            f"{_some(names)} began or was made before the edit, and goes on with its old code; "
            "start or make it again"
        )
    if names := old_results.caches_with_any(after_edit):
        parts.append(
            f"what the old code computed is still cached in {_some(names)}; empty that in a cell "
            "of its own, restart the session, or run `%autoreload` to keep it"
        )
    if names := old_code.removed_classes_in_use():
        parts.append(
            f"the removed class {_some(names)} is still held, so it counts as a subclass; "
            "delete its instances and call `gc.collect()`, or restart the session"
        )
    return ". ".join(parts) or None


def _some(names: Any) -> str:
    names = list(names)
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
