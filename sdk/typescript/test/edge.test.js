import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { EdgeVM } from "@edge-runtime/vm";
import { payment, secret, signed } from "./delivery.js";

test("an edge runtime, which has none of Node's modules, verifies a delivery", async () => {
  const bundle = execFileSync("bun", ["build", "dist/index.js", "--target=browser", "--format=cjs"], {
    encoding: "utf8",
    env: { ...process.env, DO_NOT_TRACK: "1" },
  });
  const answer = await new EdgeVM().evaluate(`(async () => {
    const module = {};
    (() => { ${bundle} })();
    const keys = [];
    const handle = module.exports.handler(${JSON.stringify(secret)}, (n) => keys.push(module.exports.deposits(n)[0].key));
    const response = await handle(new Request("http://127.0.0.1/", ${JSON.stringify(signed())}));
    return response.status + " " + keys;
  })()`);
  assert.equal(answer, `204 ${payment.deposits[0].key}`);
});
