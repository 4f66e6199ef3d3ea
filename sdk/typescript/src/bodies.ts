import type { components } from "./api.gen.js";
import { keepDigits } from "./json.js";

/** What an indexer published, with `activity` narrowed to the project's own addresses. */
export type Transaction = components["schemas"]["Transaction"];

/** Explains the ids in a transaction. */
export interface References {
  /** By asset id. Anyone can give a token any symbol, so identify it by `gid`. */
  tokens?: Record<string, { gid: string; symbol: string; name: string; decimals: number }>;
  blockchains?: Record<string, { gid: string; name: string; short_name: string; image_url: string }>;
  /** The project's labels, by address as `item` spells it. */
  addresses?: Record<string, string>;
}

/** A channel delivery. A channel that switches version goes on retrying older notifications in the old one. */
export type Notification =
  TransactionNotificationV1 | TransactionNotification | DepositNotification | EventNotification;

export interface TransactionNotificationV1 {
  version?: undefined;
  /** The same on every retry and resend. */
  event_id: string;
  subscription_id?: undefined;
  is_test_message: boolean;
  item: Transaction;
  references: References;
}

interface V2 {
  version: "v2";
  /** The same on every retry and resend. */
  event_id: string;
  /** Null in a test. */
  subscription_id: string | null;
  is_test: boolean;
}

export interface TransactionNotification extends V2 {
  item: Transaction;
  references: References;
  /** A rescan found the transaction, which may be old. */
  is_rescan?: boolean;
  /** Only in a notice, which an `orphaned` or `dropped` trigger sends to say that a transaction did not stand. */
  state?: "orphaned" | "dropped" | "included";
  reason?: "reorganisation" | "replaced" | "evicted" | "failed";
  replaced_by?: string;
}

/** A deposit as the server knows it. Keep the highest `revision` of each `key`. */
export type DepositState = components["schemas"]["Deposit"];

/** What a `deposit` trigger sends when a deposit is confirmed, and again if it is reversed or corrected. */
export interface DepositNotification extends V2 {
  deposit: DepositState;
  is_rescan?: boolean;
}

/** What an `event` trigger sends. */
export interface EventNotification extends V2 {
  event: OutboundEvent;
}

/** An event of one type. Write `OutboundEvent | Event<"mine", MyData>` for the types that your platform adds. */
export interface Event<Type extends string, Data> {
  eventType: Type;
  entityType: string;
  entityId: string;
  timestamp: string;
  data: Data;
}

/** An outbound (custody) delivery. Answer 2xx to a type that you don't know. */
export type OutboundEvent =
  | Event<"transaction.created", CustodyTransaction & { createdAt: string }>
  | Event<"transaction.status.updated", CustodyTransaction & StatusChange>
  | Event<"wallet.created", Wallet>
  | Event<"balance.updated", { vaultAccountId: string; assetId: string }>
  | Event<"invoice.updated" | "invoice.reversed", Invoice>
  | Event<"payout.updated", Payout>
  | Event<"channel.disabled", { channelId: string; name: string; reason: string }>
  | Event<"chain.stalled" | "chain.resumed", { chainGid: string; blockHeight: number; reason: string }>
  | Event<"balance.differs", BalanceDiffers>
  | Event<"webhook.test", Record<string, never>>;

/** The chain's figure less Chainbell's, which arose between two heights and which no rescan has explained. */
export interface BalanceDiffers {
  chainGid: string;
  address: string;
  assetGid: string;
  difference: { base: string; formatted?: string };
  fromHeight: number;
  toHeight: number;
}

/** Events may come out of order, so of each invoice or payout keep the highest `revision`. */
export type Invoice = components["schemas"]["Invoice"];
export type Payout = components["schemas"]["Payout"];

export type CustodyStatus =
  "Submitted" | "PendingSignature" | "Broadcasting" | "Confirming" | "Completed" | "Failed" | "Cancelled";

/** Amounts are decimal strings. */
export interface CustodyTransaction {
  transactionId: string;
  type: "Deposit" | "Withdrawal" | "InternalTransfer";
  status: CustodyStatus;
  vaultId: string;
  vaultExternalId?: string | null;
  vaultName: string;
  assetId: string;
  assetSymbol: string;
  assetNetwork: string;
  sourceWalletId?: string | null;
  destinationWalletId?: string | null;
  amount: string;
  sourceAddress: string;
  destinationAddress: string;
  destinationTag?: string | null;
  txHash?: string | null;
  networkFee?: string | null;
  feeCurrency?: string | null;
  amountUSD?: string | null;
  feeUSD?: string | null;
  note?: string | null;
}

export interface StatusChange {
  previousStatus: CustodyStatus;
  failureReason?: string | null;
  completedAt?: string | null;
}

export interface Wallet {
  walletId: string;
  vaultId: string;
  assetId: string;
  label?: string | null;
  depositAddress: string;
  depositTag?: string | null;
  status: "Active";
  createdAt: string;
}

/** Decodes a channel delivery that has been verified. A number that a `number` can't hold as spelled is a string. */
export function parseNotification(body: Uint8Array | ArrayBuffer | string): Notification {
  const notification = parse<Notification>(body);
  if (!notification?.event_id || !hasContent(notification)) {
    throw new SyntaxError("the body is not a channel's notification");
  }
  return notification;
}

function hasContent(notification: Notification): boolean {
  if ("deposit" in notification) return Boolean(notification.deposit?.key);
  return Boolean("event" in notification ? notification.event : notification.item?.txid);
}

/** Decodes an outbound delivery that has been verified. */
export function parseOutbound(body: Uint8Array | ArrayBuffer | string): OutboundEvent {
  const event = parse<OutboundEvent>(body);
  if (!event?.eventType) throw new SyntaxError("the body is not an outbound event");
  return event;
}

function parse<Body>(body: Uint8Array | ArrayBuffer | string): Body | null {
  return JSON.parse(keepDigits(typeof body === "string" ? body : new TextDecoder().decode(body)));
}
