"""Runs a cell in `__main__` and reports how it ended."""

from __future__ import annotations

import _thread
import builtins
import os
import sys

import repld
from repld.core import sources, streams, tasks, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from typing import Any

    from repld.core.tasks import Task

_HISTORY = 1000
namespace = vars(sys.modules["__main__"])
offered_names = ["asyncio", *repld.__all__]
worker_pid = os.getpid()
can_exit = False
_count = 0
_underscores: dict[str, object] = {}
_numbered: list[str] = []


def offered(name: str) -> Any:
    if name not in offered_names:
        raise AttributeError(f"module '__main__' has no attribute {name!r}")
    return __import__(name) if name == "asyncio" else getattr(repld, name)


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

    def compile(self) -> sources.Compiled:
        if self.file:
            import tokenize

            try:
                with tokenize.open(self.file) as stream:
                    self.text = stream.read()
            except (SyntaxError, UnicodeError):
                raise UnicodeError(f"{self.file} is not UTF-8; save it as UTF-8") from None
            namespace["__file__"] = self.file
        # It goes by line number, and would hide a warning because an earlier cell had the same.
        namespace.pop("__warningregistry__", None)
        compiled = sources.Compiled(
            self.text, self.file or f"<cell t{self.task.number}>", bool(self.file)
        )
        for name in offered_names:
            if name in self.text and name not in namespace and compiled.mentions(name):
                namespace[name] = offered(name)
        return compiled

    def run(self) -> Callable[[], Coroutine[Any, Any, None]] | None:
        """Returns what is left to do on the loop, if the cell awaits."""
        if self.tool:
            from repld.api import tools

            return tools.call(self.task, self.tool)
        compiled = self.compile()
        if self.task.cancelled:
            raise KeyboardInterrupt
        if compiled.awaits:
            return lambda: self.run_awaiting(compiled)
        value = None
        for part in compiled.parts:
            value = eval(part, namespace)
        self.show(value)
        return None

    async def run_awaiting(self, compiled: sources.Compiled) -> None:
        value = None
        for part in compiled.parts:
            value = await eval(part, namespace) if sources.awaits(part) else eval(part, namespace)
        self.show(value)

    def show(self, value: object) -> None:
        tasks.flush_user_streams()
        if value is not None:
            _remember(value, self.count)
        show_value(self.task, value)


def show_value(task: Task, value: object) -> None:
    if value is not None and not show_as_image(value):
        streams.emit_result(task, repr(value))


def show_as_image(value: object) -> bool:
    """Returns whether it was one."""
    if not (hasattr(type(value), "_repr_png_") or hasattr(type(value), "savefig")):
        return False
    from repld.adapters import images

    return images.send_if_image(value)


def _remember(value: object, count: int) -> None:
    values = (value, _underscores.get("_"), _underscores.get("__"))
    for name, result in zip(("_", "__", "___"), values):
        # A variable of that name, such as gettext's, stays the user's.
        ours = _underscores.get(name)
        if namespace.get(name, vars(builtins).get(name, ours)) is ours:
            namespace[name] = result
        _underscores[name] = result
    _numbered.append(f"_{count}")
    namespace[_numbered[-1]] = value
    if len(_numbered) > _HISTORY:
        namespace.pop(_numbered.pop(0), None)


def finish(task: Task, error: BaseException | None) -> None:
    """The end of every task: figures, the traceback, and word to the daemon."""
    task.interrupt = None
    if "pdb" in sys.modules and task.has_stdin:
        sys.modules["repld.adapters.libraries"].end_debugging()
    if can_exit and isinstance(error, SystemExit) and _thread.get_ident() == tasks.MAIN_THREAD:
        raise error
    outcome = "ok"
    if error is not None or task.unread_input or "matplotlib.pyplot" in sys.modules:
        from repld.core import endings

        outcome = endings.wrap_up(task, error)
    if os.getpid() != worker_pid:
        os._exit(0 if outcome == "ok" else 1)
    if task.on_end:
        task.on_end()
    # The daemon has asked the control thread too, but must hear of them before the task's end.
    if task.cancelled:
        from repld.core import children

        children.report(task.number)
    task.done = True
    del tasks.running[task.number]
    result, task.result = wire.encode(task.result), None
    wire.send_encoded(
        f'{{"done":{{"task":{task.number},"outcome":"{outcome}","result":{result}}}}}'
    )
