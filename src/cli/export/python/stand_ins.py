"""What an export has in place of a session. It gets only the definitions that it uses.

They share the cells' namespace, so each imports what it needs inside itself, and uses only
definitions that come before it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _remark(text: object) -> None:
    import sys

    print(text, file=sys.stderr)


def notify(content: object, **meta: object) -> None:
    _remark(content)


def display(*values: object, **options: object) -> None:
    for value in values:
        print(value if isinstance(value, str) else repr(value))


def breakpoint(*args: object, **options: object) -> None:
    """The session's debugger stopped here. A rerun goes on."""


class _raises:
    """The block raised this in the session, after it had changed things that later cells saw."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: "Any", *error: object) -> bool:
        if kind is None:
            _remark(f"Code that raised {self.name} in the session has now run to its end.")
        return kind is not None and kind.__name__ == self.name


def _near(path: str) -> str:
    """A path from this file's folder."""
    import os

    here = os.path.dirname(globals().get("__file__", ""))
    home = globals().setdefault("_home", os.path.abspath(here))
    return os.path.normpath(os.path.join(home, path))


def _import_from(folder: str) -> None:
    import sys

    installed = [index for index, entry in enumerate(sys.path) if entry.endswith("-packages")]
    sys.path.insert(installed[0] if installed else len(sys.path), folder)


def _work_in(folder: str) -> None:
    import os

    if os.path.isdir(folder):
        os.chdir(folder)


def _offer_as_repld(**members: object) -> None:
    import sys
    import types

    sys.modules["repld"] = types.ModuleType("repld")
    vars(sys.modules["repld"]).update(members)


def tool(function: "Any" = None, **options: object) -> "Any":
    return function if callable(function) else lambda function: function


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


class _Trigger:
    """Only a session calls a trigger's function."""

    def __call__(self, *source: object, **options: object) -> "Any":
        import functools

        def decorate(function: "Any") -> "Any":
            handle = functools.wraps(function)(lambda *args, **named: function(*args, **named))
            vars(handle).update(cancel=self.cancel_all, url="")
            return handle

        return decorate

    def list(self) -> "Any":
        return []

    def cancel_all(self) -> None:
        pass


every = _Trigger()
watch = _Trigger()
webhook = _Trigger()
_pulled: "list[Any]" = []


def _unpickle(pickled: bytes, *buffers: bytes) -> "Any":
    import pickle

    return pickle.loads(pickled, buffers=map(bytearray, buffers))


def pull(session: str, expression: str) -> "Any":
    """The value that it gave in the session."""
    make = _pulled.pop(0) if _pulled else None
    if make is None:
        raise RuntimeError(f"the export does not have the value of {expression} in {session}")
    return make()


def _event_loop() -> "Any":
    """All cells share one, as they did in the session."""
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        loop = globals().get("_shared_loop")
        if loop is None or loop.is_closed():
            loop = globals()["_shared_loop"] = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        return loop


async def _evaluate(source: str) -> "Any":
    """Runs a cell that awaits, and returns the value of its last expression."""
    import ast
    import inspect

    async def evaluate(tree: "Any", mode: str) -> "Any":
        code = compile(tree, "<cell>", mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        value = eval(code, globals())
        return await value if code.co_flags & inspect.CO_COROUTINE else value

    tree = ast.parse(source)
    has_result = isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = tree.body.pop() if has_result else None
    await evaluate(tree, "exec")
    return last and await evaluate(ast.Expression(last.value), "eval")


def _run_async(source: str) -> "Any":
    return _event_loop().run_until_complete(_evaluate(source))


def _serve_between_awaits() -> None:
    """As in the session, a server on the event loop answers while plain cells run."""
    import signal
    import threading

    loop, run, set_handler = _event_loop(), _run_async, signal.signal
    standby: list[threading.Thread] = []

    def run_async(source: str) -> "Any":
        if standby:
            loop.call_soon_threadsafe(loop.stop)
            standby[0].join()
            standby.clear()
        try:
            return run(source)
        finally:
            standby.append(threading.Thread(target=loop.run_forever, daemon=True))
            standby[0].start()

    def set_from_main(number: "Any", handler: "Any") -> "Any":
        """A server that ends puts the old handlers back, which only the main thread may do."""
        if threading.current_thread() in standby:
            return signal.getsignal(number)
        return set_handler(number, handler)

    vars(signal)["signal"] = set_from_main
    globals()["_run_async"] = run_async


def _allow_asyncio_run() -> None:
    """A notebook's own loop is always running, so another needs a thread."""
    import asyncio
    import concurrent.futures

    def run(*args: "Any", **options: "Any") -> "Any":
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.runners.run, *args, **options).result()

    asyncio.run = run


def _run_beside(delay: float, source: str) -> "Any":
    """That code ran this many seconds into the cell, while the cell went on."""
    import threading

    timer = threading.Timer(delay, exec, [source, globals()])
    timer.start()
    return timer


_awaiting: "dict[str, Any]" = {}


