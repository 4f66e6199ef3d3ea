import { type Notification, type OutboundEvent, parseNotification, parseOutbound } from "./bodies.js";
import { VerificationError, verify, verifyOutbound } from "./verify.js";

// Room for the largest transaction, of 16 MiB, with a label for each of its addresses.
const maxBodyBytes = 64 << 20;

type Handle<Body> = (body: Body, request: Request) => void | Promise<void>;
type Handler = (request: Request) => Promise<Response>;

/**
 * Makes a handler for Next, Bun and edge runtimes, which calls `handle` for each channel delivery that is Chainbell's.
 *
 * It answers 204 once `handle` has finished, 405 to anything but POST, 413 to a body over 64 MiB and 401 to a bad
 * signature. An error from `handle` is left to the runtime, whose 500 makes Chainbell retry.
 */
export function handler(secret: string, handle: Handle<Notification>): Handler {
  return receiver((body, header) => verify(body, header, secret), parseNotification, handle);
}

/** Like {@link handler}, for outbound deliveries. */
export function outboundHandler(secret: string, handle: Handle<OutboundEvent>): Handler {
  return receiver((body, header) => verifyOutbound(body, header, secret), parseOutbound, handle);
}

function receiver<Body>(
  check: (body: ArrayBuffer, header: string | null) => void,
  parse: (body: ArrayBuffer) => Body,
  handle: Handle<Body>,
): Handler {
  return async (request) => {
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { Allow: "POST" } });
    const body = await readBounded(request);
    if (!body) return new Response("the body is over 64 MiB", { status: 413 });
    try {
      check(body, request.headers.get("X-Webhook-Signature"));
    } catch (error) {
      if (error instanceof VerificationError) return new Response(error.message, { status: 401 });
      throw error;
    }
    await handle(parse(body), request);
    return new Response(null, { status: 204 });
  };
}

async function readBounded(request: Request): Promise<ArrayBuffer | undefined> {
  const reader = request.body?.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    size += read.value.length;
    if (size > maxBodyBytes) {
      await reader?.cancel();
      return undefined;
    }
    chunks.push(read.value);
  }
  return new Blob(chunks).arrayBuffer();
}
