package broker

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
)

const (
	// MaxPayload is what the broker must accept. It is a NATS server's default.
	MaxPayload = 1 << 20
	// LeaseTTL is how long a dead holder keeps a lease.
	LeaseTTL = 6 * time.Second

	// StreamCatalog is behind the catalog's bucket.
	StreamCatalog = "KV_" + BucketCatalog
)

// BucketStream names the stream behind a bucket.
func BucketStream(bucket string) string { return "KV_" + bucket }

// BucketPrefix starts the subjects of a bucket's keys.
func BucketPrefix(bucket string) string { return "$KV." + bucket + "." }

func buckets() []jetstream.KeyValueConfig {
	return append(bucketConfigs(), jetstream.KeyValueConfig{Bucket: BucketWitness})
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
	i := indexOf(configs, StreamCatalog)
	return slices.Concat(configs[:i], configs[i+1:], configs[i:i+1])
}

// bucketStreamConfig is made by hand because the client's own buckets let any replica answer a read, possibly with an
// old value.
func bucketStreamConfig(bucket jetstream.KeyValueConfig) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: BucketStream(bucket.Bucket), Subjects: []string{BucketPrefix(bucket.Bucket) + ">"},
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
func (b *Broker) ListStreams(ctx context.Context) (map[string]*jetstream.StreamInfo, []jetstream.StreamConfig, error) {
	listed, err := b.list(ctx, "STREAM.LIST")
	if err != nil {
		return nil, nil, b.Explain(fmt.Errorf("list the streams: %w", err))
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
	return strings.HasPrefix(strings.TrimPrefix(name, BucketStream("")), "CHAINBELL_")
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

// Plan fits a format's streams to the account, or names the limits that are too low. It changes nothing.
func (b *Broker) Plan(ctx context.Context, format int) (Plan, error) {
	stored, others, err := b.ListStreams(ctx)
	if err != nil {
		return Plan{}, err
	}
	// Replicas are never lowered, so a command run without --replicas can't weaken a cluster.
	if catalog := stored[StreamCatalog]; catalog != nil {
		b.replicas.Store(int64(max(b.cfg.Replicas, catalog.Config.Replicas)))
	}
	replicas := b.Replicas()
	info, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Plan{}, b.Explain(fmt.Errorf("read the account's limits: %w", err))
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
	budget := b.cfg.MaxStorage
	free := account.MaxStorage - beside.reserved
	if account.MaxStorage > 0 && (budget == 0 || free < budget) {
		budget = free
	}
	// An operator's command has no --max-storage, and leaves the sizes as they are.
	if catalog := stored[StreamCatalog]; budget == 0 && catalog != nil && catalog.Config.MaxBytes > 0 {
		budget = leastDivided
	}
	return Plan{account, format, account.fitFormat(format, budget), stored}, account.check(beside, budget)
}

// SetUp creates what is missing, and ends an upgrade. Replicas may run it together, and it may be cut short anywhere:
// each step either acts or finds its work done.
func (b *Broker) SetUp(ctx context.Context) error {
	b.format = Format
	return b.Retry(ctx, "set the broker up", func() error { return b.setUp(HideDeadline(ctx)) })
}

func (b *Broker) setUp(ctx context.Context) error {
	if err := b.CheckComplete(ctx); IsPermanent(err) && b.cfg.AcceptLoss {
		b.log.Error("going on without what is lost", "loss", err)
	} else if err != nil {
		return err
	}
	plan, err := b.Plan(ctx, Format)
	if err != nil {
		return err
	}
	b.divided = plan.Account.MaxBytesRequired
	b.maxAckPending.Store(int64(StricterLimit(wantedAckPending, plan.Account.MaxAckPending)))
	// A new installation makes its catalog first, so that streams without one are never an ordinary sight.
	order := plan.Wanted
	if plan.stored[StreamCatalog] == nil {
		slices.Reverse(order)
	}
	for _, cfg := range order {
		if err := b.ensureStream(ctx, cfg); err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Name, b.Explain(err))
		}
	}
	for _, cfg := range buckets() {
		b.buckets[cfg.Bucket], err = b.JS.KeyValue(ctx, cfg.Bucket)
		if err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Bucket, err)
		}
	}
	for _, queue := range Queues() {
		if _, err := b.consumer(ctx, queue); err != nil {
			return fmt.Errorf("set up consumer %s of %s: %w", queue.Name, queue.Stream, err)
		}
	}
	return nil
}

// CheckComplete refuses an installation that has lost a stream. It changes nothing.
func (b *Broker) CheckComplete(ctx context.Context) (err error) {
	b.Confirm(ctx, func() bool {
		err = b.checkComplete(ctx)
		return IsPermanent(err)
	})
	return cmp.Or(ctx.Err(), err)
}

