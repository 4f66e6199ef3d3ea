// Package layout says which streams Chainbell has in each format, fits them to the broker's limits, and sets them up.
package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/jsapi"
)

func buckets() []jetstream.KeyValueConfig {
	return append(bucketConfigs(), jetstream.KeyValueConfig{Bucket: broker.BucketWitness})
}

// Streams names every stream of a format, those behind the buckets included.
func Streams(format int) (names []string) {
	for _, cfg := range layoutOf(format) {
		names = append(names, cfg.Name)
	}
	return names
}

// layout is every stream, those behind the buckets included. The catalog is last.
func layout() []jetstream.StreamConfig {
	configs := streamConfigs()
	for _, bucket := range buckets() {
		configs = append(configs, bucketStreamConfig(bucket))
	}
	i := indexOf(configs, broker.StreamCatalog)
	return slices.Concat(configs[:i], configs[i+1:], configs[i:i+1])
}

// bucketStreamConfig is made by hand because the client's own buckets let any replica answer a read, possibly with an
// old value.
func bucketStreamConfig(bucket jetstream.KeyValueConfig) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: broker.BucketStream(bucket.Bucket), Subjects: []string{broker.BucketPrefix(bucket.Bucket) + ">"},
		MaxMsgsPerSubject: 1, MaxAge: bucket.TTL, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
	}
}

// Lasting names a format's streams whose loss would be a loss, with the catalog last. The others forget within a minute.
func Lasting(format int) (names []string) {
	for _, cfg := range layoutOf(format) {
		if cfg.MaxAge == 0 || cfg.MaxAge > time.Minute {
			names = append(names, cfg.Name)
		}
	}
	return names
}

// ListStreams returns Chainbell's streams by name, and the settings of the others.
func ListStreams(ctx context.Context, b *broker.Broker) (map[string]*jetstream.StreamInfo, []jetstream.StreamConfig, error) {
	listed, err := jsapi.List(ctx, b, "STREAM.LIST")
	if err != nil {
		return nil, nil, Explain(b, fmt.Errorf("list the streams: %w", err))
	}
	// Another program's stream may have had its only replica on a lost server, and must hold nothing up.
	at := slices.IndexFunc(listed.Missing, isOwnStream)
	if at >= 0 {
		return nil, nil, fmt.Errorf("list the streams: no server answers for %s", listed.Missing[at])
	}
	own := map[string]*jetstream.StreamInfo{}
	var others []jetstream.StreamConfig
	for _, info := range listed.Streams {
		if isOwnStream(info.Config.Name) {
			own[info.Config.Name] = info
		} else {
			others = append(others, info.Config)
		}
	}
	return own, others, nil
}

func isOwnStream(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, broker.BucketStream("")), "CHAINBELL_")
}

// Plan is the streams that Chainbell should have on this broker.
type Plan struct {
	Account Account
	Format  int
	// Wanted has their settings, with the catalog last.
	Wanted []jetstream.StreamConfig
	stored map[string]*jetstream.StreamInfo
}

// Stored names the streams of Chainbell that the broker has.
func (p Plan) Stored() []string { return slices.Sorted(maps.Keys(p.stored)) }

