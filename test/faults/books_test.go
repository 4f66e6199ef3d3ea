//go:build unix

package faults_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

// confirmations is the policy of two of the books' chains, whose reorganisations stop just short of it. The third has a
// policy of 1, so that its deposits are reversed.
const confirmations = 3

const shallowChain = "eip155:9003"

// books are three ledgers of a project of their own. One only follows the feed, one only hears the deposit trigger, and
// one credits whole transactions' webhooks by their deposit keys. All must end equal to what the chains really hold.
type books struct {
	*load
	apiKey string
	chains []*forkingChain
	cursor string

	mu sync.Mutex
	// These hold amounts by deposit key, and states the feed's last word on each transaction, by chain and txid.
	fromFeed, fromWebhooks, fromDeposits map[string]string
	states                               map[string]string
	// revisions has the highest that the deposit trigger has sent of each key.
	revisions map[string]int64
	reversals int
}

// keepBooks adds the books to the load.
func (l *load) keepBooks() {
	_, api := l.in.NewProject()
	b := &books{load: l, apiKey: api.Key, fromFeed: map[string]string{}, fromWebhooks: map[string]string{}, states: map[string]string{}}
	b.fromDeposits, b.revisions = map[string]string{}, map[string]int64{}
	// The chains are recorded side by side, so their changes commit in any order.
	for i, policy := range []int{confirmations, confirmations, 1} {
		c := &forkingChain{gid: fmt.Sprint("eip155:", 9001+i), random: rand.New(rand.NewPCG(l.seed, uint64(2+i))), blocks: []minedBlock{{}}}
		l.in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+c.gid,
			fmt.Sprintf(`{"name":"forking","short_name":"fork","family":"evm","confirmation":{"after_blocks":%d}}`, policy))
		b.chains = append(b.chains, c)
	}
	api.Track("customer", customers...)
	// Each deposit is told of twice, under two event ids.
	channel := api.Channel(harness.NewReceiver(l.t).Answering(b.creditWebhook).URL)
	api.Subscribe(channel, `{"kind":"network"}`, `"filter":{"chain_gids":["eip155:9001","eip155:9002"]}`)
	api.Subscribe(channel, fmt.Sprintf(`{"kind":"block","after_blocks":%d}`, confirmations))
	api.Subscribe(api.Channel(harness.NewReceiver(l.t).Answering(b.applyDeposit).URL), `{"kind":"deposit"}`)
	l.books = b
}

func (b *books) start() {
	for _, c := range b.chains {
		b.repeat(func(ctx context.Context) { c.step(b.publisher(ctx)) })
	}
	b.repeat(func(context.Context) { b.followFeed() })
}

func (b *books) publisher(ctx context.Context) publisher {
	return func(route string, records ...string) {
		if len(records) > 0 {
			b.publish(ctx, route, strings.Join(records, "\n"))
		}
	}
}

func (b *books) credit(ledger map[string]string, body []byte) {
	n, err := webhook.ParseNotification(body)
	if err != nil {
		b.complain("a ledger can't read %s: %v", body, err)
	}
	for _, deposit := range webhook.Deposits(n) {
		if before, ok := ledger[deposit.Key]; ok && before != deposit.Amount.String() {
			b.complain("%s came as %s and as %s", deposit.Key, before, deposit.Amount)
		}
		ledger[deposit.Key] = deposit.Amount.String()
	}
}

func (b *books) creditWebhook(_ http.ResponseWriter, _ *http.Request, got harness.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit(b.fromWebhooks, got.Body)
}

func (b *books) applyDeposit(_ http.ResponseWriter, _ *http.Request, got harness.Request) {
	n, err := webhook.ParseNotification(got.Body)
	if err != nil || n.Deposit == nil {
		b.complain("a ledger can't read %s: %v", got.Body, err)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	d := n.Deposit
	if d.Revision <= b.revisions[d.Key] {
		return
	}
	b.revisions[d.Key] = d.Revision
	b.fromDeposits[d.Key] = d.Credit().String()
	if d.Credit().Sign() == 0 {
		b.reversals++
		delete(b.fromDeposits, d.Key)
		if d.ChainGID != shallowChain {
			b.complain("%s was reversed, and no confirmed block of its chain was replaced", d.Key)
		}
	}
}

// followFeed reads, in small pages and from each API replica in turn, until it has caught up or is refused.
func (b *books) followFeed() {
	for {
		api := harness.Client{URL: b.apis[b.nextAPI.Add(1)%uint64(len(b.apis))], Key: b.apiKey, T: b.t}
		page, err := api.Try("GET", "/transactions/changes?limit=25&after="+b.cursor, "")
		if err != nil || page.Status == http.StatusServiceUnavailable {
			return
		}
		if page.Status != http.StatusOK {
			b.complain("the feed answered %d: %s", page.Status, page.Raw)
			return
		}
		b.mu.Lock()
		for _, item := range page.Get("items").Array() {
			state := item.Get("state").Str
			b.states[item.Get("chain_gid").Str+"/"+item.Get("txid").Str] = state
			for _, deposit := range item.Get("deposits").Array() {
				delete(b.fromFeed, deposit.Get("key").Str)
				if state == "confirmed" {
					b.fromFeed[deposit.Get("key").Str] = deposit.Get("amount.base").Str
				}
			}
		}
		b.mu.Unlock()
		b.cursor = page.Get("meta.next_cursor").Str
		if page.Get("items.#").Int() < 25 {
			return
		}
	}
}

// audit confirms what has been mined, and waits for the ledgers to agree with the chains. The load must have stopped.
func (b *books) audit(fault string) {
	b.t.Helper()
	deposits, fates, reorganisations := map[string]string{}, map[string]string{}, 0
	for _, c := range b.chains {
		c.settle(b.publisher(b.t.Context()))
		c.truth(deposits, fates)
		reorganisations += c.branches
	}
	var differences []string
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.t.Logf("%s: the ledgers hold %d deposits of %d transactions, after %d reorganisations and %d reversals",
			fault, len(deposits), len(fates), reorganisations, b.reversals)
		for _, difference := range differences[:min(len(differences), 10)] {
			b.t.Errorf("%s: %s", fault, difference)
		}
	}()
	harness.Eventually(b.t, "the ledgers to equal the chains", func() bool {
		b.followFeed()
		b.mu.Lock()
		defer b.mu.Unlock()
		states := maps.Clone(b.states)
		for id, state := range states {
			// A copy of a report from the mempool that a fault held up may come after the transaction's end.
			if state != "confirmed" && state != "included" {
				states[id] = "lost"
			}
		}
		differences = slices.Concat(differ("the feed's ledger", b.fromFeed, deposits), differ("the webhooks' ledger", b.fromWebhooks, deposits),
			differ("the deposit trigger's ledger", b.fromDeposits, deposits), differ("the feed", states, fates))
		return len(differences) == 0
	})
}

func differ(who string, got, want map[string]string) (differences []string) {
	for _, id := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[id] != want[id] {
			differences = append(differences, fmt.Sprintf("%s has %q for %s, and the chain %q", who, got[id], id, want[id]))
		}
	}
	return differences
}
