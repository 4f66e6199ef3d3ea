// Package kafka publishes messages to a tenant's Kafka.
package kafka

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
	// dialTimeout leaves an attempt the time to try the next broker, if one is silent.
	dialTimeout = 3 * time.Second
	// The client tries a few times within an attempt, which gets it over a change of leader.
	retries   = 3
	retryWait = 200 * time.Millisecond
	// mostReplyBytes bounds what a broker can make the client allocate.
	mostReplyBytes = 4 << 20
	// mostMessageBytes is above the largest notification.
	mostMessageBytes = 64 << 20
)

// New returns a destination, or says why nothing can be sent to it. config may be nil.
func New(pool *queue.Pool, config *tls.Config, settings catalog.Destination) (destination.Destination, error) {
	var seeds []string
	usesTLS := false
	for _, broker := range settings.Brokers {
		if err := pool.Route.Guard.CheckKafkaBroker(broker); err != nil {
			return nil, fmt.Errorf("the broker %w", err)
		}
		seed, hasTLS := strings.CutPrefix(broker, egress.KafkaTLS)
		seeds = append(seeds, seed)
		usesTLS = usesTLS || hasTLS
	}
	return pool.Queue(func(_ context.Context, dialer *queue.Dialer) (queue.Client, error) {
		c := &client{dialer: dialer, usesTLS: usesTLS, tls: config}
		c.options = []kgo.Opt{
			kgo.SeedBrokers(seeds...), kgo.Dialer(c.dial), kgo.ClientID("chainbell"), kgo.DisableClientMetrics(),
			kgo.DefaultProduceTopic(settings.Topic), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
			// An idempotent write can't be given up on, and a retry by Chainbell would repeat it anyway.
			kgo.DisableIdempotentWrite(),
			kgo.RecordRetries(retries), kgo.UnknownTopicRetries(retries), kgo.RequestRetries(0),
			kgo.RetryBackoffFn(func(int) time.Duration { return retryWait }), kgo.MetadataMinAge(retryWait),
			kgo.BrokerMaxReadBytes(mostReplyBytes), kgo.FetchMaxBytes(mostReplyBytes),
		}
		if settings.SASL != nil {
			c.options = append(c.options, kgo.SASL(mechanismOf(settings.SASL)))
		}
		var err error
		c.batching, err = kgo.NewClient(c.options...)
		return c, err
	}), nil
}

func mechanismOf(user *catalog.SASL) sasl.Mechanism {
	switch user.Mechanism {
	case catalog.SASLScramSHA256:
		return scram.Auth{User: user.Username, Pass: user.Password}.AsSha256Mechanism()
	case catalog.SASLScramSHA512:
		return scram.Auth{User: user.Username, Pass: user.Password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user.Username, Pass: user.Password}.AsMechanism()
}

type client struct {
	dialer   *queue.Dialer
	usesTLS  bool
	tls      *tls.Config
	options  []kgo.Opt
	batching *kgo.Client
	// dialError is the latest, which the client's own errors don't always give.
	dialError atomic.Pointer[error]
	hasWorked atomic.Bool

	// single sends one message at a time, of any size. It is nil until it is needed.
	mu     sync.Mutex
	single *kgo.Client
}

// dial reaches the brokers that the channel lists, and those that they advertise.
func (c *client) dial(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := c.dialer.DialWithin(dialTimeout, address)
	if err == nil && c.usesTLS {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err = queue.Secure(ctx, conn, address, c.tls)
	}
	if err != nil {
		c.dialError.Store(&err)
	}
	return conn, err
}

func (c *client) Publish(ctx context.Context, m destination.Message) (string, error) {
	body := bytes.Join(m.Body, nil)
	receipt, err := produce(ctx, c.batching, newRecord(m, body))
	// Kafka's limit is on a whole batch, and each topic has its own. Only a message that goes alone is judged alone.
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		receipt, err = c.produceAlone(ctx, newRecord(m, body))
	}
	if err != nil {
		return "", c.explain(err, len(body))
	}
	c.hasWorked.Store(true)
	c.dialError.Store(nil)
	return receipt, nil
}

func (c *client) produceAlone(ctx context.Context, record *kgo.Record) (_ string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.single == nil {
		c.single, err = kgo.NewClient(append(c.options, kgo.ProducerBatchMaxBytes(mostMessageBytes))...)
		if err != nil {
			return "", err
		}
	}
	return produce(ctx, c.single, record)
}

func newRecord(m destination.Message, body []byte) *kgo.Record {
	record := &kgo.Record{Key: []byte(cmp.Or(keyOf(body), m.ID)), Value: body, Timestamp: m.At}
	for name, value := range queue.Headers(m) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return record
}

// keyOf keeps the messages about one address, in whatever spelling, or about one entity in one partition.
func keyOf(body []byte) string {
	for _, subject := range []struct{ object, address string }{{"item", "activity.0.address"}, {"deposit", "address"}} {
		object := gjson.GetBytes(body, subject.object)
		if object.Exists() {
			own := object.Get(subject.address).Str
			if own != "" {
				return address.FormOn(object.Get("chain_gid").Str, own)
			}
			return object.Get("txid").Str
		}
	}
	return gjson.GetBytes(body, "event.entityId").Str
}

// produce returns when ctx ends, which ProduceSync doesn't while a request is out.
func produce(ctx context.Context, producer *kgo.Client, record *kgo.Record) (string, error) {
	done := make(chan error, 1)
	producer.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("partition %d stored it at offset %d", record.Partition, record.Offset), nil
	}
}

func (c *client) explain(err error, size int) error {
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	dialError := c.dialError.Load()
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		return queue.Refusef("the message of %d bytes is too large for the topic's max.message.bytes", size)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return queue.Refusef("Kafka refused the credentials: %v", err)
	case isRefusal:
		return queue.Refusef("Kafka answered %v", refusal)
	case dialError != nil:
		return *dialError
	case !c.hasWorked.Load() && (errors.Is(err, io.EOF) || errors.As(err, new(*kgo.ErrFirstReadEOF))):
		return queue.Refusal("Kafka closed a new connection without a reply; check the credentials, and whether it needs TLS")
	}
	return err
}

func (c *client) Close() {
	c.batching.Close()
	if c.single != nil {
		c.single.Close()
	}
}
