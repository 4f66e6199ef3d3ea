package payments_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

const (
	// firstInvoiced is the number of the first address that has an invoice. Those below it have none.
	firstInvoiced = 10_000
	blockSize     = 500
	// paidPerBlock invoices are paid in each block while the delay is measured.
	paidPerBlock = 40
)

func setting(b *testing.B, name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(otherwise)))
	if err != nil {
		b.Fatalf("%s: %v", name, err)
	}
	return n
}

// BenchmarkOpenInvoices compares the pipeline's rate in a project with no invoice and in one with CHAINBELL_BENCH_INVOICES
// open ones, in turns on one installation. It then pays some, and times each from its block's publishing to its webhook.
// Run it with -benchtime=1x.
func BenchmarkOpenInvoices(b *testing.B) {
	invoices, blocks := setting(b, "CHAINBELL_BENCH_INVOICES", 100_000), setting(b, "CHAINBELL_BENCH_BLOCKS", 10)
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			args := []string{"--key-rate-limit", "1000000"}
			if database == "postgres" {
				args = append(args, "--database-url", pgtest.URL(b))
			}
			in := harness.Serve(b, args...)
			without, with := &benchChain{trial: newTrial(b, in, 1)}, &benchChain{trial: newTrial(b, in, 2)}
			for _, c := range []*benchChain{without, with} {
				c.track(0, blockSize)
				c.receiver = harness.NewReceiver(b)
				c.api.Subscribe(c.api.Channel(c.receiver.URL), harness.OnBlock, `"filter":{"chain_gids":["`+c.gid+`"]}`)
			}
			with.track(firstInvoiced, firstInvoiced+invoices)
			began := time.Now()
			with.openInvoices(invoices)
			created := float64(invoices) / time.Since(began).Seconds()

			const rounds = 4
			var tookWithout, tookWith time.Duration
			for range rounds {
				tookWithout += without.flood(blocks)
				tookWith += with.flood(blocks)
			}
			delays := with.payInvoices(min(invoices, 25*paidPerBlock))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(created, "invoices-created/s")
			b.ReportMetric(float64(rounds*blocks*blockSize)/tookWithout.Seconds(), "webhooks/s-without")
			b.ReportMetric(float64(rounds*blocks*blockSize)/tookWith.Seconds(), "webhooks/s-with")
			b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "status-p50-ms")
			b.ReportMetric(float64(delays[len(delays)*99/100].Milliseconds()), "status-p99-ms")
		})
	}
}

type benchChain struct {
	*trial
	receiver          *harness.Receiver
	height, published int
}

// address is the project's own, so that the two projects never see each other's transactions.
func (c *benchChain) address(n int) string { return fmt.Sprintf("0x%s%034x", c.gid[len(c.gid)-6:], n) }

func (c *benchChain) track(first, end int) {
	var addresses []string
	for n := first; n < end; n++ {
		addresses = append(addresses, c.address(n))
	}
	for some := range slices.Chunk(addresses, 10_000) {
		c.api.Track("", some...)
	}
}

func (c *benchChain) openInvoices(count int) {
	var workers errgroup.Group
	workers.SetLimit(32)
	for n := range count {
		workers.Go(func() error {
			reply, err := c.api.Try("POST", "/invoices", c.terms(`"address":"`+c.address(firstInvoiced+n)+`"`))
			if err == nil && reply.Status != 201 {
				err = fmt.Errorf("%d: %s", reply.Status, reply.Raw)
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		c.Fatal(err)
	}
}

// mine publishes a block with a payment to each of some addresses.
func (c *benchChain) mine(firstAddress, count int) {
	c.height++
	records := make([]string, count)
	for i := range records {
		c.published++
		records[i] = c.payment(c.published, c.address(firstAddress+i), 100, c.height)
	}
	c.ingest.Publish(records...)
	c.heads(time.Now(), c.height)
}

// flood times some blocks until their webhooks have come and the history has them.
func (c *benchChain) flood(blocks int) time.Duration {
	began := time.Now()
	for range blocks {
		c.mine(0, blockSize)
	}
	c.receiver.Await(c.published)
	c.api.Await("/transactions/"+c.gid+"/"+harness.Txid(c.published), "item.state", "included")
	return time.Since(began)
}

// payInvoices mines a block as often as Solana does, and returns the delays of the invoices' first events, shortest first.
func (c *benchChain) payInvoices(count int) (delays []time.Duration) {
	updates := c.listen(`"invoice.updated"`)
	minedAt := map[string]time.Time{}
	pace := time.NewTicker(400 * time.Millisecond)
	defer pace.Stop()
	for first := 0; first < count; first += paidPerBlock {
		<-pace.C
		size := min(paidPerBlock, count-first)
		for n := range size {
			minedAt[c.address(firstInvoiced+first+n)] = time.Now()
		}
		c.mine(firstInvoiced+first, size)
	}
	harness.Eventually(c, "every invoice's event", func() bool {
		for _, r := range updates.Requests() {
			address := r.Get("event.data.address").Str
			if at, isWaiting := minedAt[address]; isWaiting {
				delays = append(delays, r.At.Sub(at))
				delete(minedAt, address)
			}
		}
		return len(minedAt) == 0
	})
	slices.Sort(delays)
	return delays
}
