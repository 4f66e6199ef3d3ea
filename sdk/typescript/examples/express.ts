// An Express receiver. It reads WEBHOOK_SECRET, HOST and PORT, and ledger.ts's variables.
import { parseNotification, VerificationError, verify } from "chainbell";
import express from "express";
import { handle } from "./ledger.ts";

const app = express();

// The signature is of the raw bytes, so this route must come before any express.json().
app.post("/webhook", express.raw({ type: "application/json", limit: "64mb" }), async (request, response) => {
  try {
    verify(request.body ?? "", request.get("X-Webhook-Signature"), process.env.WEBHOOK_SECRET ?? "");
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    response.sendStatus(401);
    return;
  }
  await handle(parseNotification(request.body));
  response.sendStatus(204);
});

app.listen(Number(process.env.PORT ?? 9000), process.env.HOST ?? "127.0.0.1");