def _run_meanwhile(cell: str, source: str) -> None:
    """In the session, later cells ran while this one awaited."""
    loop = _event_loop()
    _awaiting[cell] = (loop.create_task(_evaluate(source)), loop.time())


async def _let_run(cell: str, seconds: float = 0) -> None:
    """Lets that cell go as far as it can at once, and on until it has run for this long."""
    import asyncio

    task, start = _awaiting[cell]
    for _turn in range(100):
        await asyncio.sleep(0)
    await asyncio.wait([task], timeout=start + seconds - _event_loop().time())
    if task.done():
        task.result()


async def _end_of(cell: str) -> "Any":
    """In the session, that cell had ended by now."""
    return await _awaiting.pop(cell)[0]


_to_defer: "list[tuple[str, bool]]" = []
_deferred: "dict[str, Any]" = {}


def defer(work: "Any", label: "str | None" = None) -> str:
    """Work that was cancelled in the session is not begun."""
    import asyncio
    import concurrent.futures
    import inspect
    import threading

    loop = _event_loop()
    task, runs = _to_defer.pop(0) if _to_defer else (str(label), True)
    ended: Any = concurrent.futures.Future()

    async def finish(awaitable: "Any") -> None:
        try:
            await awaitable
        except Exception as error:
            _remark(f"{task} failed: {error!r}")
        ended.set_result(None)

    def call() -> None:
        try:
            value = work()
            if inspect.isawaitable(value):
                asyncio.run_coroutine_threadsafe(finish(value), loop)
                return
        except Exception as error:
            _remark(f"{task} failed: {error!r}")
        ended.set_result(None)

    if runs and inspect.isawaitable(work):
        asyncio.run_coroutine_threadsafe(finish(work), loop)
    elif runs:
        threading.Thread(target=call, daemon=True).start()
    elif inspect.iscoroutine(work):
        work.close()
    _deferred[task] = ended
    return task


async def _wait_for(*tasks: str) -> None:
    """In the session, this deferred work had ended by now."""
    import asyncio

    for task in filter(_deferred.__contains__, tasks):
        await asyncio.wrap_future(_deferred[task])


def _fork_by_default() -> None:
    """As in a session. Another kind of process would run this whole file again."""
    import multiprocessing
    import sys

    if sys.platform == "linux":
        multiprocessing.context._default_context._default_context = multiprocessing.get_context(
            "fork"
        )


def _expand(text: str) -> str:
    """Fills in a magic's `{expression}` and `$name`."""
    import re
    import sys

    caller = sys._getframe(2)
    scope = {**caller.f_globals, **caller.f_locals}

    def value_of(found: "Any") -> str:
        if found[2]:
            return str(scope.get(found[2], found[0]))
        if not found[1]:
            return found[0][0]
        try:
            return found[0] if re.fullmatch(r"[\d,]+", found[1]) else str(eval(found[1], scope))
        except (NameError, SyntaxError):
            return found[0]

    return re.sub(r"\$\$|\{\{|\}\}|(?<!\$)\{([^{}]+)\}|\$([^\W\d]\w*)", value_of, text)


