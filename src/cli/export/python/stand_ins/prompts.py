"""`input()`, gates and the debugger."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .surroundings import _remark


def _answer_with(*answers: "str | None") -> None:
    """What the next reads of input got in the session. `None` is asked for again."""
    import builtins
    import io
    import sys

    waiting = list(answers)
    ask, stdin = globals().setdefault("_real_input", (builtins.input, sys.stdin))

    def answer(prompt: object = "") -> str:
        text = waiting.pop(0) if waiting else None
        if text is None:
            sys.stdin, ours = stdin, sys.stdin
            try:
                return ask(prompt)
            finally:
                sys.stdin = ours
        if prompt:
            print(prompt)
        if text == "\x04":
            raise EOFError
        return text

    class Answers(io.TextIOBase):
        def readline(self, size: int = -1) -> str:
            try:
                return answer() + "\n"
            except EOFError:
                return ""

        def read(self, size: "int | None" = -1) -> str:
            return "".join(self)

    builtins.input = answer
    sys.stdin = Answers()


def _ask_person(question: str, read: "Any", options: "dict[str, Any]") -> "Any":
    """An answer that was given once in the session is not one for each rerun."""
    import asyncio
    import inspect
    import sys

    while True:
        try:
            _remark(question)
            answer = read(input().strip())
            break
        except (ValueError, LookupError):
            continue
        except (EOFError, NotImplementedError):
            if "default" not in options or options.get("timeout") is None:
                raise RuntimeError(f"only a person can answer: {question}") from None
            answer = options["default"]
            break
    is_awaited = sys._getframe(2).f_code.co_flags & inspect.CO_COROUTINE
    return asyncio.sleep(0, answer) if is_awaited else answer


def ask(prompt: object, **options: object) -> "Any":
    return _ask_person(str(prompt), str, options)


def confirm(prompt: object, **options: object) -> "Any":
    meanings = {"y": True, "yes": True, "n": False, "no": False}
    return _ask_person(f"{prompt} (yes or no)", lambda text: meanings[text.lower()], options)


def choose(prompt: object, options: "Any", **others: object) -> "Any":
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    meanings = {**numbered, **{str(option): option for option in numbered.values()}}
    listed = ", ".join(f"{number}: {option}" for number, option in numbered.items())
    return _ask_person(f"{prompt} ({listed})", meanings.__getitem__, others)


def _type_at_breakpoints(*typed: "tuple[int, str]") -> None:
    """No debugger stops. Each line runs at the call of `breakpoint()` with that number."""
    import builtins
    import contextlib
    import ctypes
    import io
    import itertools
    import pdb
    import sys

    numbers = itertools.count(1)

    def pass_breakpoint(*args: object, **options: object) -> None:
        number, frame = next(numbers), sys._getframe(1)
        scope = frame.f_locals
        for line in (line for place, line in typed if place == number):
            # The debugger printed any error, and went on.
            with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(Exception):
                exec(line, frame.f_globals, scope)
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(1))

    builtins.breakpoint = pdb.set_trace = pass_breakpoint
