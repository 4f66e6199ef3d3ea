import type { DepositState, Notification, Transaction } from "./bodies.js";
import { addressFormOn, assetForm, chainForm, hashForm } from "./forms.js";

/** What one address gained from outside the project in one asset in one transaction, fees aside. */
export interface Deposit {
  /**
   * `<chainGid>/<txid>/<address>/<assetGid>`. It is the same whatever the subscription, trigger, retry or block, and
   * however the indexer spelled its parts. Credit each key once.
   */
  key: string;
  chainGid: string;
  txid: string;
  address: string;
  assetGid: string;
  /** In the asset's smallest unit; above zero. */
  amount: bigint;
  /** The project's label for the address. */
  label: string;
}

type Published = Pick<Transaction, "chain_gid" | "txid" | "activity"> & { details?: object };

/** What a deposit is worth at its revision, in base units: its amount if it is confirmed, and otherwise 0. */
export function creditOf(deposit: DepositState): bigint {
  return deposit.state === "confirmed" ? BigInt(deposit.amount.base) : 0n;
}

/**
 * Returns the deposits that a notification tells of. What moved between the project's own addresses is none, and a
 * test, a notice, a reversal and an event have none.
 *
 * It does not say that they are confirmed, which depends on the subscription's trigger, nor when one is taken back.
 * To credit, use the `deposit` trigger and `creditOf`.
 */
export function deposits(notification: Notification): Deposit[] {
  if ("deposit" in notification) {
    return notification.is_test || creditOf(notification.deposit) === 0n ? [] : [fromState(notification.deposit)];
  }
  if (!("item" in notification)) return [];
  const hasNone = notification.version ? notification.is_test || notification.state : notification.is_test_message;
  return hasNone ? [] : workOut(notification.item, notification.references?.addresses ?? {});
}

/** Returns the deposits of a transaction from the API, whatever its `state`, in the order of their first entries. */
export function transactionDeposits(
  transaction: Published & { state?: unknown; deposits?: DepositState[] },
  labels: Record<string, string> = {},
): Deposit[] {
  // The server also knows which addresses were tracked when, and which payouts are deposits.
  if (transaction.state && transaction.deposits) {
    return transaction.deposits.map(fromState).filter(({ amount }) => amount > 0n);
  }
  return workOut(transaction, labels);
}

/** Returns a transaction's chain and txid as its deposits spell them. */
export function transactionId(transaction: Published): { chainGid: string; txid: string } {
  return { chainGid: chainForm(transaction.chain_gid), txid: hashForm(transaction.txid) };
}

function fromState({ key, chain_gid, txid, address, asset, amount, label }: DepositState): Deposit {
  return { key, chainGid: chain_gid, txid, address, assetGid: asset.gid, amount: BigInt(amount.base), label };
}

/** Each `amount` starts as the holding's flow with the outside: its net change, less what own addresses moved. */
function workOut(transaction: Published, labels: Record<string, string>): Deposit[] {
  const { chainGid, txid } = transactionId(transaction);
  const keyOf = (address: string, assetGid: string) =>
    `${chainGid}/${txid}/${addressFormOn(chainGid, address)}/${assetForm(assetGid)}`;
  const found = new Map<string, Deposit>();
  for (const entry of transaction.activity) {
    if (entry.entry_kind === "fee") continue;
    const key = keyOf(entry.address, entry.asset_gid);
    const address = addressFormOn(chainGid, entry.address);
    const assetGid = assetForm(entry.asset_gid);
    const deposit = found.get(key) ?? { key, chainGid, txid, address, assetGid, amount: 0n, label: "" };
    const delta = BigInt(entry.delta.base);
    // What a conversion takes counts as spent, or the same money could be credited in both assets.
    if ((entry as { is_conversion?: unknown }).is_conversion !== true || delta < 0n) deposit.amount += delta;
    if (Object.hasOwn(labels, entry.address)) deposit.label ||= labels[entry.address] ?? "";
    found.set(key, deposit);
  }
  const events = (transaction.details as { events?: unknown } | undefined)?.events;
  for (const event of Array.isArray(events) ? events.filter(isTransfer) : []) {
    const from = found.get(keyOf(event.from_address, event.asset_gid));
    const to = found.get(keyOf(event.to_address, event.asset_gid));
    if (!from || !to) continue;
    from.amount += BigInt(event.amount.base);
    to.amount -= BigInt(event.amount.base);
  }
  return takeOffSpending([...found.values()]);
}

function takeOffSpending(flows: Deposit[]): Deposit[] {
  const spent = new Map<string, bigint>();
  for (const { assetGid, amount } of flows) {
    if (amount < 0n) spent.set(assetGid, (spent.get(assetGid) ?? 0n) - amount);
  }
  for (const gain of flows.filter(({ amount }) => amount > 0n)) {
    const owed = spent.get(gain.assetGid) ?? 0n;
    const taken = owed < gain.amount ? owed : gain.amount;
    gain.amount -= taken;
    spent.set(gain.assetGid, owed - taken);
  }
  return flows.filter(({ amount }) => amount > 0n);
}

interface Transfer {
  kind: string;
  asset_gid: string;
  from_address: string;
  to_address: string;
  amount: { base: string };
}

/** Chainbell doesn't check events, so one may have any shape. */
function isTransfer(event: Partial<Transfer> | null): event is Transfer {
  const texts = [event?.kind, event?.asset_gid, event?.from_address, event?.to_address, event?.amount?.base];
  if (!texts.every((text) => typeof text === "string")) return false;
  return /transfer$/.test(event?.kind ?? "") && /^[0-9]+$/.test(event?.amount?.base ?? "");
}
