package producer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// setFlag changes one of rapid's flags for a test.
func setFlag(t *testing.T, name, value string) {
	old := flag.Lookup(name).Value.String()
	if err := flag.Set(name, value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = flag.Set(name, old) })
}

func modelTriggers() map[string]catalog.Trigger {
	triggers := map[string]catalog.Trigger{"network": {Kind: catalog.TriggerNetwork}}
	for _, depth := range modelDepths {
		triggers[fmt.Sprint(depth)] = catalog.Trigger{Kind: catalog.TriggerBlock, AfterBlocks: depth}
	}
	return triggers
}

func TestTheStateMachineAgreesWithTheModel(t *testing.T) {
	setFlag(t, "rapid.checks", "500")
	setFlag(t, "rapid.steps", "80")
	// With the small window, a restart replays a journal whose start has been trimmed.
	for _, window := range []uint64{math.MaxUint32, 12} {
		rapid.Check(t, func(t *rapid.T) {
			drive(t, window, func(policy chain.Policy) subject {
				p := &pure{window: window, policy: policy, txs: map[string][]int{}, ids: map[string]bool{}}
				p.state = p.empty()
				return p
			})
		})
	}
}

// pure is the state machine with a journal in memory.
type pure struct {
	window  uint64
	policy  chain.Policy
	state   *chain.State
	journal []func(*chain.State)
	txs     map[string][]int
	ids     map[string]bool
}

func (p *pure) empty() *chain.State {
	state := chain.New(p.window)
	state.Depths = modelDepths
	state.SetPolicy(p.policy)
	return state
}

func (p *pure) apply(input func(*chain.State) bool) {
	entry := uint64(len(p.journal))
	p.state.Entry = entry
	if input(p.state) {
		status := p.state.Status()
		p.journal = append(p.journal, func(s *chain.State) {
			s.Entry = entry
			input(s)
			s.Restore(status)
		})
	}
	for _, due := range p.state.Take().Due {
		p.fire(due, p.txs[due.Hash]...)
	}
}

func (p *pure) fire(due chain.Due, txs ...int) {
	for name, trigger := range modelTriggers() {
		for _, tx := range txs {
			if (match.Moment{From: due.From, To: due.To, Confirmed: due.Confirmed}).Fires(trigger) {
				p.ids[fmt.Sprint(name, "/", tx)] = true
			}
		}
	}
}

func (p *pure) report(_ *rapid.T, tx int, block chain.Block) {
	p.txs[block.Hash] = append(p.txs[block.Hash], tx)
	live := p.state
	p.apply(func(s *chain.State) bool {
		due, changed := s.Report(block, 1)
		if s == live {
			p.fire(due, tx)
		}
		return changed
	})
}

func (p *pure) head(_ *rapid.T, head chain.Head) {
	p.apply(func(s *chain.State) bool { return s.Head(head) })
}

func (p *pure) restart(t *rapid.T) {
	before := p.state
	p.state = p.empty()
	for _, replay := range p.journal[min(int(before.OldestEntry()), max(len(p.journal)-1, 0)):] {
		replay(p.state)
	}
	p.state.Take()
	if !reflect.DeepEqual(p.state.Status(), before.Status()) || !slices.Equal(p.state.Orphans(), before.Orphans()) {
		t.Fatalf("replayed %+v with orphans %v, want %+v with %v", p.state.Status(), p.state.Orphans(), before.Status(), before.Orphans())
	}
}

func (p *pure) fired(*rapid.T) []string { return slices.Collect(maps.Keys(p.ids)) }

