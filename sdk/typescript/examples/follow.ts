// Credits what the changes feed says is confirmed, and exits. Beside a receiver, it finds what that missed.
// It reads CHAINBELL_API_URL, CHAINBELL_API_KEY and DATABASE_URL.
import { Client, transactionDeposits } from "chainbell";
import { createTables, credit, database } from "./ledger.ts";

const chainbell = new Client({ url: process.env.CHAINBELL_API_URL ?? "", key: process.env.CHAINBELL_API_KEY ?? "" });

const customers = new Map<string, string>();
for await (const { value, label } of chainbell.list("/v1/addresses", { query: { limit: 100 } })) {
  customers.set(value, label);
}
console.log("following", customers.size, "addresses");

await createTables();
const { rows } = await database.query<{ cursor: string | null }>("SELECT cursor FROM feed");
for await (const { items, cursor } of chainbell.changes(rows[0].cursor ?? undefined)) {
  for (const transaction of items.filter(({ state }) => state === "confirmed")) {
    for (const deposit of transactionDeposits(transaction)) await credit(deposit);
  }
  // After the credits: a crash between the two repeats the page, which credits nothing twice.
  await database.query("UPDATE feed SET cursor = $1", [cursor]);
}
