// A record is delivered as its indexer spelled it, so a deposit's key needs the rules by which Chainbell tells that two
// spellings are one thing. ../../vectors.json holds them equal to the server's.

import { sha256 } from "@noble/hashes/sha2.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { bech32, bech32m, createBase58check } from "@scure/base";

const invisible = String.raw`[\p{White_Space}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]+`;
const padding = new RegExp(`^${invisible}|${invisible}$`, "gu");
// Shorter text with no 0x may be base58.
const hexAddress = /^(0x[0-9a-f]+|[0-9a-f]{40,})$/;
const capitalised = /^((BC|TB|BCRT|LTC|TLTC|RLTC)1|BITCOINCASH:)/;
const linkSchemes = ["ethereum", "eth", "eip155", "bitcoin", "bip122", "litecoin", "dogecoin", "solana", "tron"];
const tronMainnets = ["tron:728126428", "tron:0x2b6653dc"];
const base58check = createBase58check(sha256);
/** For Litecoin's networks, the bytes that start a script's older and newer address. */
const scriptVersions = new Map([
  ["bip122:12a765e31ffd4059bada1e25190f6e98", { older: 0x05, newer: 0x32 }],
  ["bip122:4966625a4b2851d9fdee139e56211a0d", { older: 0xc4, newer: 0x3a }],
  ["bip122:530827f38f93b43ed12af0b3ad25a288", { older: 0xc4, newer: 0x3a }],
]);

export function hashForm(hash: string): string {
  return /^(0x)?[0-9a-f]+$/i.test(hash) ? hash.toLowerCase() : hash;
}

export function chainForm(gid: string): string {
  const form = gid.replace(/(?<=^(?:tron|bip122):).*/, hashForm);
  return tronMainnets.includes(form) ? "tron:mainnet" : form;
}

/** Takes a CAIP-19 id: `<chain>/<namespace>:<reference>`, and perhaps `/<token>`. */
export function assetForm(gid: string): string {
  const [, chain, namespace, reference = "", token] = /^([^/]*)\/([^:]*):([^/]*)(?:\/(.*))?$/s.exec(gid) ?? [];
  if (chain === undefined) return gid;
  const standard = namespace === "bep20" && chain.startsWith("eip155:") ? "erc20" : namespace;
  return `${chainForm(chain)}/${standard}:${hashForm(addressForm(reference))}${token ? `/${hashForm(token)}` : ""}`;
}

export function addressForm(text: string): string {
  const bare = unwrap(text.replace(padding, ""));
  const lower = bare.toLowerCase();
  if (/^[0-9a-f]{40}$/.test(lower)) return `0x${lower}`;
  if (/^41[0-9a-f]{40}$/.test(lower)) return base58check.encode(hexToBytes(lower));
  const ignoresCase =
    hexAddress.test(lower) || isBech32(lower) || (capitalised.test(bare) && bare === bare.toUpperCase());
  return ignoresCase ? lower : bare;
}

/** Takes a chain's id in its one form. On Litecoin, a script's `3…` address is its `M…` address. */
export function addressFormOn(chain: string, text: string): string {
  const form = addressForm(text);
  const versions = scriptVersions.get(chain);
  if (!versions) return form;
  try {
    const [version, ...hash] = base58check.decode(form);
    const isOlder = version === versions.older && hash.length === 20;
    return isOlder ? base58check.encode(Uint8Array.of(versions.newer, ...hash)) : form;
  } catch {
    return form; // It is not base58, or its checksum fails.
  }
}

function isBech32(lower: string): boolean {
  return /^[!-~]+$/.test(lower) && [bech32, bech32m].some((codec) => codec.decodeUnsafe(lower, false) !== undefined);
}

/** Takes the address out of a payment link or an account id. */
function unwrap(text: string): string {
  const [path, query] = cut(text, "?");
  const [scheme = "", ...rest] = path.split(":");
  const target = rest.at(-1)?.replace(padding, "").replace(/^\/\//, "");
  if (target === undefined) return text;
  if (!linkSchemes.includes(scheme.toLowerCase())) {
    // Wallets put a short name of the chain in front (EIP-3770).
    return rest.length === 1 && !query && /^0x[0-9a-f]{40}$/i.test(target) ? target : text;
  }
  const [account, call] = cut(target, "/");
  // A link that calls a token's contract has the payee as a parameter (EIP-681).
  if (call) {
    const payee = (new URLSearchParams(query).get("address") ?? "").replace(padding, "");
    return payee.includes(":") ? "" : payee;
  }
  return cut(account.replace(/^pay-/, ""), "@")[0].replace(padding, "");
}

function cut(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}
