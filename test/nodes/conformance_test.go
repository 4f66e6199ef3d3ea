package nodes_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/indexer"
	"github.com/chainbell/chainbell/test/harness"
)

const twoDeep = `{"kind":"block","after_blocks":2}`

// rarelySyncs spares the disk, which over a hundred chains would otherwise queue for.
var rarelySyncs = []string{"--sync-interval", "1m"}

// trial is one scenario's chain, on an installation that all of them share.
type trial struct {
	*testing.T
	*chain
	in       *harness.Installation
	receiver *harness.Receiver
	gid      string
	log      lockedText
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (x *trial) from(place int) indexer.Config {
	return indexer.Config{FromBlock: new(x.at(place).number)}
}

// run starts an indexer. ended is closed when it has returned.
func (x *trial) run(cfg indexer.Config, nodes ...*view) (ix *indexer.Indexer, stop func(), ended chan struct{}) {
	cfg.Family, cfg.APIURL, cfg.IngestKey, cfg.PollInterval = x.family.name, x.in.URL, x.in.IngestKey, 100*time.Millisecond
	cfg.Logger = slog.New(slog.NewTextHandler(&x.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for _, node := range nodes {
		cfg.RPCURLs = append(cfg.RPCURLs, node.url)
	}
	ix, ended = must(indexer.New(cfg)), make(chan struct{})
	ctx, cancel := context.WithCancel(x.Context())
	go func() {
		defer close(ended)
		if err := ix.Run(ctx); err != nil {
			x.Errorf("Run() = %v", err)
		}
	}()
	stop = func() { cancel(); <-ended }
	x.Cleanup(stop)
	return ix, stop, ended
}

func (x *trial) client(key string) harness.Client {
	return harness.Client{URL: x.in.URL, Key: key, T: x.T}
}

func (x *trial) awaitTip(place int) {
	x.Helper()
	x.client(x.in.IngestKey).Await("/ingest/heads/"+x.gid, "item.block_hash", x.hash(x.at(place)))
}

func (x *trial) awaitLog(text string) {
	x.Helper()
	harness.Eventually(x, "the log to say "+text, func() bool { return strings.Contains(x.log.String(), text) })
}

// expectDeep waits until exactly the deposits of the chain's blocks from one place to another are two deep.
func (x *trial) expectDeep(receiver *harness.Receiver, from, to int) {
	x.Helper()
	x.expectDeposits(receiver, places(from, to))
}

func places(from, to int) (all []int) {
	for place := from; place <= to; place++ {
		all = append(all, place)
	}
	return all
}

// expectDeposits waits until a receiver has exactly the deposits of the blocks at some places.
func (x *trial) expectDeposits(receiver *harness.Receiver, places []int) {
	x.Helper()
	var got, want []string
	for _, place := range places {
		want = append(want, x.txid(x.at(place).name)+" 5")
	}
	harness.Eventually(x, "the deposits", func() bool {
		got = nil
		for _, r := range receiver.Requests() {
			if r.Get("item.chain_gid").Str == x.gid {
				got = append(got, r.Get("item.txid").Str+" "+r.Get("item.activity.0.delta.base").Str)
			}
		}
		return !slices.ContainsFunc(want, func(deposit string) bool { return !slices.Contains(got, deposit) })
	})
	if len(got) != len(want) {
		x.Errorf("%d deposits were notified; want %d", len(got), len(want))
	}
}

func (x *trial) published() int { return strings.Count(x.log.String(), "published a block") }

// stalls has a node fail at block 4, and checks that the indexer says so, skips nothing, and goes on when it is mended.
func stalls(fault faults) func(*trial) {
	return func(x *trial) {
		node := x.node(x.T, fault)
		ix, _, _ := x.run(x.from(1), node)
		harness.Eventually(x, "the block and the node to be named", func() bool {
			problem := fmt.Sprint(ix.Ready())
			return strings.Contains(problem, fmt.Sprint("block ", x.at(4).number)) && strings.Contains(problem, "node 1 (127.0.0.1:")
		})
		if x.published() != 3 {
			x.Errorf("%d blocks were published", x.published())
		}
		node.set(faults{})
		x.expectDeep(x.receiver, 1, 6)
	}
}

func fallsBack(fault faults) func(*trial) {
	return func(x *trial) {
		first := x.node(x.T, faults{top: 2})
		x.run(x.from(1), first, x.node(x.T, faults{}))
		first.set(fault)
		x.expectDeep(x.receiver, 1, 6)
		x.awaitLog("changing to another node")
	}
}

// Each scenario starts with blocks a0 to a8.
var scenarios = map[string]func(*trial){
	"follows, with finality": func(x *trial) {
		x.run(indexer.Config{}, x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("a", 9, 20)
		x.expectDeep(x.receiver, 8, 18)
		if x.family.name != "bitcoin" {
			x.client(x.in.IngestKey).Await("/ingest/heads/"+x.gid, "item.finalized_height", fmt.Sprint(x.at(15).height))
		}
	},
	"a reorganisation": func(x *trial) {
		x.run(x.from(1), x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("b", 7, 11)
		x.expectDeep(x.receiver, 1, 9)
	},
	"a reorganisation while stopped": func(x *trial) {
		node := x.node(x.T, faults{})
		_, stop, _ := x.run(x.from(0), node)
		x.awaitTip(8)
		stop()
		x.mine("b", 7, 11)
		x.run(indexer.Config{}, node)
		if x.family.name == "tron" { // its genesis block moves nothing
			x.expectDeep(x.receiver, 1, 9)
		} else {
			x.expectDeep(x.receiver, 0, 9)
		}
	},
	"a restart with --from-block left in place": func(x *trial) {
		node := x.node(x.T, faults{})
		_, stop, _ := x.run(x.from(2), node)
		x.awaitTip(8)
		harness.Eventually(x, "the last block", func() bool { return x.published() == 7 })
		stop()
		x.mine("a", 9, 10)
		_, stop, _ = x.run(x.from(2), node)
		x.expectDeep(x.receiver, 2, 8)
		stop()
		if x.published() > 9 {
			x.Errorf("%d blocks were published; want 9", x.published())
		}
		again := x.from(2)
		again.Reread = true
		x.run(again, node)
		harness.Eventually(x, "the blocks to be read again", func() bool { return x.published() >= 17 })
		x.expectDeep(x.receiver, 2, 8)
	},
	"numbers without a block, and --to-block on one": func(x *trial) {
		x.skipping = x.family.skips
		x.mine("a", 1, 12)
		_, _, ended := x.run(indexer.Config{FromBlock: new(x.at(2).number + 1), ToBlock: new(x.at(9).number - 1)}, x.node(x.T, faults{}))
		x.expectDeep(x.receiver, 3, 6)
		<-ended
		x.awaitTip(8)
		if x.published() != 6 {
			x.Errorf("%d blocks were published", x.published())
		}
	},
	"rescans": func(x *trial) {
		node := x.node(x.T, faults{pruned: "a1"})
		x.skipping = x.family.skips
		x.mine("a", 1, 12)
		x.run(indexer.Config{}, node)
		x.awaitTip(12)
		_, api := x.in.NewProject()
		api.T = x.T
		receiver := harness.NewReceiver(x)
		api.Subscribe(api.Channel(receiver.URL), twoDeep)
		api.Track("late", x.family.wallet)
		rescan := func(what, status string) string {
			id := api.Must(201, "POST", "/rescans", fmt.Sprintf(`{"chain_gid":%q,%s}`, x.gid, what)).Get("item.id").Str
			return api.Await("/rescans/"+id, "item.status", status).Get("[item.found,item.error]").Raw
		}
		heights := func(from, to uint64) string { return fmt.Sprintf(`"from_height":%d,"to_height":%d`, from, to) }
		for _, tc := range []struct{ what, status, want string }{
			{heights(x.at(4).height, x.at(9).height-1), "done", "[5"},
			{fmt.Sprintf(`"txid":%q`, x.txid("a3")), "done", "[1"},
			{fmt.Sprintf(`"txid":%q`, x.txid("none")), "failed", "knows of no block"},
			{heights(1, 2), "failed", "pruned"},
			{heights(100, 101), "failed", "has not reached"},
		} {
			if got := rescan(tc.what, tc.status); !strings.Contains(got, tc.want) {
				x.Errorf("a rescan of %s gives %s", tc.what, got)
			}
		}
		x.expectDeep(receiver, 3, 8)
		x.expectDeep(x.receiver, 1, 0) // the other project tracks the address too
	},
	"heads that Chainbell has forgotten": func(x *trial) {
		x.run(x.from(1), x.node(x.T, faults{}))
		x.awaitTip(8)
		x.client(x.in.IngestKey).Must(204, "DELETE", fmt.Sprintf("/ingest/heads/%s?from_height=%d", x.gid, x.at(6).height), "")
		x.mine("a", 9, 10)
		x.expectDeep(x.receiver, 1, 8)
	},
	"part of a block":                    stalls(faults{partial: "a4"}),
	"a fallback for a node that is down": fallsBack(faults{down: true}),
	"a fallback for one that hangs":      fallsBack(faults{hung: true}),
	"a fallback for one that lags":       fallsBack(faults{top: 2}),
	"a fallback for a pruned block":      fallsBack(faults{pruned: "a4"}),
	"a fallback for part of a block":     fallsBack(faults{partial: "a4"}),
	"a fallback on another chain": func(x *trial) {
		other := &chain{family: x.family, seed: x.seed + " elsewhere"}
		other.mine("a", 0, 30)
		first := x.node(x.T, faults{top: 4})
		x.run(x.from(1), first, other.node(x.T, faults{}))
		x.awaitTip(4)
		first.set(faults{down: true})
		x.awaitLog("another chain")
		x.awaitLog("HTTP 502")
		first.set(faults{})
		x.expectDeep(x.receiver, 1, 6)
	},
}

func allScenarios() map[string]func(*trial) {
	all := maps.Clone(scenarios)
	maps.Copy(all, coverageScenarios)
	maps.Copy(all, votingScenarios)
	return all
}

func TestConformance(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t, rarelySyncs...), harness.NewReceiver(t)
	in.API().Subscribe(in.API().Channel(receiver.URL), twoDeep)
	// The scenarios mostly wait, so they all run at once, whatever -parallel allows.
	var trials errgroup.Group
	if harness.DetectsRaces(t) {
		// That server is too slow for so many.
		trials.SetLimit(12)
	}
	for _, family := range families {
		in.API().Track("deposits", family.wallet)
		for name, scenario := range allScenarios() {
			trials.Go(func() error {
				t.Run(family.name+"/"+name, func(t *testing.T) {
					x := &trial{T: t, chain: &chain{family: family, seed: t.Name()}, in: in, receiver: receiver}
					x.mine("a", 0, 8)
					x.gid = family.gid(x.chain)
					defer func() {
						if log := x.log.String(); t.Failed() {
							t.Log(log[max(len(log)-1500, 0):])
						}
					}()
					scenario(x)
				})
				return nil
			})
		}
	}
	_ = trials.Wait() // A scenario fails through t.
}

func TestServeRunsEveryFamily(t *testing.T) {
	t.Parallel()
	var (
		flags  []string
		chains []*chain
		nodes  []*view
	)
	for i, family := range append(slices.Clone(families), families[0]) {
		c := &chain{family: family, seed: fmt.Sprint(t.Name(), i)}
		c.mine("a", 0, 1)
		nodes, chains = append(nodes, c.node(t, faults{})), append(chains, c)
		flags = append(flags, "--node", family.name+"="+nodes[i].url, "--"+family.name+"-poll-interval", "50ms")
	}
	spare := chains[0].node(t, faults{})
	in, receiver := harness.Serve(t, append(flags, "--node", "evm="+spare.url)...), harness.NewReceiver(t)
	in.API().Subscribe(in.API().Channel(receiver.URL), twoDeep)
	for i, c := range chains {
		in.API().Track("deposits", c.family.wallet)
		x := &trial{T: t, chain: c, in: in, gid: c.family.gid(c)}
		x.awaitTip(1)
		if i == 0 {
			nodes[0].set(faults{down: true})
		}
		c.mine("a", 2, 4)
		x.awaitTip(4)
		harness.Eventually(t, "a deposit", func() bool {
			return slices.ContainsFunc(receiver.Requests(), func(r harness.Request) bool { return r.Get("item.txid").Str == c.txid("a2") })
		})
	}

	nodes[2].set(faults{down: true})
	harness.Eventually(t, "the stall to show", func() bool {
		return strings.Contains(in.Serve.Scrape(), `chainbell_indexer_stalled_seconds{chain_gid="solana:`) && strings.Contains(readyz(in.Serve), "solana indexer: node 1")
	})
}
