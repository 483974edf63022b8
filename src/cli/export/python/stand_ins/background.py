"""Cells that await, and work that goes on beside the cells."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .surroundings import _remark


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


def _run_loop_between_awaits() -> None:
    """As in the session, servers and tasks on the event loop go on while plain cells run."""
    import asyncio
    import signal
    import threading

    loop, set_handler = asyncio.new_event_loop(), signal.signal
    standby: list[threading.Thread] = []

    def stand_by() -> None:
        standby[:] = [threading.Thread(target=loop.run_forever, daemon=True)]
        standby[0].start()

    def look_for_work() -> None:
        """What a plain cell schedules does not wake the loop."""
        loop.call_later(0.02, look_for_work)

    def run_async(source: str) -> "Any":
        loop.call_soon_threadsafe(loop.stop)
        standby[0].join()
        # In a notebook, the kernel's own loop and task must stand aside.
        kernels = asyncio._get_running_loop()
        task = kernels and asyncio.current_task()
        if task:
            asyncio._leave_task(kernels, task)
        asyncio._set_running_loop(None)
        try:
            return loop.run_until_complete(_evaluate(source))
        finally:
            asyncio._set_running_loop(kernels)
            if task:
                asyncio._enter_task(kernels, task)
            stand_by()

    def set_from_main(number: "Any", handler: "Any") -> "Any":
        """A server that ends puts the old handlers back, which only the main thread may do."""
        if threading.current_thread() in standby:
            return signal.getsignal(number)
        return set_handler(number, handler)

    vars(signal)["signal"] = set_from_main
    globals().update(_run_async=run_async, _event_loop=lambda: loop)
    asyncio.set_event_loop(loop)
    look_for_work()
    stand_by()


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
