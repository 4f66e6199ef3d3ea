"""What the examples share: a ledger in the SQLite file at DATABASE_PATH, which credits each deposit once."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from chainbell import Deposit, Notification, deposits

# An amount is text, since SQLite's integers end at 2**63.
SCHEMA = """
CREATE TABLE IF NOT EXISTS credits (deposit_key TEXT PRIMARY KEY, address TEXT, asset_gid TEXT, amount TEXT);
CREATE TABLE IF NOT EXISTS feed (id INTEGER PRIMARY KEY, cursor TEXT);
"""


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["DATABASE_PATH"])) as database, database:
        database.executescript(SCHEMA)
        yield database


def handle(notification: Notification) -> None:
    # The subscriptions whose triggers wait long enough. Others only announce a deposit.
    crediting = os.environ["CREDIT_SUBSCRIPTIONS"].replace(",", " ").split()
    with transaction() as database:
        for deposit in deposits(notification):
            if notification.get("subscription_id") in crediting:
                credit(database, deposit)
            else:
                print("seen", deposit.key, flush=True)


def credit(database: sqlite3.Connection, deposit: Deposit) -> None:
    """The primary key is what makes it happen once. Change a balance in the same SQL transaction."""
    row = deposit.key, deposit.address, deposit.asset_gid, str(deposit.amount)
    if database.execute("INSERT INTO credits VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row).rowcount:
        print("credited", deposit.key, deposit.amount, flush=True)
