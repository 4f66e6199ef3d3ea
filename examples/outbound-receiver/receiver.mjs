// A receiver of outbound (custody) webhooks, for Node.js 20 or later:
//
//   WEBHOOK_SECRET=... PORT=9000 node receiver.mjs
//
// It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.

// @ts-check
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const MAX_BODY_BYTES = 8 * 1024 * 1024;

/**
 * @param {Buffer} body the raw bytes: parsing and serialising them again changes the signature
 * @param {string} header X-Webhook-Signature
 * @param {string} secret the text that the API returned, not decoded from base64
 * @returns {boolean}
 */
function verify(body, header, secret) {
  // timingSafeEqual throws on another length, so check the shape first.
  if (!secret || !/^[0-9a-fA-F]{64}$/.test(header)) return false;
  return timingSafeEqual(Buffer.from(header, "hex"), createHmac("sha256", secret).update(body).digest());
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
  if (!verify(body, String(request.headers["x-webhook-signature"] ?? ""), secret)) return 401;

  /** @type {{eventType?: unknown}} */
  const event = JSON.parse(body.toString());
  if (typeof event.eventType !== "string") return 400;
  // A real receiver stores the event here, with a unique key on the event id to drop repeats.
  console.log(`verified ${request.headers["x-webhook-event-id"]} ${event.eventType}`);
  return 204;
}

const secret = process.env.WEBHOOK_SECRET;
if (!secret) {
  console.error("set WEBHOOK_SECRET to the endpoint's signingSecret");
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