def _shell(command: str, capture: bool = False) -> "list[str] | None":
    import shutil
    import subprocess
    import sys

    sys.stdout.flush()
    ran = subprocess.run(
        [shutil.which("bash") or "sh", "-c", _expand(command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if capture else None,
        errors="replace",
    )
    if ran.returncode:
        _remark(f"[exit status {ran.returncode}]")
    return ran.stdout.splitlines() if capture else None


def _cd(folder: str) -> None:
    import os

    folder = _expand(folder).strip("'\"") or "~"
    here = os.getcwd()
    os.chdir(globals().get("_left", here) if folder == "-" else os.path.expanduser(folder))
    globals()["_left"] = here


def _env(line: str) -> "Any":
    import os
    import re

    name, *value = re.split(r"\s*=\s*|\s+", _expand(line), maxsplit=1)
    if value:
        os.environ[name] = value[0]
        return None
    return os.environ[name] if name else dict(os.environ)


def _timeit(line: str, cell: "str | None" = None) -> "Any":
    """`%timeit`, or with a cell `%%timeit`."""
    import re
    import statistics
    import timeit
    import types

    options = {}
    while option := re.match(r"\s*-(?:([nr])\s*(\d+)|([oq]))(?=\s|$)", line):
        options[option[1] or option[3]] = int(option[2] or 1)
        line = line[option.end() :]
    statement, setup = (line.strip(), "") if cell is None else (cell, line.strip())
    timer = timeit.Timer(statement, setup or "pass", globals=globals())
    loops = options.get("n") or timer.autorange()[0]
    timings = [total / loops for total in timer.repeat(options.get("r", 7), loops)]
    mean, spread = statistics.fmean(timings), statistics.pstdev(timings)
    if "q" not in options:
        _remark(f"{mean:.3g} s ± {spread:.3g} s per loop")
    result = {"average": mean, "stdev": spread, "best": min(timings), "worst": max(timings)}
    return types.SimpleNamespace(loops=loops, timings=timings, **result) if "o" in options else None


def _widen_pandas() -> None:
    """The session printed frames with up to 100 columns."""
    import pandas

    pandas.set_option("display.max_columns", 100)
    pandas.set_option("display.expand_frame_repr", False)


def _widen_polars() -> None:
    """The session printed frames with up to 100 columns."""
    import polars

    polars.Config(tbl_cols=100, tbl_width_chars=60_000)


def _new_figure() -> None:
    """In the session, a plot did not go on a figure that an earlier cell had finished."""
    import matplotlib.pyplot as plt

    if plt.get_fignums():
        plt.figure()


def _close_figures() -> None:
    """In the session, a plot did not go on a figure that an earlier cell had finished."""
    import matplotlib.pyplot as plt

    plt.close("all")


def _close_when_shown() -> None:
    """Without a window, `plt.show()` would leave its figures for the next plot to draw over."""
    import matplotlib.pyplot as plt

    show_windows = plt.show

    def show(*args: object, **options: object) -> None:
        if plt.get_backend().lower() != "agg":
            show_windows(*args, **options)
        plt.close("all")

    plt.show = show


def _keep_figures_open() -> None:
    """As in the session, a later cell can save a figure, or change it and so show it again."""
    import io
    import weakref

    import IPython.display
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    shell = IPython.get_ipython()
    last_shown: Any = weakref.WeakKeyDictionary()

    def send(figure: "Any", is_asked: bool = True) -> None:
        stream = io.BytesIO()
        figure.savefig(stream, format="png", bbox_inches="tight")
        figure.stale = False
        picture, cell = last_shown.get(figure, (0, 0))
        if hash(stream.getvalue()) != picture or (is_asked and cell != shell.execution_count):
            last_shown[figure] = (hash(stream.getvalue()), shell.execution_count)
            IPython.display.display(IPython.display.Image(stream.getvalue()))

    def send_changed(*result: object) -> None:
        for manager in plt._pylab_helpers.Gcf.get_all_fig_managers():
            figure = manager.canvas.figure
            is_current = manager is plt._pylab_helpers.Gcf.get_active()
            may_differ = figure.stale or is_current or figure not in last_shown
            if may_differ and len(figure.get_children()) > 1:
                send(figure, is_asked=is_current and not result)

    def show(*args: object, **options: object) -> None:
        send_changed()
        plt.close("all")

    plt.show = show
    plt.Figure.show = lambda figure, warn=True: send(figure)
    shell.display_formatter.ipython_display_formatter.for_type(plt.Figure, send)
    if earlier := globals().get("_send_changed"):
        shell.events.unregister("post_run_cell", earlier)
    globals()["_send_changed"] = send_changed
    shell.events.register("post_run_cell", send_changed)


def _save_what_was_shown() -> None:
    """As in the session, `savefig` after `plt.show()` saves that figure, with any new labels."""
    import sys
    from unittest import mock

    import matplotlib.pyplot as plt

    show_figures, save = plt.show, plt.Figure.savefig
    shown: list[Any] = []
    labels: list[Any] = []

    def show(*args: object, **options: object) -> None:
        if plt.get_fignums():
            shown[:] = [plt.gcf()]
        labels.clear()
        show_figures(*args, **options)

    def noting(label: "Any", is_of_axes: bool) -> "Any":
        def label_and_note(*args: "Any", **options: object) -> "Any":
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("matplotlib"):
                figure = args[0].figure if is_of_axes else plt.gcf()
                labels.append((figure, label, is_of_axes, args[is_of_axes:], options))
            return label(*args, **options)

        return label_and_note

    def savefig(figure: "Any", *args: object, **options: object) -> "Any":
        is_drawn = any(axes.has_data() or axes.texts or axes.tables for axes in figure.axes)
        if shown and not (is_drawn or figure.images) and figure is not shown[0]:
            plt.close(figure)
            with mock.patch.object(plt, "gcf", lambda: shown[0]):
                for labelled, label, is_of_axes, given, named in labels[:]:
                    if labelled is figure:
                        label(*[plt.gca()] * is_of_axes, *given, **named)
            figure = shown[0]
        return save(figure, *args, **options)

    plt.show, plt.Figure.savefig = show, savefig
    shared = "autoscale axis grid legend margins tick_params"
    settings = "title xlabel xlim xscale xticks ylabel ylim yscale yticks"
    of_pyplot = f"""{shared} {settings} box figlegend locator_params minorticks_off minorticks_on
        subplots_adjust suptitle ticklabel_format tight_layout"""
    more = "aspect axis_off facecolor xticklabels yticklabels"
    setters = [f"set_{name}" for name in f"{settings} {more}".split()]
    for name in of_pyplot.split():
        setattr(plt, name, noting(getattr(plt, name), is_of_axes=False))
    for name in [*shared.split(), *setters, "set", "invert_xaxis", "invert_yaxis"]:
        setattr(plt.Axes, name, noting(getattr(plt.Axes, name), is_of_axes=True))
