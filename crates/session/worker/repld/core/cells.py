"""Runs a cell in `__main__` and reports how it ended."""

from __future__ import annotations

import _thread
import builtins
import sys

import repld
from repld.core import sources, streams, tasks, wire
from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from types import CodeType
    from typing import Any

    from repld.core.tasks import Task

_HISTORY = 1000
_SMALL = 10_000
_RICH_FORMS = ("png", "jpeg", "svg", "html", "markdown", "latex", "json", "mimebundle", "pretty")
_DISPLAY_METHODS = ("_ipython_display_", "savefig", *(f"_repr_{form}_" for form in _RICH_FORMS))
_NEED_A_LOOP = ("create_task", "ensure_future", "gather", "get_event_loop", "all_tasks")
main_module = sys.modules["__main__"]
namespace = vars(main_module)
offered_names = ["asyncio", *repld.__all__]
worker_pid = os.getpid()
can_exit = False
# What optional parts of the worker do as each cell is about to run, and as each task ends.
before_cell: list[Callable[[Task], object]] = []
# Before those, and before a tool's call too.
before_any_cell: list[Callable[[Task], object]] = []
after_task: list[Callable[[Task], object]] = []
after_failure: list[Callable[[Task], object]] = []
underscores: dict[str, object] = {}
_count = 0
_numbered: list[str] = []
# For each of those names and the underscores, the task whose result it is.
_producers: dict[str, int] = {}


def offered(name: str) -> Any:
    return __import__(name) if name == "asyncio" else getattr(repld, name)


def provide_for(code: list[CodeType], names: set[str]) -> None:
    """Gives a cell or gist what it mentions, so that a session has only what it uses."""
    for name in names.intersection(offered_names):
        if name not in namespace:
            namespace[name] = offered(name)
    if not names.isdisjoint(_NEED_A_LOOP) and ("asyncio" in names or "asyncio" in sys.modules):
        from repld.adapters import plain_asyncio

        plain_asyncio.serve(code, _NEED_A_LOOP)


def prepare(task: Task, steps: list[Callable[[Task], object]]) -> None:
    """If a cell has broken what these need, the next must still be able to mend that."""
    for step in steps:
        try:
            step(task)
        except Exception as error:
            note = f"[could not look for edits, so modules may run old code: {error!r}]"
            streams.emit_block(task, note)


class Cell:
    def __init__(self, message: wire.Message) -> None:
        global _count
        self.task = tasks.begin(message["task"], has_stdin="file" not in message)
        self.text: str = message.get("code", "")
        self.file = wire.path(message["file"]) if "file" in message else None
        self.tool: dict[str, Any] | None = message.get("tool")
        if "code" in message:
            _count += 1
        self.count = _count

    def compile(self) -> list[CodeType]:
        if self.file:
            from repld.core import orders

            parts = orders.compile_file(self.file)
        else:
            parts = sources.compile_cell(self.text, f"<cell t{self.task.number}>")
        # It goes by line number, and would hide a warning because an earlier cell had the same.
        namespace.pop("__warningregistry__", None)
        self.task.code = sources.with_inner_code(parts)
        if names := self.task.names():
            provide_for(self.task.code, names)
            if not _producers.keys().isdisjoint(names):
                _record_results(self.task, names)
        prepare(self.task, before_cell)
        if self.task.thread not in (None, tasks.MAIN_THREAD):
            from repld.export import watching

            watching.watch_parallel(self.task)
        elif tasks.ended_triggers or (len(tasks.running) > 1 and names):
            from repld.export import background

            background.watch_cell(self.task)
        return parts

    def run(self) -> Callable[[], Coroutine[Any, Any, None]] | None:
        """Returns what is left to do on the loop, if the cell awaits."""
        prepare(self.task, before_any_cell)
        if self.tool:
            from repld.api import tools
            from repld.export import generators

            generators.record_draws(self.task)
            return tools.call(self.task, self.tool)
        parts = self.compile()
        if self.task.cancelled:
            raise KeyboardInterrupt
        if any(map(sources.awaits, parts)):
            return lambda: self.run_awaiting(parts)
        value = None
        for part in parts:
            value = eval(part, namespace)
        self.show(value)
        return None

    async def run_awaiting(self, parts: list[CodeType]) -> None:
        value = None
        for part in parts:
            value = await eval(part, namespace) if sources.awaits(part) else eval(part, namespace)
        self.show(value)
        if self.task is not tasks.latest:
            from repld.export import watching

            watching.record_timing_at_end(self.task)

    def show(self, value: object) -> None:
        if value is not None:
            _remember(value, f"_{self.count}", self.task.number)
        show_value(self.task, value)


