//go:build unix

package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	blockTime = 150 * time.Millisecond
	// maxLead is how many blocks the load gets ahead before it slows down, so that no wait depends on the machine's speed.
	maxLead   = 10
	depth     = 2
	onMempool = `{"kind":"mempool"}`

	// The paths of the load's endpoints.
	pathMempool, pathBlock, pathDepth, pathEvent, pathBulk = "mempool", "block", "depth", "event", "bulk"
)

var wallet, stranger, whale = harness.Address(1), harness.Address(2), harness.Address(3)

// load plays an indexer and a custody platform that publish whatever was not acknowledged again.
type load struct {
	*ledger
	t        *testing.T
	in       *harness.Installation
	receiver *harness.Receiver
	// apis take the requests in turn.
	apis    []string
	nextAPI atomic.Uint64
	// paths holds each subscription's path, by id.
	paths map[string]string
	// refusals counts the answers of 503.
	refusals atomic.Int64
	// books is nil unless keepBooks was called.
	books *books
	// queues is nil unless addQueues was called.
	queues *queueTenant

	random              *rand.Rand
	height, txs, events int
	// blocks holds the tracked txids of each height that isn't deep enough yet.
	blocks map[int][]string

	stopping chan struct{}
	running  sync.WaitGroup
	// audited holds what an earlier audit has counted, and since is when the present run began.
	audited map[key]entry
	since   time.Time
}

func newLoad(t *testing.T, in *harness.Installation, apis ...string) *load {
	l := &load{
		ledger: &ledger{seed: seed(t), entries: map[key]*entry{}}, t: t, in: in, apis: apis, paths: map[string]string{},
		random: rand.New(rand.NewPCG(seed(t), 0)), height: 1000, blocks: map[int][]string{},
	}
	l.reached.Store(int64(l.height))
	l.receiver = harness.NewReceiver(t).Answering(l.answer)
	t.Cleanup(l.running.Wait)
	api := in.API()
	api.Track("wallet", wallet)
	l.subscribe(pathMempool, onMempool, wallet)
	l.subscribe(pathBlock, harness.OnBlock, wallet)
	// One request at a time, so that a burst after a fault goes through the channel's lane.
	l.subscribe(pathDepth, `{"kind":"block","after_blocks":`+strconv.Itoa(depth)+`}`, wallet, `"max_in_flight":1`)
	api.Must(200, "PUT", "/webhooks/outbound", `{"url":"`+l.receiver.URL+"/"+pathEvent+`"}`)
	return l
}

func (l *load) subscribe(path, trigger, address string, config ...string) harness.Channel {
	channel := l.in.API().Channel(l.receiver.URL+"/"+path, config...)
	l.paths[l.in.API().Subscribe(channel, trigger, `"filter":{"addresses":["`+address+`"]}`)] = path
	return channel
}

// start publishes until stop, and returns once the first notifications have arrived.
func (l *load) start() {
	l.t.Helper()
	l.stopping, l.since = make(chan struct{}), time.Now()
	l.repeat(l.publishBlock)
	l.repeat(l.publishEvent)
	if l.books != nil {
		l.books.start()
	}
	l.flowing()
}

func (l *load) repeat(step func(context.Context)) {
	ctx, stopping := l.t.Context(), l.stopping
	l.running.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-ctx.Done():
				return
			case <-time.After(blockTime):
				step(ctx)
			}
		}
	})
}

// stop returns once everything offered is acknowledged, and deep enough.
func (l *load) stop() {
	close(l.stopping)
	l.running.Wait()
	for range depth {
		l.publishHead(l.t.Context())
	}
}

func (l *load) publishBlock(ctx context.Context) {
	if l.height-int(l.reached.Load()) > maxLead {
		time.Sleep(10 * blockTime)
	}
	var records []string
	var keys []key
	block := harness.Block{Height: l.height}
	for range 1 + l.random.IntN(6) {
		l.txs++
		tx := harness.Tx{Txid: harness.Txid(l.txs), Address: wallet, CreatedAt: time.Now()}
		switch roll := l.random.IntN(10); {
		case roll == 0:
			tx.Address = stranger
		case roll < 4:
			records, keys = append(records, tx.String()), append(keys, key{pathMempool, tx.Txid})
		}
		tx.Block = block
		records = append(records, tx.String())
		if tx.Address == wallet {
			keys, l.blocks[l.height] = append(keys, key{pathBlock, tx.Txid}), append(l.blocks[l.height], tx.Txid)
		}
	}
	l.publish(ctx, "transactions", strings.Join(records, "\n"), keys...)
	l.publishHead(ctx)
}

func (l *load) publishHead(ctx context.Context) {
	var keys []key
	for _, txid := range l.blocks[l.height-depth] {
		keys = append(keys, key{pathDepth, txid})
	}
	delete(l.blocks, l.height-depth)
	l.publish(ctx, "heads", harness.Block{Height: l.height}.Head(""), keys...)
	l.height++
}

func (l *load) publishEvent(ctx context.Context) {
	l.events++
	entity := fmt.Sprintf("vault-%d:ETH", l.events)
	l.publish(ctx, "events", fmt.Sprintf(`{"projectId":%q,"eventType":"balance.updated","entityType":"balance","entityId":%q,`+
		`"timestamp":%q,"data":{"vaultAccountId":"vault-%d","assetId":"ETH"}}`,
		l.in.ProjectID, entity, time.Now().UTC().Format(time.RFC3339Nano), l.events), key{pathEvent, entity})
}

// publish sends a body until it is acknowledged. keys are the notifications that it makes due.
func (l *load) publish(ctx context.Context, route, body string, keys ...key) {
	l.expect(keys)
	for end := time.Now().Add(2 * harness.Timeout); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if l.offer(route, body) {
			l.acknowledge(keys)
			return
		}
		if time.Now().After(end) {
			l.complain("POST /ingest/%s was never acknowledged", route)
			return
		}
	}
}

// offer sends a body once. The only refusal allowed is 503 with Retry-After.
func (l *load) offer(route, body string) (acknowledged bool) {
	api := harness.Client{URL: l.apis[l.nextAPI.Add(1)%uint64(len(l.apis))], Key: l.in.IngestKey, T: l.t}
	switch reply, err := api.Try("POST", "/ingest/"+route, body); {
	case err != nil:
	case reply.Status == http.StatusAccepted:
		return true
	case reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") != "":
		l.refusals.Add(1)
	default:
		l.complain("POST /ingest/%s was answered %d with Retry-After %q: %s", route, reply.Status, reply.Header.Get("Retry-After"), reply.Raw)
	}
	return false
}

// flowing waits until something published after the call has been delivered, for each kind of trigger.
func (l *load) flowing() {
	l.t.Helper()
	before := l.snapshot()
	for _, path := range []string{pathBlock, pathDepth, pathEvent} {
		harness.Eventually(l.t, "a fresh notification at /"+path, func() bool {
			for k, e := range l.snapshot() {
				if _, old := before[k]; !old && k.path == path && e.successes > 0 {
					return true
				}
			}
			return false
		})
	}
}

// midAttempt acts while a dispatcher waits for answers.
func (l *load) midAttempt(dispatcher *harness.Process, act func()) {
	l.answers.shut()
	defer l.answers.open()
	// More than one reading in a row, since the first may be of an attempt that has been answered.
	readings := 0
	harness.Eventually(l.t, "the dispatcher to have attempts in flight", func() bool {
		readings++
		if dispatcher.Metric("chainbell_attempts_in_flight") < 2 {
			readings = 0
		}
		return readings == 2
	})
	act()
}
