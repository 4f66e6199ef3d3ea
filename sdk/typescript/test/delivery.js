import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";

const vectors = JSON.parse(readFileSync(new URL("../../vectors.json", import.meta.url), "utf8"));

export const secret = vectors.channel.key;
export const [payment] = vectors.deposits;

/** The options of a Request that is signed now. */
export function signed(body = JSON.stringify(payment.body)) {
  const t = Math.floor(Date.now() / 1000);
  const signature = createHmac("sha256", secret).update(`${t}.${body}`).digest("hex");
  return { method: "POST", body, headers: { "X-Webhook-Signature": `t=${t},v1=${signature}` } };
}
