// What the examples share: a ledger in PostgreSQL, at DATABASE_URL, with one row for each deposit. It credits the
// addresses whose label starts with "customer", in the assets of ACCEPTED_ASSETS, or else the listed ones.
import { creditOf, type DepositState, type Notification } from "chainbell";
import pg from "pg";

export const database = new pg.Pool({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true });

const acceptedAssets = (process.env.ACCEPTED_ASSETS ?? "").split(/[\s,]+/).filter(Boolean);

let created = false;

/** A real ledger would have a migration for this. */
export async function createTables(): Promise<void> {
  if (created) return;
  await database.query(`
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS credits (
      deposit_key text PRIMARY KEY, revision bigint, chain_gid text, txid text, address text, asset_gid text, amount numeric);
    CREATE INDEX IF NOT EXISTS credits_by_txid ON credits (txid);
    CREATE TABLE IF NOT EXISTS feed AS SELECT NULL::text AS cursor`);
  created = true;
}

export async function handle(notification: Notification): Promise<void> {
  if (!("deposit" in notification) || notification.is_test) return;
  await createTables();
  await apply(notification.deposit);
}

function isCreditable({ asset, label }: DepositState): boolean {
  const isAccepted = acceptedAssets.length > 0 ? acceptedAssets.includes(asset.gid) : asset.is_listed;
  return isAccepted && label.toLowerCase().startsWith("customer");
}

/**
 * Keeps the highest revision of each key. Change a balance by the difference, in one SQL transaction with this.
 * Only the feed may repeat a revision: a late webhook must not bring back a credit that the feed has taken away.
 */
export async function apply(deposit: DepositState, isFromFeed = false): Promise<void> {
  const { key, revision, chain_gid, txid, address, asset } = deposit;
  if (isCreditable(deposit)) {
    const values = [key, chain_gid, txid, address, asset.gid];
    await database.query("INSERT INTO credits VALUES ($1, 0, $2, $3, $4, $5, 0) ON CONFLICT DO NOTHING", values);
  }
  // One that was credited is reversed even if its address has been removed since.
  const amount = creditOf(deposit).toString();
  const { rows } = await database.query<{ was: string }>(
    `WITH before AS (
       SELECT amount FROM credits WHERE deposit_key = $1 AND (revision < $2 OR revision = $2 AND $4) FOR UPDATE)
     UPDATE credits SET revision = $2, amount = $3 FROM before WHERE deposit_key = $1 RETURNING before.amount AS was`,
    [key, revision, amount, isFromFeed],
  );
  if (rows.length > 0 && rows[0].was !== amount) console.log(amount === "0" ? "reversed" : "credited", key, amount);
  if (rows.length === 0 && !isCreditable(deposit)) console.log("passed over", key);
}
