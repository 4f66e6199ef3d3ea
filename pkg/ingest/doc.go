// Package ingest publishes an indexer's transactions and heads, and a platform's outbound events, to Chainbell.
//
// Connect with [NewHTTP] or [NewJetStream], then give [Publisher.Publish] each block's transactions followed by its
// head. Publishing anything again is safe, so after an error or a crash, repeat the call or resume from [Client.Tip].
package ingest
