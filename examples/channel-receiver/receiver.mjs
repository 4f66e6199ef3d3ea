// A receiver of channel webhooks, for Node.js 20 or later:
//
//   WEBHOOK_SECRET=vilna_whsec_... PORT=9000 node receiver.mjs
//
// It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.

// @ts-check
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const MAX_BODY_BYTES = 64 * 1024 * 1024;
const TOLERANCE_SECONDS = 300;

/**
 * @param {Buffer} body the raw bytes: parsing and serialising them again changes the signature
 * @param {string} header X-Webhook-Signature
 * @param {string} secret the whole secret, prefix included
 * @param {number} now Unix seconds
 * @returns {boolean}
 */
function verify(body, header, secret, now) {
  const entries = header.split(",").map((entry) => entry.trim());
  const times = entries.filter((entry) => entry.startsWith("t=")).map((entry) => entry.slice(2));
  if (!secret || times.length !== 1 || !/^[0-9]{1,18}$/.test(times[0])) return false;
  if (Math.abs(Math.floor(now) - Number(times[0])) > TOLERANCE_SECONDS) return false;

  const expected = createHmac("sha256", secret).update(`${times[0]}.`).update(body).digest();
  // There are two v1 entries during a rotation. timingSafeEqual throws on another length, so check the shape first.
  return entries
    .filter((entry) => /^v1=[0-9a-fA-F]{64}$/.test(entry))
    .some((entry) => timingSafeEqual(Buffer.from(entry.slice(3), "hex"), expected));
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {string} secret
 * @returns {Promise<number>} the status to answer with
 */
async function receive(request, secret) {
  if (request.method !== "POST") return 405;
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) return 413;
  /** @type {Buffer[]} */
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return 413;
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!verify(body, String(request.headers["x-webhook-signature"] ?? ""), secret, Date.now() / 1000)) return 401;

  /** @type {{event_id?: unknown}} */
  const notification = JSON.parse(body.toString());
  if (typeof notification.event_id !== "string") return 400;
  // A real receiver stores the notification here, with a unique key on event_id to drop repeats.
  // event_id equals X-Webhook-Event-Id, and unlike the header it is signed.
  console.log(`verified ${notification.event_id} ${request.headers["x-webhook-event"]}`);
  return 204;
}

const secret = process.env.WEBHOOK_SECRET;
if (!secret) {
  console.error("set WEBHOOK_SECRET to the channel's webhook_secret");
  process.exit(1);
}

const server = createServer({ requestTimeout: 10_000 }, async (request, response) => {
  // Any status but a 2xx makes Chainbell retry.
  response.statusCode = await receive(request, secret).catch(() => 400);
  response.end();
});
server.listen(Number(process.env.PORT || 9000), process.env.HOST || "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on ${port}`);
});
