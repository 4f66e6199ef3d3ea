"""What the examples share: a ledger in the SQLite file at DATABASE_PATH, with one row for each deposit.

It credits the addresses whose label starts with "customer", in the assets of ACCEPTED_ASSETS, or else the listed ones.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from chainbell import DepositState, Notification, credit_of, deposit_of

# An amount is text, since SQLite's integers end at 2**63.
SCHEMA = """
CREATE TABLE IF NOT EXISTS credits (
    deposit_key TEXT PRIMARY KEY, revision INTEGER, chain_gid TEXT, txid TEXT, address TEXT, asset_gid TEXT, amount TEXT
);
CREATE INDEX IF NOT EXISTS credits_by_txid ON credits (txid);
CREATE TABLE IF NOT EXISTS feed (id INTEGER PRIMARY KEY, cursor TEXT);
"""
ACCEPTED_ASSETS = os.environ.get("ACCEPTED_ASSETS", "").replace(",", " ").split()


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["DATABASE_PATH"])) as database, database:
        database.executescript(SCHEMA)
        database.execute("BEGIN IMMEDIATE")
        yield database


def handle(notification: Notification) -> None:
    deposit = deposit_of(notification)
    if deposit:
        with transaction() as database:
            apply(database, deposit)


def is_creditable(deposit: DepositState) -> bool:
    asset = deposit["asset"]
    is_accepted = asset["gid"] in ACCEPTED_ASSETS if ACCEPTED_ASSETS else asset["is_listed"]
    return is_accepted and deposit["label"].lower().startswith("customer")


def apply(database: sqlite3.Connection, deposit: DepositState, *, is_from_feed: bool = False) -> None:
    """Keep the highest revision of each key, in whatever order and however often they come.

    Only the feed may repeat one: a late webhook must not bring back a credit that the feed has taken away.
    """
    key = deposit["key"]
    row = database.execute("SELECT revision FROM credits WHERE deposit_key = ?", (key,)).fetchone()
    # One that was credited is reversed even if its address has been removed since.
    if not row and not is_creditable(deposit):
        print("passed over", key, flush=True)
    elif not row or deposit["revision"] > row[0] or (is_from_feed and deposit["revision"] == row[0]):
        parts = deposit["chain_gid"], deposit["txid"], deposit["address"], deposit["asset"]["gid"]
        database.execute(
            "INSERT INTO credits VALUES (?, ?, ?, ?, ?, ?, '0') ON CONFLICT DO UPDATE SET revision = excluded.revision",
            (key, deposit["revision"], *parts),
        )
        set_credit(database, key, credit_of(deposit))


def set_credit(database: sqlite3.Connection, key: str, amount: int) -> None:
    """Change the customer's balance by the difference here, in the same SQL transaction."""
    change = "UPDATE credits SET amount = :amount WHERE deposit_key = :key AND amount <> :amount"
    if database.execute(change, {"key": key, "amount": str(amount)}).rowcount:
        print("credited" if amount else "reversed", key, amount, flush=True)