func TestTheServiceAgreesWithTheModel(t *testing.T) {
	setFlag(t, "rapid.checks", "15")
	setFlag(t, "rapid.steps", "60")
	setFlag(t, "rapid.shrinktime", "10s")
	b := brokertest.New(t)
	box, err := secret.NewBox(secret.NewEncryptionKey())
	if err != nil {
		t.Fatal(err)
	}
	c, err := catalog.Open(t.Context(), catalog.Config{Broker: b, Box: box, WithAddresses: true, Logger: brokertest.Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	cases := 0
	rapid.Check(t, func(rt *rapid.T) {
		cases++
		l := &live{service: &service{Config: Config{Broker: b, Catalog: c, Logger: brokertest.Logger(t)}}, gid: fmt.Sprint("test:", cases), names: map[string]string{}}
		defer func() { l.stop() }()
		drive(rt, math.MaxUint32, func(policy chain.Policy) subject {
			l.setUp(rt, policy)
			return l
		})
	})
}

// live is a partition of the real service, on a real broker.
type live struct {
	*service
	gid   string
	names map[string]string
	stop  func()
	read  uint64
	all   []string
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func (l *live) setUp(t *rapid.T, policy chain.Policy) {
	l.stop = func() {}
	ctx, project := t.Context(), uuid.NewString()
	must(t, l.Catalog.Blockchains.Put(ctx, &catalog.Blockchain{GID: l.gid, Confirmation: catalog.Confirmation(policy)}))
	must(t, l.Catalog.Addresses.Create(ctx, project, catalog.Address{Value: l.gid}))
	for name, trigger := range modelTriggers() {
		s := &catalog.Subscription{ID: uuid.NewString(), ProjectID: project, ChannelID: project, Trigger: trigger, Enabled: true}
		l.names[s.ID] = name
		must(t, l.Catalog.Subscriptions.Create(ctx, s))
	}
	state, err := l.Broker.Info(ctx, broker.StreamNotifications)
	must(t, err)
	l.read = state.LastSeq
	l.restart(t)
}

func (l *live) restart(*rapid.T) {
	l.stop()
	ctx, cancel := context.WithCancel(context.Background())
	l.running.Go(func() { l.work(ctx, broker.PrefixIngestChain+l.gid) })
	l.stop = func() {
		cancel()
		l.running.Wait()
	}
}

func (l *live) publish(t *rapid.T, record *chainbellv1.ChainRecord) {
	message := &chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{record}}
	must(t, l.Broker.Publish(t.Context(), broker.Message{Subject: broker.PrefixIngestChain + l.gid, Body: message}))
}

func (l *live) report(t *rapid.T, tx int, block chain.Block) {
	l.publish(t, &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: fmt.Appendf(nil,
		`{"item":{"chain_gid":%q,"txid":"%d","created_at":"2026-01-01T00:00:00Z","activity":[{"address":%[1]q,"asset_gid":"%[1]s/slip44:1",
		"direction":"in","delta":{"base":"1"}}],"details":{"family":"evm","block":{"block_hash":%[3]q,"block_height":%[4]d}}}}`, l.gid, tx, block.Hash, block.Height)}})
}

func (l *live) head(t *rapid.T, h chain.Head) {
	l.publish(t, &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Head{Head: fmt.Appendf(nil,
		`{"chain_gid":%q,"block_hash":%q,"block_height":%d,"parent_hash":%q,"finalized_height":%d}`, l.gid, h.Hash, h.Height, h.Parent, *h.Finalized)}})
}

func (l *live) fired(t *rapid.T) []string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		waiting, err := l.Broker.Subjects(ctx, broker.StreamIngest, broker.PrefixIngestChain+l.gid)
		if must(t, err); len(waiting) == 0 {
			break
		}
		time.Sleep(200 * time.Microsecond)
	}
	for ; ; l.read++ {
		msg, err := l.Broker.Stream(broker.StreamNotifications).GetMsg(ctx, l.read+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return l.all
		}
		must(t, err)
		delivery, err := broker.DecodeDelivery(msg.Header, msg.Data)
		must(t, err)
		tx := delivery.GetNotification().GetTransaction()
		l.all = append(l.all, l.names[tx.GetSubscriptionId()]+"/"+tx.GetTxid())
	}
}
