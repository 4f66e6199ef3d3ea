package producer

import "github.com/chainbell/chainbell/services/internal/telemetry"

var (
	kindTransaction = telemetry.Labels("kind", "transaction")
	kindHead        = telemetry.Labels("kind", "head")
	kindEvent       = telemetry.Labels("kind", "event")

	// applied is the whole ingest rate: the API never sees what is published straight to JetStream.
	applied = telemetry.Counter("chainbell.records.applied", "Records that the producer took in, however they were published.",
		kindTransaction, kindHead, kindEvent)
)
