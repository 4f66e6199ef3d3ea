// What the examples share: a ledger in PostgreSQL, at DATABASE_URL, that credits each deposit once.
import { type Deposit, deposits, type Notification } from "chainbell";
import pg from "pg";

export const database = new pg.Pool({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true });

let created = false;

/** A real ledger would have a migration for this. */
export async function createTables(): Promise<void> {
  if (created) return;
  await database.query(`
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS credits (deposit_key text PRIMARY KEY, address text, asset_gid text, amount numeric);
    CREATE TABLE IF NOT EXISTS feed AS SELECT NULL::text AS cursor`);
  created = true;
}

/** The subscriptions whose triggers wait long enough. Others only announce a deposit. */
const crediting = (process.env.CREDIT_SUBSCRIPTIONS ?? "").split(/[\s,]+/).filter(Boolean);

export async function handle(notification: Notification): Promise<void> {
  // A 500 keeps the webhook coming until this is mended.
  if (crediting.length === 0) throw new Error("set CREDIT_SUBSCRIPTIONS to the subscriptions that confirm a deposit");
  await createTables();
  for (const deposit of deposits(notification)) {
    if (crediting.includes(notification.subscription_id ?? "")) await credit(deposit);
    else console.log("seen", deposit.key);
  }
}

/** The primary key is what makes it happen once. Change a balance in one SQL transaction with this. */
export async function credit({ key, address, assetGid, amount }: Deposit): Promise<void> {
  const { rowCount } = await database.query(
    "INSERT INTO credits (deposit_key, address, asset_gid, amount) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    [key, address, assetGid, amount.toString()],
  );
  if (rowCount) console.log("credited", key, amount.toString());
}
