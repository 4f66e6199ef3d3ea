package layout

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// The least that Chainbell needs of an account.
const (
	// leastConsumers is for each stream. Each process has one on the catalog.
	leastConsumers = 16
	// leastDivided gives the smallest stream room for one message of the largest size.
	leastDivided = 128 << 20
)

// Account is what the broker allows Chainbell, and what the account holds. A limit of 0 is none.
type Account struct {
	// MaxStorage, MaxStreamBytes and Used are bytes of one replica.
	MaxStorage, MaxStreamBytes, Used        int64
	MaxStreams, MaxConsumers, MaxAckPending int
	// MaxBytesRequired means that each stream must reserve its size.
	MaxBytesRequired bool
}

// accountOf picks the limits for streams with a number of replicas. A tier's storage limit is for one replica, and a
// plain account's for all together; use always counts all.
func accountOf(info *jetstream.AccountInfo, replicas int) (Account, error) {
	tier, divisor := info.Tier, int64(replicas)
	if len(info.Tiers) > 0 {
		// A consumer of one replica, such as a mirror's, counts in R1 whatever its stream has.
		for _, name := range []string{"R1", "R" + strconv.Itoa(replicas)} {
			var ok bool
			tier, ok = info.Tiers[name]
			if !ok || tier.Limits == (jetstream.AccountLimits{}) {
				return Account{}, broker.Permanent(
					fmt.Errorf("the NATS account has no %s tier, which Chainbell needs with --replicas %d", name, replicas),
				)
			}
		}
		divisor = 1
	}
	limits := tier.Limits
	if limits.MaxStore == 0 {
		return Account{}, broker.Permanent(fmt.Errorf("the NATS account may store nothing on disk with --replicas %d", replicas))
	}
	return Account{
		MaxStorage: max(limits.MaxStore, 0) / divisor, MaxStreamBytes: max(limits.StoreMaxStreamBytes, 0),
		Used:       int64(tier.Store) / int64(replicas),
		MaxStreams: max(limits.MaxStreams, 0), MaxConsumers: max(limits.MaxConsumers, 0), MaxAckPending: max(limits.MaxAckPending, 0),
		MaxBytesRequired: limits.MaxBytesRequired,
	}, nil
}

// ReadAccount reads the account's limits and use.
func ReadAccount(ctx context.Context, b *broker.Broker) (Account, error) {
	info, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Account{}, Explain(b, fmt.Errorf("read the account's limits: %w", err))
	}
	return accountOf(info, int(b.Stores.Replicas.Load()))
}

// neighbours are the streams in Chainbell's account that are not its own.
type neighbours struct {
	streams int
	// reserved is in the unit of Account.MaxStorage.
	reserved int64
}

// check names every limit that is too low. budget is the storage that the streams may divide.
func (a Account) check(others neighbours, budget int64) error {
	var problems []error
	atLeast := func(name string, limit, least int) {
		if limit > 0 && limit < least {
			problems = append(problems, fmt.Errorf("the NATS account's %s is %d, and Chainbell needs at least %d", name, limit, least))
		}
	}
	atLeast("max_streams", a.MaxStreams, len(layout())+others.streams)
	atLeast("max_consumers", a.MaxConsumers, leastConsumers)
	atLeast("max_ack_pending", a.MaxAckPending, broker.LeastAckPending)
	least := humanize.IBytes(leastDivided)
	switch {
	case !a.MaxBytesRequired:
	case a.MaxStorage == 0 && budget == 0:
		problems = append(
			problems,
			fmt.Errorf("the NATS account has max_bytes_required and no storage limit: give --max-storage, at least %s", least),
		)
	case budget < leastDivided:
		problems = append(
			problems,
			fmt.Errorf(
				"the NATS account has max_bytes_required, and its max_file and --max-storage leave %s for each replica: Chainbell needs at least %s",
				humanize.IBytes(uint64(max(budget, 0))),
				least,
			),
		)
	case a.MaxStreamBytes > 0 && a.MaxStreamBytes < leastDivided/8:
		problems = append(problems, fmt.Errorf("the NATS account's disk_max_stream_bytes is %s, and Chainbell needs at least %s",
			humanize.IBytes(uint64(a.MaxStreamBytes)), humanize.IBytes(leastDivided/8)))
	}
	if len(problems) > 0 {
		return broker.Permanent(errors.Join(problems...))
	}
	return nil
}

// shares divide the storage where each stream must reserve its size. A stream that is not listed has 1.
// An upgrade lowers no size, so a new stream takes its share from one that grows, and the total stays the same.
var shares = map[string]int64{
	broker.StreamIngest: 12, broker.StreamChains: 16, broker.StreamNotifications: 36, broker.StreamOutcomes: 10, broker.StreamRetries: 14,
	broker.StreamCatalog: 8, broker.BucketStream(broker.BucketIdempotency): 4,
}

// HasShare reports whether a stream gets more than the least of a divided storage.
func HasShare(stream string) bool { return shares[stream] > 0 }

// fit returns the streams' settings within the account's limits.
func (a Account) fit(configs []jetstream.StreamConfig, budget int64) []jetstream.StreamConfig {
	var total int64
	for _, cfg := range configs {
		total += max(shares[cfg.Name], 1)
	}
	for i := range configs {
		cfg := &configs[i]
		if !a.MaxBytesRequired {
			continue
		}
		cfg.MaxBytes = StricterLimit(budget/total*max(shares[cfg.Name], 1), a.MaxStreamBytes)
		// A full stream must refuse work, not drop the oldest. The server forbids that beside schedules: see spareTimers.
		if cfg.MaxAge == 0 && !cfg.AllowMsgSchedules {
			cfg.Discard = jetstream.DiscardNew
		}
	}
	return configs
}

// StricterLimit is the stricter of two limits, of which 0 is none.
func StricterLimit[T int | int64](a, b T) T {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