// MakePlan fits a format's streams to the account, or names the limits that are too low. It changes nothing.
func MakePlan(ctx context.Context, b *broker.Broker, format int) (Plan, error) {
	stored, others, err := ListStreams(ctx, b)
	if err != nil {
		return Plan{}, err
	}
	// Replicas are never lowered, so a command run without --replicas can't weaken a cluster.
	catalog := stored[broker.StreamCatalog]
	if catalog != nil {
		b.Stores.Replicas.Store(int64(max(b.Config.Replicas, catalog.Config.Replicas)))
	}
	replicas := int(b.Stores.Replicas.Load())
	info, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Plan{}, Explain(b, fmt.Errorf("read the account's limits: %w", err))
	}
	account, err := accountOf(info, replicas)
	if err != nil {
		return Plan{}, err
	}
	var beside neighbours
	for _, cfg := range others {
		if len(info.Tiers) > 0 && cfg.Replicas != replicas {
			continue
		}
		beside.streams++
		if cfg.Storage == jetstream.FileStorage && cfg.MaxBytes > 0 {
			beside.reserved += cfg.MaxBytes*int64(cfg.Replicas)/int64(replicas) + 1
		}
	}
	budget := b.Config.MaxStorage
	free := account.MaxStorage - beside.reserved
	if account.MaxStorage > 0 && (budget == 0 || free < budget) {
		budget = free
	}
	// An operator's command has no --max-storage, and leaves the sizes as they are.
	if budget == 0 && catalog != nil && catalog.Config.MaxBytes > 0 {
		budget = leastDivided
	}
	return Plan{account, format, account.fitFormat(format, budget), stored}, account.check(beside, budget)
}

// Open is Dial and SetUp, for a broker that no older release is using. Processes open theirs with package migrate.
func Open(ctx context.Context, cfg broker.Config) (*broker.Broker, error) {
	b, err := broker.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := SetUp(ctx, b); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// SetUp creates what is missing, and ends an upgrade. Replicas may run it together, and it may be cut short anywhere:
// each step either acts or finds its work done.
func SetUp(ctx context.Context, b *broker.Broker) error {
	b.Stores.Format = broker.Format
	return b.Retry(ctx, "set the broker up", func() error { return setUp(broker.HideDeadline(ctx), b) })
}

func setUp(ctx context.Context, b *broker.Broker) error {
	if err := CheckComplete(ctx, b); broker.IsPermanent(err) && b.Config.AcceptLoss {
		b.Config.Logger.Error("going on without what is lost", "loss", err)
	} else if err != nil {
		return err
	}
	plan, err := MakePlan(ctx, b, broker.Format)
	if err != nil {
		return err
	}
	b.Stores.IsDivided = plan.Account.MaxBytesRequired
	b.Stores.MaxAckPending.Store(int64(StricterLimit(broker.WantedAckPending, plan.Account.MaxAckPending)))
	// A new installation makes its catalog first, so that streams without one are never an ordinary sight.
	order := plan.Wanted
	if plan.stored[broker.StreamCatalog] == nil {
		slices.Reverse(order)
	}
	for _, cfg := range order {
		if err := ensureStream(ctx, b, cfg); err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Name, Explain(b, err))
		}
	}
	for _, cfg := range buckets() {
		b.Stores.Buckets[cfg.Bucket], err = b.JS.KeyValue(ctx, cfg.Bucket)
		if err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Bucket, err)
		}
	}
	for _, queue := range broker.Queues() {
		if _, err := b.Consumer(ctx, queue); err != nil {
			return fmt.Errorf("set up consumer %s of %s: %w", queue.Name, queue.Stream, err)
		}
	}
	return nil
}

// CheckComplete refuses an installation that has lost a stream. It changes nothing.
func CheckComplete(ctx context.Context, b *broker.Broker) (err error) {
	Confirm(ctx, b, func() bool {
		err = checkComplete(ctx, b)
		return broker.IsPermanent(err)
	})
	return cmp.Or(ctx.Err(), err)
}

func checkComplete(ctx context.Context, b *broker.Broker) error {
	// Reading the names on both sides of the catalog tells a loss from another replica's set-up in progress.
	before, err := streamNames(ctx, b)
	if err != nil {
		return err
	}
	var missing []string
	catalog, err := b.JS.Stream(ctx, broker.StreamCatalog)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		if !before[broker.StreamCatalog] && slices.ContainsFunc(Lasting(b.Stores.Format), func(name string) bool { return before[name] }) {
			missing = []string{broker.StreamCatalog}
		}
	case err != nil:
		return err
	case catalog.CachedInfo().Config.Metadata[restoringKey] != "":
		return Loss("a restore did not finish")
	case catalog.CachedInfo().State.LastSeq > 0 && formatOf(catalog.CachedInfo().Config) == b.Stores.Format:
		after, err := streamNames(ctx, b)
		if err != nil {
			return err
		}
		missing = slices.DeleteFunc(Lasting(b.Stores.Format), func(name string) bool { return after[name] })
	}
	if len(missing) > 0 {
		return Loss(fmt.Sprintf("the broker has lost %s, or a restore did not finish", strings.Join(missing, ", ")))
	}
	return nil
}

