import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";
import { deposits, handler, outboundHandler } from "../dist/index.js";
import { payment, secret, signed } from "./delivery.js";

const request = (options) => new Request("http://127.0.0.1/", options);

test("only a signed delivery is handled", async () => {
  const keys = [];
  const handle = handler(secret, async (notification) => keys.push(deposits(notification)[0].key));
  for (const [status, options] of [
    [405, { method: "GET" }],
    [401, { method: "POST" }],
    [401, { ...signed(), body: "{}" }],
    [413, { ...signed(), body: new Uint8Array((64 << 20) + 1) }],
    [204, signed()],
  ]) {
    assert.equal((await handle(request(options))).status, status);
  }
  assert.deepEqual(keys, [payment.deposits[0].key]);
});

test("a failure is never answered with 2xx", async () => {
  await assert.rejects(handler(secret, () => Promise.reject(new Error("no database")))(request(signed())), /database/);
  await assert.rejects(handler("", () => {})(request(signed())), /secret is empty/);
});

test("an outbound delivery", async () => {
  const body = '{"eventType":"webhook.test","data":{}}';
  const headers = { "X-Webhook-Signature": createHmac("sha256", secret).update(body).digest("hex") };
  const types = [];
  const handle = outboundHandler(secret, (event) => types.push(event.eventType));
  assert.equal((await handle(request({ method: "POST", body, headers }))).status, 204);
  assert.equal((await handle(request(signed(body)))).status, 401);
  assert.deepEqual(types, ["webhook.test"]);
});
