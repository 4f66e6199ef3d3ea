package producer

import "github.com/chainbell/chainbell/services/internal/telemetry"

var (
	kindTransaction = telemetry.Labels("kind", "transaction")
	kindHead        = telemetry.Labels("kind", "head")
	kindDrop        = telemetry.Labels("kind", "drop")
	kindEvent       = telemetry.Labels("kind", "event")

	// applied is the whole ingest rate: the API never sees what is published straight to JetStream.
	applied = telemetry.Counter("chainbell.records.applied", "Records that the producer took in, however they were published.",
		kindTransaction, kindHead, kindDrop, kindEvent)

	transactionsSetAside = telemetry.Counter(
		"chainbell.transactions.set_aside",
		"Transactions that were set aside, each of which may be a missed deposit.",
	)
	ignoredFinality = telemetry.Counter(
		"chainbell.heads.ignored_finality",
		"Heads whose finalized_height was above their own height, and so ignored.",
	)
)
