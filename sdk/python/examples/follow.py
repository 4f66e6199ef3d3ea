"""Brings the ledger up to date with the changes feed, and exits. Beside a receiver, it finds what that missed.

It reads CHAINBELL_API_URL, CHAINBELL_API_KEY and ledger.py's variables.
"""

import os

from ledger import apply, set_credit, transaction

from chainbell import Client, transaction_id

client = Client(os.environ["CHAINBELL_API_URL"], os.environ["CHAINBELL_API_KEY"])
print("following", sum(1 for _ in client.list_addresses(limit=100)), "addresses")

with transaction() as database:
    (cursor,) = database.execute("SELECT max(cursor) FROM feed").fetchone()
for page in client.changes(cursor):
    with transaction() as database:
        for item in page.items:
            for deposit in item["deposits"]:
                apply(database, deposit, is_from_feed=True)
            # A correction may have taken a deposit out of its transaction.
            kept = {deposit["key"] for deposit in item["deposits"]}
            credited = "SELECT deposit_key FROM credits WHERE chain_gid = ? AND txid = ?"
            for (key,) in database.execute(credited, transaction_id(item)).fetchall():
                if key not in kept:
                    set_credit(database, key, 0)
        database.execute("REPLACE INTO feed VALUES (1, ?)", (page.cursor,))
