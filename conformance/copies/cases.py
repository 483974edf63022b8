"""Libraries in use. Each case's `use` works the library, changes the state, and shows a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    setup: str
    use: str
    environment: str = "conformance-copies"
    # A copy may be refused instead, if the reply has these words.
    refusal: str | None = None
    # Its use may fail in a copy, if the reply that made the copy has these words.
    remedy: str | None = None
    # It needs a port, which stays with a fork's parent.
    needs_parent: bool = False


SERVER = """
import fastapi, httpx, socket, threading, uvicorn
app = fastapi.FastAPI()
@app.get("/square/{n}")
def square(n: int): return n * n
@app.get("/cube/{n}")
async def cube(n: int):
    await asyncio.sleep(0.001)
    return n ** 3
port = socket.create_server(("127.0.0.1", 0))
url = "http://127.0.0.1:%d" % port.getsockname()[1]
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
n = 1
"""
POOL = """
import math, multiprocessing
from concurrent.futures import ProcessPoolExecutor
n = 5
"""
USE_POOL = "n += 1; list(pool.map(math.factorial, range(n)))"

CASES = [
    Case(
        "numpy-scipy",
        """
import numpy as np, scipy.fft, scipy.linalg
random = np.random.default_rng(1)
a = random.random((500, 500))
""",
        """
a += random.random(a.shape)
solved = scipy.linalg.solve(a @ a.T + np.eye(500), a[0])
round(float(solved.sum()), 6), round(float(abs(scipy.fft.fft2(a, workers=2)).sum()))
""",
    ),
    Case(
        "pandas",
        """
import numpy as np, pandas as pd
frame = pd.DataFrame({"key": np.arange(200_000) % 7, "value": np.arange(200_000)})
frame.to_csv("rows.csv", index=False)
chunks = pd.read_csv("rows.csv", chunksize=20_000)
""",
        """
frame["value"] += 1
frame.groupby("key").value.sum().to_list(), int(next(chunks).value.sum())
""",
    ),
    Case(
        "polars",
        """
import polars as pl
frame = pl.select(value=pl.int_range(1_000_000)).with_columns(key=pl.col("value") % 5)
frame.write_parquet("rows.parquet")
""",
        """
frame = frame.with_columns(pl.col("value") + 1)
stored = pl.scan_parquet("rows.parquet").select(pl.col("value").sum()).collect(engine="streaming")
frame.group_by("key").agg(pl.col("value").sum()).sort("key").rows(), stored.item()
""",
    ),
    Case(
        "duckdb",
        """
import duckdb
db = duckdb.connect(config={"threads": 4})
db.execute("create table t as select range as n from range(2000000)")
""",
        """
db.execute("update t set n = n + 1 where n % 3 = 0")
other = duckdb.connect(); other.sql("select 1").fetchall(); other.close()
db.sql("select n % 4, sum(n) from t group by 1 order by 1").fetchall()
""",
    ),
    Case(
        "duckdb-spilled",
        """
import duckdb
db = duckdb.connect(config={"memory_limit": "100MB"})
db.execute("set enable_progress_bar = false")
db.execute("create table t as select range as n, hash(range) as h from range(30000000)")
""",
        'db.sql("select count(*), sum(n), count(*) filter (h = hash(n)) from t").fetchall()',
        refusal="DuckDB",
    ),
    Case(
        "duckdb-once-spilled",
        """
import duckdb
db = duckdb.connect(config={"memory_limit": "100MB", "temp_directory": "spills"})
db.execute("set enable_progress_bar = false")
fill = "create or replace table t as select range as n, hash(range) as h from range(20000000)"
db.execute(fill).execute("drop table t")
""",
        'db.execute(fill).sql("select count(*) filter (h = hash(n)) from t").fetchall()',
        refusal="DuckDB",
    ),
    Case(
        "duckdb-file",
        """
import duckdb
db = duckdb.connect("shop.duckdb")
db.execute("create table t as select range as n from range(1000)")
""",
        'db.sql("select sum(n) from t").fetchall()',
        refusal="DuckDB",
    ),
    Case(
        "pyarrow",
        """
import pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
table = pa.table({"key": [n % 5 for n in range(200_000)], "value": range(200_000)})
pq.write_table(table, "rows.parquet", row_group_size=20_000)
batches = pq.ParquetFile("rows.parquet").iter_batches(20_000)
""",
        """
table = pa.concat_tables([table, pq.read_table("rows.parquet")])
sums = table.group_by("key").aggregate([("value", "sum")]).sort_by("key")
sums["value_sum"].to_pylist(), pc.sum(next(batches)["value"]).as_py()
""",
    ),
    Case(
        "scikit-learn-joblib",
        """
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_score
x, y = make_classification(300, random_state=0)
trees = 2
""",
        """
trees += 1
forest = RandomForestClassifier(trees, random_state=0, n_jobs=2)
boosted = HistGradientBoostingClassifier(max_iter=trees).fit(x, y)
cross_val_score(forest, x, y, n_jobs=2).round(4).tolist(), boosted.score(x, y)
""",
    ),
    Case(
        "xgboost",
        """
import numpy as np, xgboost
x = np.random.default_rng(0).random((2000, 10))
data = xgboost.DMatrix(x, x.sum(axis=1))
model = None
""",
        """
model = xgboost.train({"nthread": 2}, data, 2, xgb_model=model)
round(float(model.predict(data).std()), 4)
""",
    ),
    Case(
        "numba",
        """
