package layout

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const day = 24 * time.Hour

func streamConfigs() []jetstream.StreamConfig {
	queue := jetstream.WorkQueuePolicy
	// No stream of queued work has an age limit or discards old messages: either would drop unsent work.
	return []jetstream.StreamConfig{
		{Name: broker.StreamIngest, Subjects: []string{broker.PrefixIngest + ">"}, Retention: queue, MaxMsgs: 1_000_000, Discard: jetstream.DiscardNew},
		{Name: broker.StreamChains, Subjects: []string{broker.PrefixChain + ">"}},
		{Name: broker.StreamNotifications, Subjects: []string{broker.PrefixNotification + ">"}},
		{Name: broker.StreamOutcomes, Subjects: []string{broker.SubjectAttempts, broker.SubjectFailure}, Retention: queue},
		{
			Name:              broker.StreamRetries,
			Subjects:          []string{broker.PrefixRetryWait + ">", broker.SubjectDue},
			Retention:         queue,
			AllowMsgSchedules: true,
			AllowRollup:       true,
		},
		{Name: broker.StreamAudit, Subjects: []string{broker.PrefixAudit + ">"}, Retention: queue},
		{Name: broker.StreamAside, Subjects: []string{broker.SubjectAside}},
		{Name: broker.StreamOps, Subjects: []string{broker.PrefixOps + ">"}, MaxAge: 7 * day, MaxMsgs: 1_000_000},
	}
}

func bucketConfigs() []jetstream.KeyValueConfig {
	return []jetstream.KeyValueConfig{
		{Bucket: broker.BucketCatalog},
		{Bucket: broker.BucketIdempotency, TTL: 31 * day},
		{Bucket: broker.BucketLeases, TTL: broker.LeaseTTL},
		{Bucket: broker.BucketRates, TTL: time.Minute},
		{Bucket: broker.BucketSessions, TTL: 7 * day},
	}
}