def show_value(task: Task, value: object) -> None:
    if value is None or value is task.unshown:
        return
    if type(value).__module__ != "builtins" and has_rich_form(value):
        from repld.adapters import display

        display.present(value)
    else:
        streams.emit_result(task, repr(value))


def has_rich_form(value: object) -> bool:
    kind = type(value)
    # Axes, and seaborn's grids, have their figure as an attribute of the instance.
    may_have_figure = str(kind.__module__).startswith(("matplotlib.", "mpl_toolkits.", "seaborn."))
    return may_have_figure or any(hasattr(kind, name) for name in _DISPLAY_METHODS)


def _record_results(task: Task, names: set[str]) -> None:
    def is_result(name: str) -> bool:
        return name not in underscores or namespace.get(name) is underscores[name]

    results = {name: _producers[name] for name in _producers.keys() & names if is_result(name)}
    task.record(results=results)


def _remember(value: Any, numbered: str, task: int) -> None:
    earlier = {"___": _producers.get("__", 0), "__": _producers.get("_", 0)}
    _producers.update(earlier, _=task)
    _producers[numbered] = task
    values = (value, underscores.get("_"), underscores.get("__"))
    for name, result in zip(("_", "__", "___"), values):
        # A variable of that name, such as gettext's, stays the user's.
        ours = underscores.get(name)
        if namespace.get(name, vars(builtins).get(name, ours)) is ours:
            namespace[name] = result
        underscores[name] = result
    _numbered.append(numbered)
    namespace[numbered] = value
    if len(_numbered) > _HISTORY:
        oldest = _numbered.pop(0)
        namespace.pop(oldest, None)
        _producers.pop(oldest, None)
    if type(value) not in (int, float, bool, str) or sys.getsizeof(value) > _SMALL:
        from repld.core import results

        results.weigh(numbered)


def review_sharing(cell: Task) -> None:
    """As `cell` begins or ends. The quick checks spare a session with no background work."""
    has_threads = _thread._count() > len(tasks.own_threads)
    if has_threads or tasks.is_shared or "repld.core.event_loop" in sys.modules:
        try:
            from repld.core import sharing

            sharing.review(cell)
        except Exception:
            # A cell has broken the loop or the import system. The next must still be able to run.
            return


def finish_with_text(number: int, text: str) -> None:
    """For a task that runs none of the user's code."""
    if text:
        streams.emit_block(tasks.Task(number), text)
    wire.send("done", task=number, outcome="ok")


def finish(task: Task, error: BaseException | None) -> None:
    """The end of every task: figures, the traceback, and word to the daemon."""
    task.interrupt = None
    if can_exit and isinstance(error, SystemExit) and tasks.get_ident() == tasks.MAIN_THREAD:
        raise error
    if task is tasks.latest:
        review_sharing(task)
    outcome = "ok"
    if error is not None or task.cancelled or task.unread_input or task.on_end or after_task:
        from repld.core import endings

        outcome = endings.wrap_up(task, error)
    streams.flush()
    if os.getpid() != worker_pid:
        os._exit(0 if outcome == "ok" else 1)
    task.done = True
    del tasks.running[task.number]
    result = wire.encode(task.result)
    task.result = task.on_loop = task.work = None
    task.code = []
    wire.send_encoded(
        f'{{"done":{{"task":{task.number},"outcome":"{outcome}","result":{result}}}}}'
    )
