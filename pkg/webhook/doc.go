// Package webhook verifies and decodes the webhooks that Chainbell sends. It imports only the standard library.
//
// Chainbell has two webhook contracts, and each has a handler, a verifier and a payload type:
//
//   - Channels notify of blockchain transactions: [Handler], [Verify] and [Notification].
//   - Outbound webhooks carry custody events: [OutboundHandler], [VerifyOutbound] and [OutboundEvent].
//
// Delivery is at least once and unordered, so drop repeated webhooks by event id. Two subscriptions tell of one deposit
// under two event ids, so credit by the keys that [Deposits] gives.
package webhook
