package dispatcher

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// rig is a dispatcher among a real broker, history and HTTP server. They meet over pipes, so all can run on virtual time.
type rig struct {
	Config
	t       *testing.T
	history *history.Store
	running sync.WaitGroup
	stop    func()

	mu sync.Mutex
	// requests has the event ids that each host got.
	requests map[string][]string
	answers  map[string]func(*http.Request) int
	// dialError fails every connection while it is set, and dials counts those.
	dialError error
	dials     int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, requests: map[string][]string{}, answers: map[string]func(*http.Request) int{}}
	r.Broker, r.Logger = brokertest.New(t), brokertest.Logger(t)
	r.Catalog = must(catalog.Open(t.Context(), catalog.Config{Broker: r.Broker, Box: must(secret.NewBox(secret.NewEncryptionKey())), Logger: r.Logger}))
	t.Cleanup(r.Catalog.Close)
	r.history = must(history.Open(t.Context(), historytest.SQLiteURL(t)))
	t.Cleanup(func() { r.history.Close() })

	pipes := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(r.serve)}
	go func() { _ = server.Serve(pipes) }()
	t.Cleanup(func() { server.Close() })
	loopback := netip.MustParseAddr("127.0.0.1")
	r.Replicas = func() int { return 1 }
	r.Route = egress.Route{
		Guard:   egress.Guard{AllowHTTP: true, Allow: []netip.Prefix{netip.PrefixFrom(loopback, 32)}},
		Resolve: func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{loopback}, nil },
		Dial:    func(context.Context, string, string) (net.Conn, error) { return r.dial(pipes) },
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	r.running.Go(func() {
		if err := Run(ctx, r.Config); err != nil {
			r.t.Error(err)
		}
	})
	r.stop = func() {
		cancel()
		r.running.Wait()
	}
}

// record does the recorder's part, until the test ends.
func (r *rig) record() {
	ctx := r.t.Context()
	stop := must(request.Answer(r.Broker, broker.SubjectClaim, func(question *pb.Claim) (proto.Message, error) {
		now := time.Now()
		due, err := r.history.Parked.DueEndpoints(ctx, now, now)
		if err != nil {
			return nil, err
		}
		claimed, err := r.history.Claim(ctx, question.GetWants(), now, now)
		return &pb.Claimed{Batch: claimed.Batch, Drained: claimed.Drained, Due: due}, err
	}))
	var recording sync.WaitGroup
	recording.Go(func() {
		r.Broker.Consume(ctx, broker.QueueRecordOutcomes, 16, func(messages []jetstream.Msg) {
			for _, msg := range messages {
				outcomes := new(pb.Outcomes)
				if broker.Decode(msg.Headers(), msg.Data(), outcomes) == nil && r.history.Write(ctx, history.Batch{Outcomes: []*pb.Outcomes{outcomes}}) == nil {
					broker.Ack(msg)
				}
			}
		})
	})
	r.t.Cleanup(func() {
		stop()
		recording.Wait()
	})
}

func (r *rig) dial(pipes *pipeListener) (net.Conn, error) {
	r.mu.Lock()
	err := r.dialError
	r.dials++
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	select {
	case pipes.conns <- theirs:
		return ours, nil
	case <-pipes.closed:
		return nil, net.ErrClosed
	}
}

func (r *rig) serve(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	r.mu.Lock()
	r.requests[req.Host] = append(r.requests[req.Host], req.Header.Get("X-Webhook-Event-Id"))
	answer := r.answers[req.Host]
	r.mu.Unlock()
	w.WriteHeader(answer(req))
}

func (r *rig) change(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// channel makes one whose host is its id.
func (r *rig) channel(answer func(*http.Request) int) *catalog.Channel {
	c := &catalog.Channel{ID: uuid.NewString(), ProjectID: uuid.NewString(), MaxInFlight: 8, MaxAttempts: 3, PayloadVersion: "v2"}
	r.check(c.Seal(r.Catalog.Box, catalog.Destination{URL: "http://" + c.ID, Secret: catalog.SigningSecret{Value: "secret"}}))
	r.check(r.Catalog.Channels.Put(r.t.Context(), c))
	r.change(func() { r.answers[c.ID] = answer })
	return c
}

// newBatch has so many notifications for each channel, which the history knows.
func (r *rig) newBatch(each int, channels ...*catalog.Channel) *pb.Batch {
	var deliveries []batch.Delivery
	body := batch.Whole([]byte(`{},"references":{}`))
	for range each {
		for _, c := range channels {
			deliveries = append(deliveries, batch.First(&pb.Notification{
				Id: uuid.NewString(), ProjectId: c.ProjectID, ChannelId: c.ID, CreatedAt: time.Now().UnixNano(),
				Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{Txid: "0x1"}},
			}, body))
		}
	}
	b := batch.Pack(deliveries)[0]
	r.check(r.history.Write(r.t.Context(), history.Batch{Batches: []*pb.Batch{b}}))
	return b
}

func (r *rig) publish(b *pb.Batch) {
	r.check(r.Broker.Publish(r.t.Context(), broker.BatchMessage(broker.PrefixFirst+broker.PartitionEvents, b)))
}

// expect checks how many requests a channel has had, and how many notifications those were.
func (r *rig) expect(when string, c *catalog.Channel, requests, distinct int) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := slices.Sorted(slices.Values(r.requests[c.ID]))
	if got := len(ids); got != requests || len(slices.Compact(ids)) != distinct {
		r.t.Errorf("%s: %d requests, want %d of %d notifications", when, got, requests, distinct)
	}
}

func (r *rig) expectUnacknowledged(when string, want int) {
	r.t.Helper()
	info := must(r.Broker.QueueInfo(r.t.Context(), broker.QueueFirstAttempts))
	if got := info.NumAckPending + int(info.NumPending); got != want {
		r.t.Errorf("%s: %d batches are not acknowledged, want %d", when, got, want)
	}
}

func (r *rig) expectParked(when string, c *catalog.Channel, want int) {
	r.t.Helper()
	count := must(r.history.Parked.Count(r.t.Context(), time.Now()))[c.ID]
	if got := count.Due + count.Later; got != want {
		r.t.Errorf("%s: %d are parked, want %d", when, got, want)
	}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
