"""Credits what the changes feed says is confirmed, and exits. Beside a receiver, it finds what that missed.

It reads CHAINBELL_API_URL, CHAINBELL_API_KEY and DATABASE_PATH.
"""

import os

from ledger import credit, transaction

from chainbell import Client, transaction_deposits

client = Client(os.environ["CHAINBELL_API_URL"], os.environ["CHAINBELL_API_KEY"])
customers = {address["value"]: address["label"] for address in client.list_addresses(limit=100)}
print("following", len(customers), "addresses")

with transaction() as database:
    (cursor,) = database.execute("SELECT max(cursor) FROM feed").fetchone()
for page in client.changes(cursor):
    with transaction() as database:
        for item in page.items:
            for deposit in transaction_deposits(item) if item["state"] == "confirmed" else []:
                credit(database, deposit)
        database.execute("REPLACE INTO feed VALUES (1, ?)", (page.cursor,))
