// Package webhook verifies and decodes the webhooks that Chainbell sends. It imports only the standard library.
//
// Chainbell has two webhook contracts, and each has a handler, a verifier and a payload type:
//
//   - Channels notify of blockchain transactions: [Handler], [Verify] and [Notification].
//   - Outbound webhooks carry custody events: [OutboundHandler], [VerifyOutbound] and [OutboundEvent].
//
// Delivery is at least once and unordered, so drop repeats by event id. A webhook is a notice, not the truth: check
// the state before an irreversible act.
package webhook
