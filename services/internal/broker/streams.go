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
		{Name: StreamChecks, Subjects: []string{SubjectCheck}, Retention: queue},
		{Name: StreamNotifications, Subjects: []string{PrefixNotification + "*"}, AllowAtomicPublish: true, AllowBatchPublish: true},
		// The server's default allows 1,000 consumers a stream, and every dispatcher keeps a few hundred lanes.
		{Name: StreamLanes, Subjects: []string{PrefixLane + "*"}, Retention: queue, MaxConsumers: 10_000},
		{Name: StreamOutcomes, Subjects: []string{SubjectAttempts, SubjectFailure}, Retention: queue},
		{Name: StreamRetries, Subjects: []string{PrefixRetryWait + ">", SubjectDue}, Retention: queue, AllowMsgSchedules: true, AllowRollup: true},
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
		{Bucket: BucketResent, TTL: 90 * day},
		{Bucket: BucketSessions, TTL: 7 * day},
	}
}

// Queues lists the shared queues.
func Queues() []Queue {
	return []Queue{QueueFirstAttempts, QueueDue, QueueFailures, QueueRecordNotifications, QueueRecordAttempts, QueueRecordChains, QueueChecks, QueueOverflow}
}
