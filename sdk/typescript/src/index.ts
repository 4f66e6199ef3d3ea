export type { components, operations, paths } from "./api.gen.js";
export * from "./bodies.js";
export { ApiError, type Changes, Client, type ClientOptions } from "./client.js";
export { type Deposit, deposits, transactionDeposits } from "./deposits.js";
export { handler, outboundHandler } from "./handler.js";
export { VerificationError, verify, verifyEd25519, verifyOutbound } from "./verify.js";