func streamNames(ctx context.Context, b *broker.Broker) (map[string]bool, error) {
	names := map[string]bool{}
	list := b.JS.StreamNames(ctx)
	for name := range list.Name() {
		names[name] = true
	}
	if err := list.Err(); err != nil {
		// A server without JetStream says so only when asked about the account.
		_, cause := ReadAccount(ctx, b)
		if broker.IsPermanent(cause) {
			return nil, cause
		}
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	return names, nil
}

// Explain names the setting behind the errors that waiting won't cure.
func Explain(b *broker.Broker, err error) error {
	const replicasNeedCluster, invalidJSON = 10074, 10025
	switch {
	case broker.HasCode(err, replicasNeedCluster):
		return broker.Permanent(fmt.Errorf("--replicas %d needs a cluster: %w", b.Config.Replicas, err))
	case broker.HasCode(err, invalidJSON):
		return broker.Permanent(
			fmt.Errorf("a server of the broker is too old; Chainbell needs nats-server %d.%d or later: %w", broker.LeastMajor, broker.LeastMinor, err),
		)
	case broker.HasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount):
		return broker.Permanent(fmt.Errorf("the broker at --nats-url must run with JetStream: %w", err))
	}
	return err
}

func ensureStream(ctx context.Context, b *broker.Broker, cfg jetstream.StreamConfig) error {
	cfg.Replicas = int(b.Stores.Replicas.Load())
	cfg.Metadata = FormatStamp(broker.Format)
	stream, err := b.JS.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.JS.CreateStream(ctx, cfg)
	}
	if err != nil {
		return err
	}
	stored := stream.CachedInfo().Config
	if err := CheckFormat("the stream", stored.Metadata[formatKey]); err != nil {
		return err
	}
	// A size grows with the account's limit. Lowering one would drop messages.
	hasGrown := stored.Replicas < cfg.Replicas || stored.MaxBytes < cfg.MaxBytes && cfg.MaxBytes > 0
	// An unfinished restore gets this far only once its loss has been accepted.
	if formatOf(stored) < broker.Format || hasGrown || stored.Metadata[restoringKey] != "" {
		stream, err = b.JS.UpdateStream(ctx, updated(stored, cfg))
		if err != nil {
			return err
		}
	}
	b.Stores.Streams.Store(cfg.Name, stream)
	return nil
}

// updated applies Chainbell's settings, and keeps those that are the operator's, such as placement and compression.
func updated(stored, wanted jetstream.StreamConfig) jetstream.StreamConfig {
	cfg := stored
	cfg.Subjects = wanted.Subjects
	cfg.MaxAge = wanted.MaxAge
	cfg.MaxMsgs = wanted.MaxMsgs
	cfg.MaxMsgsPerSubject = wanted.MaxMsgsPerSubject
	cfg.Discard, cfg.AllowRollup, cfg.AllowMsgSchedules = wanted.Discard, wanted.AllowRollup, wanted.AllowMsgSchedules
	cfg.MaxConsumers, cfg.AllowAtomicPublish, cfg.AllowBatchPublish = wanted.MaxConsumers, wanted.AllowAtomicPublish, wanted.AllowBatchPublish
	cfg.Replicas, cfg.MaxBytes = max(stored.Replicas, wanted.Replicas), max(stored.MaxBytes, wanted.MaxBytes)
	cfg.Metadata = maps.Clone(stored.Metadata)
	maps.Copy(cfg.Metadata, wanted.Metadata)
	delete(cfg.Metadata, restoringKey)
	return cfg
}
