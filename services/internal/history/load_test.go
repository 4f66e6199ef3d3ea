package history_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history"
)

// setting reads a benchmark's size from the environment.
func setting(b *testing.B, name string, otherwise int) int {
	b.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(otherwise)))
	if err != nil || n <= 0 {
		b.Fatalf("%s must be a positive number", name)
	}
	return n
}

// traffic makes deliveries like those of an EVM chain: random ids, addresses and amounts in repetitive JSON.
type traffic struct {
	// gap is the time between two notifications.
	gap time.Duration
	// subscription picks the nth notification's. Every two subscriptions share a channel.
	subscription func(n int) int
	// projects, if set, share the deliveries, and each block is confirmed 12 blocks later.
	projects int
	made     int
}

func nthID(kind string, n int) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s %d", kind, n)).String()
}

func randomHex(random *rand.Rand, digits int) string {
	text := []byte("0x")
	for len(text) < digits+2 {
		text = fmt.Appendf(text, "%016x", random.Uint64())
	}
	return string(text[:digits+2])
}

func nthTxid(n int) string { return randomHex(rand.New(rand.NewPCG(1, uint64(n))), 64) }

// next returns count deliveries: each a 2 KB transaction's fact, its notification and a successful attempt, 100 to a block.
func (g *traffic) next(count int) history.Batch {
	outcomes := &pb.Outcomes{}
	all := history.Batch{Outcomes: []*pb.Outcomes{outcomes}}
	var b batch.Builder
	for i := range count {
		n := g.made
		g.made++
		random, now := rand.New(rand.NewPCG(3, uint64(n))), g.timeOf(n)
		f, record := g.fact(n, included, now)
		b.AddTransaction(f, record)
		if g.projects > 0 && n >= 1200 {
			b.AddTransaction(g.fact(n-1200, confirmed, now))
		}
		subscription := g.subscription(n)
		made := &pb.Notification{
			Id: nthID("notification", n), ProjectId: f.GetProjectId(), ChannelId: nthID("channel", subscription/2), CreatedAt: now,
			Traceparent: fmt.Sprintf("00-%s-%s-01", randomHex(random, 32)[2:], randomHex(random, 16)[2:]),
			Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
				SubscriptionId: nthID("subscription", subscription), ChainGid: chain, Txid: f.GetTxid(), V1Event: "transaction.detected",
			}},
		}
		text := fmt.Appendf(nil, `,"references":{"tokens":{},"blockchains":{"eip155:1":{"gid":"eip155:1","name":"ethereum","short_name":"eth"}},`+
			`"addresses":{%q:"customer %d"}}`, randomHex(random, 40), random.Uint32())
		size := uint32(len(record.GetData()))
		b.Add(batch.First(made, &batch.Body{Record: record, Cuts: []uint32{8, 150, 500, 850, 1200, size - 1, size, size + uint32(len(text))}, Text: text}))

		sent := success(made, 1, 0)
		sent.DeliveryId, sent.AttemptedAt, sent.ResponseBody = nthID("delivery", n), now+int64(time.Millisecond), []byte(`{"ok":true}`)
		outcomes.Attempts = append(outcomes.Attempts, sent)

		if i == count-1 || n%100 == 99 {
			facts, height := b.Facts(), int64(n/100)
			facts.ChainGid, facts.Tip = chain, &pb.TipFact{Revision: now, Rank: height}
			facts.Blocks = []*pb.BlockFact{{Hash: f.GetBlockHash(), Revision: now}}
			if g.projects > 0 {
				facts.Blocks[0].HeadsAbove = &pb.BlockFact_Rank{Rank: height}
			}
			all.Batches = append(all.Batches, b.Take())
		}
	}
	return all
}

func (g *traffic) timeOf(n int) int64 { return epoch.Add(time.Duration(n) * g.gap).UnixNano() }

func (g *traffic) fact(n int, state pb.TransactionState, now int64) (*pb.TransactionFact, *pb.Record) {
	random, block := rand.New(rand.NewPCG(2, uint64(n))), nthTxid(-1-n/100)
	f := &pb.TransactionFact{
		ProjectId: project, Txid: nthTxid(n), Revision: now, State: state, BlockHash: block, BlockHeight: uint64(n / 100),
		JudgedBlocks: []string{block}, CreatedAt: g.timeOf(n), Entries: []uint32{1},
		Activity: []*pb.Entry{{Address: randomHex(random, 40), AssetGid: "eip155:1/slip44:60", Direction: "in", Amount: "1"}},
	}
	if g.projects > 0 {
		f.ProjectId = nthID("project", n%g.projects)
	}
	return f, &pb.Record{Data: fmt.Appendf(nil, `{"item":%s}`, transactionJSON(random, f.GetTxid(), n/100))}
}

func transactionJSON(random *rand.Rand, txid string, height int) []byte {
	from, to, token := randomHex(random, 40), randomHex(random, 40), randomHex(random, 40)
	amount, fee := random.Uint64(), random.Uint32()
	text := fmt.Appendf(nil, `{"chain_gid":"eip155:1","txid":%q,"created_at":"2026-01-01T00:00:00Z","activity":[`, txid)
	for _, address := range []string{from, to, from} {
		text = fmt.Appendf(text, `{"chain_gid":"eip155:1","txid":%q,"address":%q,"asset_gid":"eip155:1/erc20:%s","direction":"in",`+
			`"delta":{"base":"%d","formatted":"0.%[4]d"},"created_at":"2026-01-01T00:00:00Z","entry_kind":"token_transfer"},`,
			txid, address, token, amount)
	}
	text = append(text[:len(text)-1], `],"details":{"family":"evm","events":[`...)
	for index := range 2 {
		text = fmt.Appendf(text, `{"event_index":%d,"kind":"transfer","asset_gid":"eip155:1/erc20:%s","amount":"%d","from_address":%q,"to_address":%q},`,
			index, token, random.Uint64(), from, to)
	}
	return fmt.Appendf(text[:len(text)-1], `],"is_success":true,"fee":"%d","block":{"block_hash":%q,"block_height":%d}}}`, fee, nthTxid(-1-height), height)
}
