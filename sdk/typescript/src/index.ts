export type { components, operations, paths } from "./api.gen.js";
export * from "./bodies.js";
export { ApiError, type Changes, Client, type ClientOptions } from "./client.js";
export { creditOf, type Deposit, deposits, transactionDeposits, transactionId } from "./deposits.js";
export { handler, outboundHandler } from "./handler.js";
export { VerificationError, verify, verifyEd25519, verifyOutbound } from "./verify.js";
