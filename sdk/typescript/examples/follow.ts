// Brings the ledger up to date with the changes feed, and exits. Beside a receiver, it finds what that missed.
// It reads CHAINBELL_API_URL, CHAINBELL_API_KEY and ledger.ts's variables.
import { Client, transactionId } from "chainbell";
import { apply, createTables, database } from "./ledger.ts";

const chainbell = new Client({ url: process.env.CHAINBELL_API_URL ?? "", key: process.env.CHAINBELL_API_KEY ?? "" });

let addresses = 0;
for await (const _ of chainbell.list("/v1/addresses", { query: { limit: 100 } })) addresses++;
console.log("following", addresses, "addresses");

await createTables();
const { rows } = await database.query<{ cursor: string | null }>("SELECT cursor FROM feed");
for await (const { items, cursor } of chainbell.changes(rows[0].cursor ?? undefined)) {
  for (const transaction of items) {
    for (const deposit of transaction.deposits) await apply(deposit, true);
    // A correction may have taken a deposit out of its transaction.
    const { chainGid, txid } = transactionId(transaction);
    const removed = await database.query<{ deposit_key: string }>(
      `UPDATE credits SET amount = 0 WHERE chain_gid = $1 AND txid = $2 AND deposit_key <> ALL($3) AND amount <> 0
       RETURNING deposit_key`,
      [chainGid, txid, transaction.deposits.map(({ key }) => key)],
    );
    for (const { deposit_key } of removed.rows) console.log("reversed", deposit_key, "0");
  }
  // After the credits: a crash between the two repeats the page, which changes nothing twice.
  await database.query("UPDATE feed SET cursor = $1", [cursor]);
}
