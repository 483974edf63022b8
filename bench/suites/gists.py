"""What 200 gists, each with a tool, add to the calls that have nothing to do with them."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from statistics import median

from .. import repls
from ..harness import Options, fresh_place, timed
from ..report import figure, table, verdict

GIST = (
    '"""Gist {0}."""\n\n\n'
    'def _tool_add_{0}(a: int, b: int = 1) -> int:\n    """Adds."""\n    return a + b\n'
)
CALLS = 200


@contextmanager
def with_gists(options: Options, count: int) -> Iterator[repls.Bridge]:
    with fresh_place() as place:
        (place.project / "gists").mkdir()
        for number in range(count):
            (place.project / "gists" / f"gist_{number}.py").write_text(GIST.format(number))
        repl = repls.repld(options.binary, place)
        if "42" not in (reply := repl.client.call("add_0", a=41)):
            raise RuntimeError(f"the tool failed: {reply}")
        yield repl


def run(options: Options) -> str:
    works: list[Callable[[repls.Bridge], object]] = [
        lambda repl: repl.client.request("tools/list", {}),
        lambda repl: repl.run("1"),
        lambda repl: repl.client.call("add_0", a=1),
    ]
    with (
        with_gists(options, 1) as first,
        with_gists(options, 200) as second,
        closing(first),
        closing(second),
    ):

        def in_turns(work: Callable[[repls.Bridge], object]) -> list[float]:
            """Call by call, since where the scheduler puts the processes matters more than what is
            compared.
            """
            pairs = [
                [timed(partial(work, repl))[0] for repl in (first, second)]
                for _ in range(CALLS * options.rounds)
            ]
            return [median(column) for column in zip(*pairs, strict=True)]

        one, many = zip(*map(in_turns, works), strict=True)
    goals = [
        ("warm tools/list", verdict("under 20 ms more", many[0] - one[0] < 20)),
        ("trivial cell", verdict("within 10%", many[1] < one[1] * 1.1)),
        ("gist tool call", verdict("within 2x of the cell", many[2] < many[1] * 2)),
    ]
    rows = [
        [work, figure(one[row], "ms"), figure(many[row], "ms"), goal]
        for row, (work, goal) in enumerate(goals)
    ]
    return table(["Work (median)", "1 gist", "200 gists", "Goal"], rows)
