import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";

const toleranceSeconds = 300;
// Each Ed25519 check hashes the whole body, so a stranger's header must not buy thousands of them.
const maxEd25519Checks = 8;

/** A request's body exactly as it arrived. */
type RawBody = Uint8Array | ArrayBuffer | string;
/** The value of X-Webhook-Signature. */
type Header = string | null | undefined;

/** A delivery to refuse with 401. Any other error from a verifier means that the receiver is set up wrongly. */
export class VerificationError extends Error {
  override readonly name = "VerificationError";

  constructor(readonly reason: "timestamp" | "signature") {
    super(
      reason === "timestamp"
        ? "the signature's timestamp is missing, malformed or more than 300 seconds away"
        : "no signature matches the body",
    );
  }
}

/**
 * Checks a channel delivery, and throws a {@link VerificationError} if it is not Chainbell's. `secret` is the channel's
 * whole secret, prefix included. During a rotation either secret passes.
 */
export function verify(body: RawBody, header: Header, secret: string, now: Date = new Date()): void {
  const [mac, raw] = [keyed(secret), bytes(body)];
  const { prefix, signatures } = parseHeader(header, "v1", 32, now);
  const want = mac.update(prefix).update(raw).digest();
  if (!signatures.some((got) => equal(got, want))) throw new VerificationError("signature");
}

/** Like {@link verify}, with the hex public key of a channel that has the `ed25519` signature. **Await it.** */
export async function verifyEd25519(
  body: RawBody,
  header: Header,
  publicKey: string,
  now: Date = new Date(),
): Promise<void> {
  const [keyBytes] = decodeHex(publicKey, 32);
  if (!keyBytes) throw new TypeError("the public key is not 64 hex digits");
  const { prefix, signatures } = parseHeader(header, "v2", 64, now);
  const key = await crypto.subtle.importKey("raw", keyBytes, "Ed25519", false, ["verify"]);
  const signed = new Uint8Array(concatBytes(prefix, bytes(body)));
  for (const signature of signatures.slice(0, maxEd25519Checks)) {
    if (await crypto.subtle.verify("Ed25519", key, signature, signed)) return;
  }
  throw new VerificationError("signature");
}

/**
 * Checks an outbound delivery. `secret` is the signing secret as the API returned it, not decoded. No time is signed,
 * so a captured request stays valid: handle events idempotently.
 */
export function verifyOutbound(body: RawBody, header: Header, secret: string): void {
  const want = keyed(secret).update(bytes(body)).digest();
  if (!decodeHex(header ?? "", 32).some((got) => equal(got, want))) throw new VerificationError("signature");
}

function keyed(secret: string): ReturnType<typeof hmac.create> {
  // An unset variable must not become a key that anyone can sign with.
  if (!secret) throw new TypeError("the webhook secret is empty");
  return hmac.create(sha256, utf8ToBytes(secret));
}

function bytes(body: RawBody): Uint8Array {
  if (typeof body === "string") return utf8ToBytes(body);
  if (ArrayBuffer.isView(body)) return body;
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  throw new TypeError("the body must be the raw bytes of the request, not parsed JSON: in Express, use express.raw()");
}

/** Returns what is signed before the body, and the scheme's well-formed signatures. Two timestamps count as none. */
function parseHeader(
  header: Header,
  scheme: string,
  size: number,
  now: Date,
): { prefix: Uint8Array; signatures: Uint8Array<ArrayBuffer>[] } {
  const entries = (header ?? "").split(",").map((entry) => entry.trim());
  const values = (name: string): string[] =>
    entries.filter((entry) => entry.startsWith(`${name}=`)).map((entry) => entry.slice(name.length + 1));
  const [timestamp = "", ...others] = values("t");
  const isFresh = Math.abs(Number(timestamp) - Math.floor(now.getTime() / 1000)) <= toleranceSeconds;
  if (others.length > 0 || !/^\d+$/.test(timestamp) || !isFresh) throw new VerificationError("timestamp");
  return { prefix: utf8ToBytes(`${timestamp}.`), signatures: values(scheme).flatMap((hex) => decodeHex(hex, size)) };
}

/** Returns one value, or none if the text is not hex of that size. */
function decodeHex(text: string, size: number): Uint8Array<ArrayBuffer>[] {
  return text.length === 2 * size && /^[0-9a-f]*$/i.test(text) ? [new Uint8Array(hexToBytes(text))] : [];
}

/** Takes the same time wherever two values of one size differ. */
function equal(a: Uint8Array, b: Uint8Array): boolean {
  return a.reduce((difference, byte, i) => difference | (byte ^ (b[i] ?? 0)), 0) === 0;
}
