package producer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

func TestTheServiceAgreesWithTheModel(t *testing.T) {
	s := newService(t)
	b, c := s.Broker, s.Catalog
	for seed := range histories("CHAINBELL_MODEL_LIVE_HISTORIES", 25) {
		l := &live{t: t, service: &service{Config: s.Config}, gid: fmt.Sprint("test:", seed), project: uuid.NewString(), stop: func() {}}
		l.facts = map[string]*pb.TransactionFact{}
		must(t, c.Addresses.Create(t.Context(), l.project, addressindex.Address{Value: l.gid}))
		state, err := b.Info(t.Context(), broker.StreamNotifications)
		must(t, err)
		l.read = state.LastSeq
		l.restart()
		func() {
			defer func() { l.stop() }()
			play(t, seed, 70, l)
		}()
	}
}

// live is a partition of the real service, on a real broker.
type live struct {
	*service
	t             *testing.T
	gid, project  string
	subscriptions [modelSubscriptions]string
	stop          func()
	read          uint64
	all           []string
	// facts has the last of each transaction, in the state that a later fact of its block gave it.
	facts map[string]*pb.TransactionFact
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *live) restart() {
	l.stop()
	ctx, cancel := context.WithCancel(context.Background())
	l.running.Go(func() { l.work(ctx, broker.PrefixIngestChain+l.gid) })
	l.stop = func() {
		cancel()
		l.running.Wait()
	}
}

func (l *live) setPolicy(policy chain.Policy) {
	l.drain()
	must(l.t, l.Catalog.Blockchains.Put(l.t.Context(), &catalog.Blockchain{GID: l.gid, Confirmation: catalog.Confirmation{AfterBlocks: policy.AfterBlocks, Finalized: policy.Finalized}}))
}

func (l *live) setTrigger(i int, trigger catalog.Trigger) {
	l.drain()
	s := catalog.Subscription{ID: uuid.NewString(), ProjectID: l.project, ChannelID: l.project, Enabled: true}
	if stored := l.Catalog.Subscriptions.Get(l.subscriptions[i]); stored != nil {
		s = *stored
	}
	s.SetTrigger(trigger, time.Now())
	l.subscriptions[i] = s.ID
	must(l.t, l.Catalog.Subscriptions.Put(l.t.Context(), &s))
}

func (l *live) publish(record *chainbellv1.ChainRecord) {
	message := &chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{record}}
	must(l.t, l.Broker.Publish(l.t.Context(), broker.Message{Subject: broker.PrefixIngestChain + l.gid, Body: message}))
}

func (l *live) report(tx int, block chain.Block, parts []int, of int) {
	for _, number := range parts {
		l.publish(&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: fmt.Appendf(nil,
			`{"item":{"chain_gid":%q,"txid":"%d","created_at":%q,"activity":[{"address":%[1]q,"asset_gid":"%[1]s/slip44:1","direction":"in","delta":{"base":"1"}}],
			"details":{"family":"evm","abridged":{"part":%[4]d,"parts":%d},"block":{"block_hash":%q,"block_height":%d}}}}`,
			l.gid, tx, time.Now().Format(time.RFC3339), number+1, of, block.Hash, block.Height)}})
	}
}

func (l *live) head(h chain.Head) {
	l.publish(&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Head{Head: fmt.Appendf(nil,
		`{"chain_gid":%q,"block_hash":%q,"block_height":%d,"parent_hash":%q,"finalized_height":%d}`, l.gid, h.Hash, h.Height, h.Parent, *h.Finalized)}})
}

func (l *live) rewind(from uint64) {
	l.publish(&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_RewindFrom{RewindFrom: from}})
}

func (l *live) drain() {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	for {
		waiting, err := l.Broker.Subjects(ctx, broker.StreamIngest, broker.PrefixIngestChain+l.gid)
		must(l.t, err)
		if len(waiting) == 0 {
			return
		}
		time.Sleep(200 * time.Microsecond)
	}
}

func (l *live) fired() []string {
	for l.drain(); ; l.read++ {
		msg, err := l.Broker.Stream(broker.StreamNotifications).GetMsg(l.t.Context(), l.read+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return l.all
		}
		must(l.t, err)
		b, deliveries, err := broker.DecodeBatch(msg.Header, msg.Data)
		must(l.t, err)
		l.learn(b.GetFacts())
		for _, d := range deliveries {
			l.note(d)
		}
	}
}

func (l *live) learn(facts *pb.Facts) {
	for _, fact := range facts.GetTransactions() {
		l.facts[fact.GetTxid()] = fact
	}
	for _, block := range facts.GetBlocks() {
		for _, fact := range l.facts {
			isIn := fact.GetBlockHash() == block.GetHash() && fact.GetClass() == block.GetClass()
			if isIn && block.GetState() != pb.TransactionState_TRANSACTION_STATE_UNSPECIFIED && block.GetRevision() > fact.GetRevision() {
				fact.State = block.GetState()
			}
		}
	}
}

func (l *live) note(d batch.Delivery) {
	content := d.GetNotification().GetTransaction()
	tx, err := strconv.Atoi(content.GetTxid())
	must(l.t, err)
	if got, want := bytes.Count(d.Body.Bytes(d.Body.Record.GetData()), []byte(`"delta"`)), partsOf(tx); got != want {
		l.t.Fatalf("transaction %d was notified with %d of its %d parts", tx, got, want)
	}
	if l.facts[content.GetTxid()] == nil {
		l.t.Fatalf("transaction %d was notified before any fact of it", tx)
	}
	l.all = append(l.all, key(slices.Index(l.subscriptions[:], content.GetSubscriptionId()), tx))
}
