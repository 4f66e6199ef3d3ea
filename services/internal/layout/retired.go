package layout

import (
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// What earlier formats had and this one lacks. Only an upgrade, a backup and a restore meet these.
const (
	StreamChecks = "CHAINBELL_CHECKS"
	StreamLanes  = "CHAINBELL_LANES"
	BucketResent = "CHAINBELL_RESENT"

	SubjectCheck = "chainbell.v1.check"
	PrefixLane   = "chainbell.v1.lane."

	// streamReserve held filler in format 1.
	streamReserve = "CHAINBELL_RESERVE"
)

// Retired names the streams that an upgrade empties and deletes.
func Retired() []string {
	return []string{StreamChecks, StreamLanes, broker.BucketStream(BucketResent)}
}

// layoutOf is layout as a format had it.
func layoutOf(format int) []jetstream.StreamConfig {
	configs := layout()
	if format == broker.Format {
		return configs
	}
	configs[indexOf(configs, broker.StreamNotifications)].Subjects = []string{broker.PrefixNotification + "*"}
	audit := indexOf(configs, broker.StreamAudit)
	configs = slices.Delete(configs, audit, audit+1)
	if format == 1 {
		witness := indexOf(configs, broker.BucketStream(broker.BucketWitness))
		configs = slices.Delete(configs, witness, witness+1)
	}
	return slices.Insert(configs, len(configs)-1,
		jetstream.StreamConfig{Name: StreamChecks, Subjects: []string{SubjectCheck}, Retention: jetstream.WorkQueuePolicy},
		jetstream.StreamConfig{Name: StreamLanes, Subjects: []string{PrefixLane + "*"}, Retention: jetstream.WorkQueuePolicy},
		bucketStreamConfig(jetstream.KeyValueConfig{Bucket: BucketResent, TTL: 90 * day}),
	)
}

// retiredShares were taken from what is now the notifications' share of a divided account.
var retiredShares = map[string]int64{StreamLanes: 12, StreamChecks: 4, broker.BucketStream(BucketResent): 1}

// fitFormat is fit for the streams of any format.
func (a Account) fitFormat(format int, budget int64) []jetstream.StreamConfig {
	if format == broker.Format {
		return a.fit(layout(), budget)
	}
	configs := a.fit(layoutOf(format), budget)
	if !a.MaxBytesRequired {
		return configs
	}
	notifications := &configs[indexOf(configs, broker.StreamNotifications)]
	unit := notifications.MaxBytes / shares[broker.StreamNotifications]
	for name, share := range retiredShares {
		// fit has given it one already.
		configs[indexOf(configs, name)].MaxBytes += (share - 1) * unit
		notifications.MaxBytes -= (share - 1) * unit
	}
	return configs
}

func indexOf(configs []jetstream.StreamConfig, name string) int {
	return slices.IndexFunc(configs, func(cfg jetstream.StreamConfig) bool { return cfg.Name == name })
}
