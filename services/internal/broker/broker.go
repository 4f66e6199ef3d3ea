package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Format is the version of everything that Chainbell stores in the broker and the data directory.
	Format = 3
	// LeastMajor and LeastMinor are the oldest nats-server that will do.
	LeastMajor, LeastMinor = 2, 14
	// MaxPayload is what the broker must accept. It is a NATS server's default.
	MaxPayload = 1 << 20
	// LeaseTTL is how long a dead holder keeps a lease.
	LeaseTTL = 6 * time.Second
	// AckWait is how long a dead service's work waits before another replica gets it.
	AckWait = 20 * time.Second
	// RequestTimeout bounds one exchange with the broker.
	RequestTimeout = 5 * time.Second
)

// Config says how to reach the broker.
type Config struct {
	// URL may list several servers, separated by commas.
	URL string
	// Options carry credentials, TLS, or the way into an embedded server.
	Options []nats.Option
	// Replicas of each stream; 0 means 1.
	Replicas int
	// MaxStorage is the disk space, in bytes for one replica of everything, that Chainbell may fill. 0 leaves
	// only the account's limit.
	MaxStorage int64
	// AcceptLoss lets the start go on without what is damaged or missing.
	AcceptLoss bool
	// Acknowledged, if set, hears of what is stored before the publisher does.
	Acknowledged func(stream string, sequence uint64)
	// Process says who connects. Its id and format are filled in.
	Process Process
	Logger  *slog.Logger
}

// Broker is a connection to a JetStream that holds Chainbell's streams.
type Broker struct {
	Conn *nats.Conn
	JS   jetstream.JetStream

	// Config is what Dial was given, with its defaults filled in.
	Config Config
	Stores Stores
}

// Stores is what the broker has for Chainbell. Package layout fills it in.
type Stores struct {
	// Format is an earlier one only for an upgrade or a backup.
	Format int
	// Streams has a jetstream.Stream for each name.
	Streams sync.Map
	Buckets map[string]jetstream.KeyValue
	// Replicas is what the streams have, which may be more than was asked for.
	Replicas      atomic.Int64
	MaxAckPending atomic.Int64
	// IsDivided is set where each stream has a size of its own.
	IsDivided bool
}

// Dial connects, and changes nothing. It waits for a broker that isn't there yet, until ctx ends.
func Dial(ctx context.Context, cfg Config) (*Broker, error) {
	cfg.Replicas = max(cfg.Replicas, 1)
	cfg.Process.ID = rand.Text()
	cfg.Process.Format = Format
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if cfg.Acknowledged == nil {
		cfg.Acknowledged = func(string, uint64) {}
	}
	b := &Broker{Config: cfg, Stores: Stores{Format: Format, Buckets: map[string]jetstream.KeyValue{}}}
	b.Stores.Replicas.Store(int64(cfg.Replicas))
	b.Stores.MaxAckPending.Store(WantedAckPending)
	if err := b.Retry(ctx, "reach the broker", b.connect); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Broker) connect() error {
	options := append([]nats.Option{
		nats.Name(fmt.Sprintf("chainbell %s (format %d)", cmp.Or(b.Config.Process.Role, "command"), Format)),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// With no buffer, a publish fails at once while the broker is away, and its caller decides what follows.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(3 * time.Second),
		nats.FlusherTimeout(RequestTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				b.Config.Logger.Warn("lost the broker", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { b.Config.Logger.Info("the broker is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.Config.Logger.Warn("the broker reported an error", "error", err)
		}),
	}, b.Config.Options...)
	conn, err := nats.Connect(b.Config.URL, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return Permanent(fmt.Errorf("the broker refused the credentials of --nats-url or --nats-creds: %w", err))
	}
	if err != nil {
		return err
	}
	b.Conn = conn
	b.JS, err = jetstream.New(conn,
		jetstream.WithDefaultTimeout(RequestTimeout),
		jetstream.WithPublishAsyncTimeout(RequestTimeout),
		jetstream.WithPublishAsyncMaxPending(1<<16))
	if err == nil {
		err = checkServer(conn.ConnectedServerVersion(), conn.MaxPayload())
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// Close sends the acknowledgements still buffered, so that a clean stop repeats nothing, and disconnects.
func (b *Broker) Close() {
	if b.Conn.IsConnected() {
		if err := b.Conn.FlushTimeout(2 * time.Second); err != nil {
			b.Config.Logger.Warn("the last acknowledgements may not have reached the broker", "error", err)
		}
	}
	b.Conn.Close()
}

// Bucket returns one of the buckets named in this package.
func (b *Broker) Bucket(name string) jetstream.KeyValue { return b.Stores.Buckets[name] }

// Stream returns a handle for reading and purging. Use Info for the state: the handle's own Info isn't safe to share.
func (b *Broker) Stream(name string) jetstream.Stream {
	stream, _ := b.Stores.Streams.Load(name)
	return stream.(jetstream.Stream)
}

// LeaderStream reads a stream's state from its leader. While there is none, as on the minority's side of a partition, any
// replica answers, with what may be an old state.
func (b *Broker) LeaderStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := b.JS.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
		return nil, fmt.Errorf("it has no leader: %w", jetstream.ErrNoStreamResponse)
	}
	return stream, nil
}

// Info asks the stream's leader for its state.
func (b *Broker) Info(ctx context.Context, name string) (jetstream.StreamState, error) {
	stream, err := b.LeaderStream(ctx, name)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("read the state of %s: %w", name, err)
	}
	return stream.CachedInfo().State, nil
}

// Subjects counts the messages on each subject that matches the filter.
func (b *Broker) Subjects(ctx context.Context, name, filter string) (map[string]uint64, error) {
	stream, err := b.LeaderStream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("list the subjects of %s: %w", name, err)
	}
	if stream.CachedInfo().State.Msgs == 0 {
		return nil, nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, fmt.Errorf("list the subjects of %s: %w", name, err)
	}
	return info.State.Subjects, nil
}

// checkServer refuses a server that lacks what Chainbell relies on.
func checkServer(version string, maxPayload int64) error {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err != nil || major < LeastMajor || major == LeastMajor && minor < LeastMinor {
		return Permanent(fmt.Errorf("the broker is nats-server %s, and Chainbell needs %d.%d or later", version, LeastMajor, LeastMinor))
	}
	if maxPayload < MaxPayload {
		return Permanent(fmt.Errorf("the broker's max_payload is %d bytes, and Chainbell needs %d", maxPayload, MaxPayload))
	}
	return nil
}
