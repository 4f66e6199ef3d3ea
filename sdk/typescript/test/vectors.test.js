import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { addressForm, assetForm, chainForm, hashForm } from "../dist/forms.js";
import * as chainbell from "../dist/index.js";

const vectors = JSON.parse(readFileSync(new URL("../../vectors.json", import.meta.url), "utf8"));
const verifiers = { channel: chainbell.verify, ed25519: chainbell.verifyEd25519, outbound: chainbell.verifyOutbound };

for (const [scheme, verify] of Object.entries(verifiers)) {
  const { key, cases } = vectors[scheme];
  const check = async (body, header, secret) => verify(body, header, secret, new Date(vectors.now * 1000));

  test(`${scheme} signatures`, async () => {
    const bytes = new TextEncoder().encode(vectors.body);
    for (const { name, header, result } of cases) {
      for (const body of [vectors.body, bytes, bytes.buffer, Buffer.from(vectors.body)]) {
        const got = await check(body, header, key).then(
          () => "ok",
          (error) => error.reason ?? error,
        );
        assert.equal(got, result, name);
      }
    }
  });

  test(`${scheme}: a receiver's own mistakes are named`, async () => {
    await assert.rejects(check(vectors.body, undefined, key), chainbell.VerificationError);
    await assert.rejects(check(vectors.body, cases[0].header, ""), TypeError);
    await assert.rejects(check(JSON.parse(vectors.body), cases[0].header, key), /raw bytes/);
  });
}

test("forms", () => {
  const forms = { addresses: addressForm, assets: assetForm, chains: chainForm, txids: hashForm };
  for (const [kind, formOf] of Object.entries(forms)) {
    for (const { given, form } of vectors[kind]) assert.equal(formOf(given), form);
  }
});

test("deposits", () => {
  for (const { name, body, deposits } of vectors.deposits) {
    const got = chainbell.deposits(chainbell.parseNotification(JSON.stringify(body)));
    assert.deepEqual(
      got.map(({ key, amount, label }) => ({ key, amount: String(amount), label })),
      deposits,
      name,
    );
    for (const d of got) assert.equal(d.key, [d.chainGid, d.txid, d.address, d.assetGid].join("/"));
  }
});

test("no number is rounded", () => {
  const long = "9".repeat(78);
  const body = `{"eventType":"x","data":[${long},9007199254740993,-9007199254740993,1.10,1e3,17,0.5,"\\" 1.10 \\\\",1e999]}`;
  const want = [long, "9007199254740993", "-9007199254740993", "1.10", "1e3", 17, 0.5, '" 1.10 \\', "1e999"];
  assert.deepEqual(chainbell.parseOutbound(body).data, want);
});

test("another kind of body is refused", () => {
  for (const body of ["", "null", "[]", "7", '{"event_id":"e"}', '{"event_id":"e","item":null}']) {
    assert.throws(() => chainbell.parseNotification(body), SyntaxError, body);
    assert.throws(() => chainbell.parseOutbound(body), SyntaxError, body);
  }
});
