// A route of Next's App Router. It reads WEBHOOK_SECRET, and ledger.ts's variables.
import { handler } from "chainbell";
import { handle } from "../../../ledger.ts";

export const POST = handler(process.env.WEBHOOK_SECRET ?? "", handle);
