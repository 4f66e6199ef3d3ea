import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Client } from "../dist/index.js";

// These are the answers that a real server doesn't give on request. test/sdk has the rest.
async function serve(t, answer) {
  const urls = [];
  const server = createServer((request, response) => {
    urls.push(request.url);
    answer(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { urls, url: `http://127.0.0.1:${server.address().port}` };
}

test("a redirect is not followed", async (t) => {
  const { url, urls } = await serve(t, (response) => response.writeHead(307, { Location: "/elsewhere" }).end());
  await assert.rejects(new Client({ url: `${url}/v1/`, key: "k\n" }).api.GET("/v1/channels"), { status: 307 });
  assert.deepEqual(urls, ["/v1/channels"]);
});

test("a refusal has its problem and Retry-After", async (t) => {
  const headers = { "Content-Type": "application/problem+json", "Retry-After": "2" };
  const { url } = await serve(t, (response) => response.writeHead(503, headers).end('{"detail":"full"}'));
  const want = { name: "ApiError", status: 503, message: "503: full", retryAfter: "2" };
  await assert.rejects(new Client({ url, key: "k" }).api.GET("/v1/channels"), want);
});

test("a path's value can't name another route", async (t) => {
  const { url, urls } = await serve(t, (response) => response.writeHead(204).end());
  const remove = (value) =>
    new Client({ url, key: "k" }).api.DELETE("/v1/addresses/{value}", { params: { path: { value } } });
  for (const value of ["", ".", "..", undefined]) await assert.rejects(remove(value), /value of .* is empty/);
  await remove("a/../b?c");
  assert.deepEqual(urls, ["/v1/addresses/a%2F..%2Fb%3Fc"]);
});

test("no number is rounded", async (t) => {
  const headers = { "Content-Type": "application/json" };
  const { url } = await serve(t, (response) => response.writeHead(200, headers).end('{"n":9007199254740993}'));
  assert.deepEqual((await new Client({ url, key: "k" }).api.GET("/v1/stats")).data, { n: "9007199254740993" });
});

test("a server that hangs is given up", async (t) => {
  const { url } = await serve(t, () => {});
  await assert.rejects(new Client({ url, key: "k", timeoutMs: 50 }).api.GET("/v1/channels"), { name: "TimeoutError" });
});
