package broker

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const day = 24 * time.Hour

func streamConfigs() []jetstream.StreamConfig {
	queue := jetstream.WorkQueuePolicy
	// No stream of queued work has an age limit or discards old messages: either would drop unsent work.
	return []jetstream.StreamConfig{
		{Name: StreamIngest, Subjects: []string{PrefixIngest + ">"}, Retention: queue, MaxMsgs: 1_000_000, Discard: jetstream.DiscardNew},
		{Name: StreamChains, Subjects: []string{PrefixChain + ">"}},
		{Name: StreamNotifications, Subjects: []string{PrefixNotification + ">"}},
		{Name: StreamOutcomes, Subjects: []string{SubjectAttempts, SubjectFailure}, Retention: queue},
		{
			Name:              StreamRetries,
			Subjects:          []string{PrefixRetryWait + ">", SubjectDue},
			Retention:         queue,
			AllowMsgSchedules: true,
			AllowRollup:       true,
		},
		{Name: StreamAudit, Subjects: []string{PrefixAudit + ">"}, Retention: queue},
		{Name: StreamAside, Subjects: []string{SubjectAside}},
		{Name: StreamOps, Subjects: []string{PrefixOps + ">"}, MaxAge: 7 * day, MaxMsgs: 1_000_000},
	}
}

func bucketConfigs() []jetstream.KeyValueConfig {
	return []jetstream.KeyValueConfig{
		{Bucket: BucketCatalog},
		{Bucket: BucketIdempotency, TTL: 31 * day},
		{Bucket: BucketLeases, TTL: LeaseTTL},
		{Bucket: BucketRates, TTL: time.Minute},
		{Bucket: BucketSessions, TTL: 7 * day},
	}
}

// Queues lists the shared queues.
func Queues() []Queue {
	return []Queue{
		QueueFirstAttempts, QueueOrdered, QueueDue, QueueFailures, QueueRecordBatches, QueueRecordDeferred, QueueRecordOutcomes,
		QueueRecordAudit,
	}
}