import numba, numpy as np
@numba.njit(parallel=True)
def total(values):
    result = 0
    for index in numba.prange(len(values)):
        result += values[index]
    return result
values = np.arange(1_000_000)
""",
        "values += 1; total(values), numba.njit(lambda n: n + 1)(values[0])",
    ),
    Case(
        "torch",
        """
import torch
torch.set_num_threads(2); torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
""",
        """
optimizer.zero_grad()
loss = (model(torch.randn(512, 256)) - 1).square().mean()
loss.backward(); optimizer.step()
round(loss.item(), 4)
""",
        environment="torch",
    ),
    Case(
        "torch-loader",
        """
import torch
loader = torch.utils.data.DataLoader(range(40), 10, num_workers=2, persistent_workers=True)
n = 0
""",
        "n += 1; [int(batch.sum()) + n for batch in loader]",
        environment="torch",
        remedy="DataLoader",
    ),
    Case(
        "sqlite",
        """
import sqlite3
memory = sqlite3.connect(":memory:"); memory.execute("create table t (n)")
disk = sqlite3.connect("shop.db"); disk.execute("create table t (n)")
disk.executemany("insert into t values (?)", ([n] for n in range(10_000))); disk.commit()
""",
        """
memory.execute("insert into t select count(*) from t")
disk.execute("update t set n = n"); disk.commit()
memory.execute("select * from t").fetchall(), disk.execute("select sum(n) from t").fetchall()
""",
    ),
    Case(
        "sqlalchemy",
        """
import sqlalchemy as sa
from sqlalchemy import orm
class Base(orm.DeclarativeBase): pass
class Item(Base):
    __tablename__ = "items"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
engine = sa.create_engine("sqlite://"); Base.metadata.create_all(engine)
unit = orm.Session(engine)
""",
        "unit.add(Item()); unit.flush(); [item.id for item in unit.scalars(sa.select(Item))]",
    ),
    Case(
        "httpx-uvicorn-on-the-loop",
        SERVER
        + """
serving = asyncio.ensure_future(server.serve([port]))
client = httpx.AsyncClient(base_url=url)
""",
        'n += 1; [(await client.get(f"/{path}/{n}")).json() for path in ("square", "cube")]',
        needs_parent=True,
    ),
    Case(
        "httpx-uvicorn-on-a-thread",
        SERVER
        + """
threading.Thread(target=server.run, args=([port],), daemon=True).start()
client = httpx.Client(base_url=url)
""",
        'n += 1; [client.get(f"/{path}/{n}").json() for path in ("square", "cube")]',
        needs_parent=True,
    ),
    Case(
        "thread-pools",
        """
import multiprocessing.pool, queue, threading
from concurrent.futures import ThreadPoolExecutor
executor, pool = ThreadPoolExecutor(3), multiprocessing.pool.ThreadPool(3)
asked, answered = queue.Queue(), queue.Queue()
def add_up():
    total = 0
    while True: answered.put(total := total + asked.get())
threading.Thread(target=add_up, daemon=True).start()
""",
        """
asked.put(2); n = answered.get()
list(executor.map(hex, range(n))), pool.map(bin, range(n))
""",
    ),
    *(
        Case(
            f"{kind}-{method}",
            POOL + f"context = multiprocessing.get_context({method!r})\npool = {pool}",
            USE_POOL,
        )
        for method in ("fork", "spawn", "forkserver")
        for kind, pool in (
            ("process-executor", "ProcessPoolExecutor(2, context)"),
            ("process-pool", "context.Pool(2)"),
        )
    ),
    Case(
        "shared-memory",
        """
import mmap, multiprocessing, tempfile
count = multiprocessing.Value("i"); page = mmap.mmap(-1, 100); spool = tempfile.TemporaryFile()
""",
        """
with count.get_lock(): count.value += 1
page[0] += 2; spool.write(b"ab"); spool.seek(0)
count.value, page[0], spool.read()
""",
    ),
]

# Threads that never rest. Each checks its own results, and `check()` waits for a round of each.
BUSY = """
import duckdb, numpy as np, polars as pl, sqlite3, sys, threading, time
sys.setswitchinterval(0.0002)
frame = pl.select(value=pl.int_range(50_000)).with_columns(key=pl.col("value") % 5)
duck = duckdb.connect(config={"threads": 2})
lite = sqlite3.connect(":memory:", check_same_thread=False)
ones = np.ones((200, 200))
counting = "with recursive t(n) as (select 1 union all select n + 1 from t where n < 3000) "
JOBS = {
    "polars": lambda: frame.group_by("key").agg(pl.col("value").sum())["value"].sum(),
    "duckdb": lambda: duck.sql("select sum(range) from range(50000)").fetchall(),
    "sqlite": lambda: lite.execute(counting + "select sum(n) from t").fetchall(),
    "numpy": lambda: (ones @ ones).sum(),
    "threads": lambda: [(thread := threading.Thread(target=int)).start(), thread.join()],
    "files": lambda: len(open(threading.__file__).read()),
}
rounds, wrong = dict.fromkeys(JOBS, 0), []
def work(name, expected):
    while True:
        try:
            if (result := JOBS[name]()) != expected: wrong.append((name, result))
        except Exception as error:
            wrong.append((name, error))
        rounds[name] += 1
for name, job in JOBS.items():
    threading.Thread(target=work, args=(name, job()), daemon=True).start()
def check():
    before = dict(rounds)
    while any(rounds[name] < before[name] + 2 for name in JOBS): time.sleep(0.001)
    return wrong[:3]
"""
