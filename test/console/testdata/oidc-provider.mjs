#!/usr/bin/env node
// An OpenID Connect provider for the single sign-on tests. It signs in any email, and calls it verified unless told not to.
// Usage: test-oidc-provider HOST:PORT CLIENT_ID CLIENT_SECRET REDIRECT_URL...
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [address, client_id, client_secret, ...redirect_uris] = process.argv.slice(2);
const issuer = new URL(`http://${address}`);

const provider = new Provider(issuer.origin, {
  clients: [{ client_id, client_secret, redirect_uris }],
  claims: { email: ["email", "email_verified"] },
  pkce: { required: () => true },
  // The library's own pages load a font from another host.
  features: { devInteractions: { enabled: false } },
  renderError: (ctx, out) => { ctx.body = out; },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...JSON.parse(decodeURIComponent(accountId)) }) }),
});

async function interact(req, res) {
  if (req.method === "GET") {
    res.setHeader("Content-Type", "text/html");
    res.end(`<!doctype html><link rel="icon" href="data:,"><form method="post">
      <label for="email">Your email</label><input id="email" name="email">
      <button name="as" value="verified">Go on verified</button>
      <button name="as" value="unverified">Go on unverified</button>
      <button name="as" value="nobody">Turn back</button></form>`);
    return;
  }
  const form = new URLSearchParams(await text(req));
  if (form.get("as") === "nobody") {
    await provider.interactionFinished(req, res, { error: "access_denied" });
    return;
  }
  const accountId = encodeURIComponent(JSON.stringify({ email: form.get("email"), email_verified: form.get("as") === "verified" }));
  const grant = new provider.Grant({ accountId, clientId: client_id });
  grant.addOIDCScope("openid email");
  await provider.interactionFinished(req, res, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const protocol = provider.callback();
createServer((req, res) => {
  // Without its session the provider asks every time, so one browser can be several people.
  req.headers.cookie = req.headers.cookie?.replace(/(^|; )_session[^;]*/g, "");
  return req.url.startsWith("/interaction/") ? interact(req, res) : protocol(req, res);
}).listen(Number(issuer.port), issuer.hostname, () => console.log(`listening on ${issuer.origin}`));
