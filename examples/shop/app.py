"""An ordinary FastAPI app, with a pricing bug to find."""

import sqlite3

from fastapi import FastAPI

db = sqlite3.connect(":memory:", check_same_thread=False)
db.executescript("""
    create table items (name text primary key, cents integer, discount integer);
    insert into items values ('kettle', 4000, 25), ('mug', 800, 0);
""")
app = FastAPI()


def price(cents: int, discount: int) -> int:
    return cents - discount


@app.get("/items/{name}")
async def item(name: str) -> dict[str, int]:
    cents, discount = db.execute(
        "select cents, discount from items where name = ?", [name]
    ).fetchone()
    return {"cents": price(cents, discount)}
