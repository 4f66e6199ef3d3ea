import type { Notification, Transaction } from "./bodies.js";
import { addressFormOn, assetForm, chainForm, hashForm } from "./forms.js";

/** One address's net gain in one asset in one transaction, fees aside. */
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

/**
 * Returns the deposits that a notification tells of. A test, a notice and an event have none.
 *
 * It does not say that they are confirmed: that depends on the trigger of the subscription that sent it.
 */
export function deposits(notification: Notification): Deposit[] {
  if (!("item" in notification)) return [];
  const hasNone = notification.version ? notification.is_test || notification.state : notification.is_test_message;
  return hasNone ? [] : transactionDeposits(notification.item, notification.references?.addresses);
}

/** Returns the deposits of a transaction from the API, whatever its `state`, in the order of their first entries. */
export function transactionDeposits(
  transaction: Pick<Transaction, "chain_gid" | "txid" | "activity">,
  labels: Record<string, string> = {},
): Deposit[] {
  const [chainGid, txid] = [chainForm(transaction.chain_gid), hashForm(transaction.txid)];
  const found = new Map<string, Deposit>();
  for (const entry of transaction.activity) {
    if (entry.entry_kind === "fee") continue;
    const [address, assetGid] = [addressFormOn(chainGid, entry.address), assetForm(entry.asset_gid)];
    const key = `${chainGid}/${txid}/${address}/${assetGid}`;
    const deposit = found.get(key) ?? { key, chainGid, txid, address, assetGid, amount: 0n, label: "" };
    deposit.amount += BigInt(entry.delta.base);
    if (Object.hasOwn(labels, entry.address)) deposit.label ||= labels[entry.address] ?? "";
    found.set(key, deposit);
  }
  return [...found.values()].filter((deposit) => deposit.amount > 0n);
}