func (b *Broker) checkComplete(ctx context.Context) error {
	// Reading the names on both sides of the catalog tells a loss from another replica's set-up in progress.
	before, err := b.streamNames(ctx)
	if err != nil {
		return err
	}
	var missing []string
	catalog, err := b.JS.Stream(ctx, StreamCatalog)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		if !before[StreamCatalog] && slices.ContainsFunc(Lasting(b.format), func(name string) bool { return before[name] }) {
			missing = []string{StreamCatalog}
		}
	case err != nil:
		return err
	case catalog.CachedInfo().State.LastSeq > 0 && formatOf(catalog.CachedInfo().Config) == b.format:
		after, err := b.streamNames(ctx)
		if err != nil {
			return err
		}
		missing = slices.DeleteFunc(Lasting(b.format), func(name string) bool { return after[name] })
	}
	if len(missing) > 0 {
		return Loss(fmt.Sprintf("the broker has lost %s, or a restore did not finish", strings.Join(missing, ", ")))
	}
	return nil
}

func (b *Broker) streamNames(ctx context.Context) (map[string]bool, error) {
	names := map[string]bool{}
	list := b.JS.StreamNames(ctx)
	for name := range list.Name() {
		names[name] = true
	}
	if err := list.Err(); err != nil {
		// A server without JetStream says so only when asked about the account.
		if _, cause := b.Account(ctx); IsPermanent(cause) {
			return nil, cause
		}
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	return names, nil
}

// Explain names the setting behind the errors that waiting won't cure.
func (b *Broker) Explain(err error) error {
	const replicasNeedCluster, invalidJSON = 10074, 10025
	switch {
	case HasCode(err, replicasNeedCluster):
		return Permanent(fmt.Errorf("--replicas %d needs a cluster: %w", b.cfg.Replicas, err))
	case HasCode(err, invalidJSON):
		return Permanent(
			fmt.Errorf("a server of the broker is too old; Chainbell needs nats-server %d.%d or later: %w", leastMajor, leastMinor, err),
		)
	case HasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount):
		return Permanent(fmt.Errorf("the broker at --nats-url must run with JetStream: %w", err))
	}
	return err
}

func (b *Broker) ensureStream(ctx context.Context, cfg jetstream.StreamConfig) error {
	cfg.Replicas = b.Replicas()
	cfg.Metadata = FormatStamp(Format)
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
	if formatOf(stored) < Format || stored.Replicas < cfg.Replicas || stored.MaxBytes < cfg.MaxBytes && cfg.MaxBytes > 0 {
		stream, err = b.JS.UpdateStream(ctx, updated(stored, cfg))
		if err != nil {
			return err
		}
	}
	b.streams.Store(cfg.Name, stream)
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
	return cfg
}

func (b *Broker) consumer(ctx context.Context, queue Queue) (jetstream.Consumer, error) {
	consumer, err := b.JS.Consumer(ctx, queue.Stream, queue.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || err == nil && consumer.CachedInfo().Config.AckWait != AckWait {
		return b.configure(ctx, queue, AckWait)
	}
	return consumer, err
}

func (b *Broker) configure(ctx context.Context, queue Queue, ackWait time.Duration) (jetstream.Consumer, error) {
	return b.MakeConsumer(ctx, queue.Stream, jetstream.ConsumerConfig{
		Durable: queue.Name, FilterSubject: queue.Filter,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: wantedAckPending,
	})
}

// Reclaim frees what a process that has ended still holds: its leases, and the messages that it had not settled. It is
// for a broker that no other process can be using, where it saves waiting for both to expire.
func (b *Broker) Reclaim(ctx context.Context) error {
	var held []Queue
	for _, queue := range Queues() {
		info, err := b.QueueInfo(ctx, queue)
		if err == nil && info.NumAckPending > 0 {
			held = append(held, queue)
			_, err = b.configure(ctx, queue, time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	if len(held) > 0 {
		// The server looks for overdue messages 100 ms after the ack wait changes.
		Sleep(ctx, 250*time.Millisecond)
	}
	for _, queue := range held {
		if _, err := b.consumer(ctx, queue); err != nil {
			return err
		}
	}
	return b.Stream(BucketStream(BucketLeases)).Purge(ctx)
}

// HasCode reports whether JetStream refused with one of the codes.
func HasCode(err error, codes ...jetstream.ErrorCode) bool {
	var api *jetstream.APIError
	if !errors.As(err, &api) {
		return false
	}
	for _, code := range codes {
		if api.ErrorCode == code {
			return true
		}
	}
	return false
}
