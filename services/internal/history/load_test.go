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

// next returns count deliveries: each a 2.5 KB notification, a successful attempt and a 2 KB report, 100 to a block.
func (g *traffic) next(count int) (batch history.Batch) {
	for i := range count {
		n := g.made
		g.made++
		random, txid, now := rand.New(rand.NewPCG(2, uint64(n))), nthTxid(n), epoch.Add(time.Duration(n)*g.gap).UnixNano()
		item := transactionJSON(random, txid, n/100)
		subscription := g.subscription(n)
		project := project
		if g.projects > 0 {
			project = nthID("project", n%g.projects)
		}
		made := &pb.Notification{
			Id: nthID("notification", n), ProjectId: project, ChannelId: nthID("channel", subscription/2), CreatedAt: now,
			Traceparent: fmt.Sprintf("00-%s-%s-01", randomHex(random, 32)[2:], randomHex(random, 16)[2:]),
			Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
				SubscriptionId: nthID("subscription", subscription), ChainGid: chain, Txid: txid, V1Event: "transaction.detected", Item: item,
				References: fmt.Appendf(nil, `{"tokens":{"eip155:1/slip44:60":{"gid":"eip155:1/slip44:60","symbol":"ETH","name":"Ether",`+
					`"decimals":18}},"blockchains":{"eip155:1":{"gid":"eip155:1","name":"ethereum","short_name":"eth"}},"addresses":{%q:"customer %d"}}`,
					randomHex(random, 40), random.Uint32()),
			}},
		}
		sent := success(made, 1, 0)
		sent.DeliveryId, sent.AttemptedAt, sent.ResponseBody = nthID("delivery", n), now+int64(time.Millisecond), []byte(`{"ok":true}`)
		batch.Notifications, batch.Attempts = append(batch.Notifications, made), append(batch.Attempts, sent)

		if i == 0 || n%100 == 0 {
			block := &pb.Reports{ChainGid: chain, BlockHash: nthTxid(-1 - n/100), BlockHeight: uint64(n / 100)}
			batch.Reports = append(batch.Reports, history.SequencedReports{Sequence: uint64(n + 1), Reports: block})
			if g.projects > 0 {
				batch = merge(batch, verdict(uint64(n+2), block.GetBlockHash(), included), verdict(uint64(n+3), nthTxid(11-n/100), confirmed))
			}
		}
		block := batch.Reports[len(batch.Reports)-1].Reports
		block.Reports = append(block.Reports, &pb.Report{Txid: txid, Record: fmt.Appendf(nil, `{"item":%s}`, item), ReportedAt: now, Owners: []*pb.Owner{{ProjectId: project, Entries: []uint32{1}, Activity: []*pb.Entry{{Address: randomHex(random, 40), AssetGid: "eip155:1/slip44:60", Direction: "in", Amount: "1"}}}}, CreatedAt: &now})
	}
	return batch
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
