import sqlite3

from repld import confirm, every, notify

db = sqlite3.connect(":memory:")
db.executescript("""
    create table invoices (
        id integer primary key, customer text, due text, flagged integer default 0
    );
    insert into invoices (id, customer, due) values
        (7, 'Example Ltd', date('now', '-12 days')),
        (8, 'Sample GmbH', date('now', '+20 days'));
""")


@every(300)
async def check_overdue() -> None:
    for number, customer in db.execute(
        "select id, customer from invoices where due < date() and not flagged"
    ):
        notify(f"Invoice {number} of {customer} is overdue", kind="overdue", invoice_id=number)
    db.execute("update invoices set flagged = 1 where due < date()")


async def remind(number: int) -> str:
    if not await confirm(f"Send a reminder for invoice {number}?"):
        return "not sent"
    with open("outbox.txt", "a") as outbox:
        print(f"Please pay invoice {number}.", file=outbox)
    return "sent"
