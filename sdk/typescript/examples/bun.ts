// Bun and edge runtimes serve a default export, and take the same handler as Next.
import { POST } from "./next/app/webhook/route.ts";

export default { fetch: POST, hostname: process.env.HOST ?? "127.0.0.1", port: process.env.PORT ?? 9000 };
