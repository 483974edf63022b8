"""A checkpoint and a rollback with 2 GB loaded, against pickling the same data and loading it
again.
"""

from contextlib import closing
from statistics import median

from .. import repls
from ..harness import US, Options, fresh_place, timed
from ..report import figure, table, verdict

LOAD = (
    "import pickle, numpy; data = numpy.random.default_rng(1).random(250_000_000); first = data[0]"
)
DUMP = "with open('data.pickle', 'wb') as file: pickle.dump(data, file, protocol=5)"
RELOAD = "with open('data.pickle', 'rb') as file: data = pickle.load(file)"
GOAL_MS, GOAL_LEAD = 50, 20


def run(options: Options) -> str:
    with fresh_place() as place, closing(repls.repld(options.binary, place)) as repl:

        def step(action: str) -> float:
            return timed(lambda: repl.client.call("session", action=action, label="loaded"))[0]

        def measure() -> tuple[float, ...]:
            checkpoint = step("checkpoint")
            repl.run("data[0] = -1")
            rollback = step("rollback")
            if "True" not in (reply := repl.run("data[0] == first")):
                raise RuntimeError(f"the data did not go back: {reply}")
            return checkpoint, rollback

        repl.run(LOAD)
        ours = [measure() for _ in range(options.rounds)]
        pickles = [
            [timed(lambda code=code: repl.run(code))[0] for code in (DUMP, RELOAD)] for _ in ours
        ]
    rows = []
    for index, work in enumerate(["checkpoint", "rollback"]):
        took, peer = (median(times[index] for times in rounds) for rounds in (ours, pickles))
        goal = verdict(
            f"under {GOAL_MS} ms, {GOAL_LEAD}x", took < GOAL_MS and peer / took >= GOAL_LEAD
        )
        rows.append([work, figure(took, "ms"), figure(peer, "ms"), f"{peer / took:.0f}x", goal])
    return table(["With a 2 GB array (median)", US, "pickle", "Lead", "Goal"], rows)
