package nodes_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	anvilID, ethereumID, baseID = 31337, 1, 8453
	// policy is the depth that confirms a block on the first two.
	policy = 12
)

// serve runs the binary with nodes and no other flag of the indexer's. Its receiver gets confirmed deposits.
func (x *trial) serve(nodes ...*view) {
	flags := slices.Clone(rarelySyncs)
	for _, node := range nodes {
		flags = append(flags, "--node", x.family.name+"="+node.url)
	}
	x.in, x.receiver, x.gid = harness.Serve(x.T, flags...), harness.NewReceiver(x), x.family.gid(x.chain)
	x.in.API().Subscribe(x.in.API().Channel(x.receiver.URL), `{"kind":"network"}`)
	x.in.API().Track("deposits", x.family.wallet)
}

// index runs `chainbell index` beside it.
func (x *trial) index(node *view, flags ...string) *harness.Process {
	ops := harness.FreeAddr(x)
	p := harness.Start(x, harness.Binary(x), []string{"CHAINBELL_INGEST_KEY=" + x.in.IngestKey},
		append([]string{"index", x.family.name, "--rpc-url", node.url, "--api-url", x.in.URL, "--ops-listen", ops}, flags...)...)
	p.Ops = ops
	return p
}

// indexRange reads some blocks and exits.
func (x *trial) indexRange(node *view, from, to int) {
	if code := x.index(node, "--from-block", fmt.Sprint(from), "--to-block", fmt.Sprint(to)).Wait(); code != 0 {
		x.Fatalf("exit code %d", code)
	}
}

func (x *trial) awaitReadyz(p *harness.Process, parts ...string) {
	x.Helper()
	x.awaitText(func() string { return readyz(p) }, parts...)
}

// expectConfirmed waits for exactly the deposits at some places. The first block's may have come before its address.
func (x *trial) expectConfirmed(places ...int) {
	x.Helper()
	if x.in.API().Do("GET", "/transactions/"+x.gid+"/"+x.txid("a8"), "").Status == 200 && places[0] == 9 {
		places = append(places, 8)
	}
	x.expectDeposits(x.receiver, places)
}

func (x *trial) restartAfter(meanwhile func()) {
	x.awaitTip(8)
	x.in.Serve.Stop()
	meanwhile()
	x.in.Serve.Start()
	x.in.Serve.AwaitReady()
}

// Each starts with blocks a0 to a8 of an EVM chain, in each of which a contract pays the wallet.
var withDefaults = map[string]func(*trial){
	"a restart beside a fallback that is quicker and has no traces": func(x *trial) {
		x.serve(x.node(x.T, faults{latency: 50 * time.Millisecond}), x.node(x.T, faults{untraced: true}))
		x.restartAfter(func() { x.mine("a", 9, 10+policy) })
		x.expectConfirmed(9, 10)
		x.awaitGaps()
	},
	"traces that are not found at first": func(x *trial) {
		node := x.node(x.T, faults{untraced: true})
		x.serve(node)
		x.awaitReadyz(x.in.Serve, "a node with traces", "--traces off")
		x.mine("a", 9, 10+policy)
		x.in.Ingest().Must(404, "GET", "/ingest/heads/"+x.gid, "")
		node.set(faults{})
		x.expectConfirmed(8, 9, 10)
	},
	"--traces off": func(x *trial) {
		x.serve()
		x.index(x.node(x.T, faults{untraced: true}), "--traces", "off", "--from-block", "5")
		x.awaitGaps(x.gap(5, 8, "no_traces"))
	},
	"a restart 300 blocks behind a node that traces 128": func(x *trial) {
		node := x.node(x.T, faults{})
		x.serve(node)
		x.restartAfter(func() {
			x.mine("a", 9, 308)
			node.set(faults{tracedFrom: 181})
		})
		x.awaitGaps(x.gap(9, 180, "unread"))
		x.awaitReadyz(x.in.Serve, "ok\n", "heights 9 to 180 of eip155:31337 are unread", "an archive", "blockchains skip eip155:31337 --from 9 --to 180")
		x.awaitText(x.in.Serve.Output, "a gap is not shrinking")
		harness.Eventually(x, "the metrics", func() bool {
			return x.in.Serve.Metric("chainbell_indexer_unread_blocks") == 172 && x.in.Serve.Metric("chainbell_indexer_gap_stuck_seconds") > 0
		})
		x.receiver.Await(308 - policy - 180)
		node.set(faults{})
		x.expectConfirmed(places(9, 308-policy)...)
		x.awaitGaps()
	},
	"a restart far behind a slow node": func(x *trial) {
		node := x.node(x.T, faults{})
		x.serve(node)
		x.restartAfter(func() {
			x.mine("a", 9, 2008)
			node.set(faults{latency: 200 * time.Millisecond})
		})
		x.in.API().Await("/transactions/"+x.gid+"/"+x.txid("a1990"), "item.state", "confirmed")
		x.in.API().Must(404, "GET", "/transactions/"+x.gid+"/"+x.txid("a1900"), "")
		x.in.Ingest().Await("/ingest/heads/"+x.gid, "item.coverage.gaps.0.to_height", "1943")
	},
	"the last of three nodes forks 14 deep and runs 287 ahead": func(x *trial) {
		liar := x.fork("a", 9, 8)
		x.serve(x.node(x.T, faults{}), x.node(x.T, faults{}), liar.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("a", 9, 30)
		liar.mine("a", 9, 30)
		x.awaitTip(30)
		liar.mine("x", 17, 30+287)
		x.awaitReadyz(x.in.Serve, "node 3", "outvoted")
		x.mine("a", 31, 34)
		x.expectConfirmed(places(9, 34-policy)...)
		x.in.API().Await("/transactions/"+x.gid+"/"+x.txid("a17"), "item.state", "confirmed")
		x.in.API().Must(404, "GET", "/transactions/"+x.gid+"/"+x.txid("x17"), "")
	},
	"a rescan below a gap": func(x *trial) {
		x.serve()
		x.mine("a", 9, 135)
		node := x.node(x.T, faults{})
		x.indexRange(node, 15, 20)
		node.set(faults{tracedFrom: 120})
		x.indexRange(node, 120, 135)
		x.awaitGaps(x.gap(21, 119, "unread"))

		// The rescan finds 21, and links it to the chain above with bare heads.
		node.set(faults{tracedFrom: 120, traced: "a21"})
		x.index(node)
		_, other := x.in.NewProject()
		other.Track("late", evmWallet)
		id := other.Must(201, "POST", "/rescans", fmt.Sprintf(`{"chain_gid":%q,"txid":%q}`, x.gid, x.txid("a21"))).Get("item.id").Str
		other.Await("/rescans/"+id, "item.status", "done")
		x.awaitGaps(x.gap(22, 119, "unread"))
		node.set(faults{})
		x.expectConfirmed(places(15, 135-policy)...)
	},
	"a gap that is 20,000 heads old, and another above one that was skipped": func(x *trial) {
		const top = 20_100
		x.serve()
		x.mine("a", 9, top+10)
		node := x.node(x.T, faults{})
		x.indexRange(node, 1, 2)
		var heads []string
		for _, place := range append([]int{6, 7}, places(11, top)...) {
			b := x.at(place)
			heads = append(heads, fmt.Sprintf(`{"chain_gid":%q,"block_height":%d,"block_hash":%q,"parent_hash":%q}`, x.gid, b.height, x.hash(b), x.hash(b.parent)))
			if len(heads) == 5000 || place == top {
				x.in.Ingest().Heads(heads...)
				heads = nil
			}
		}
		x.awaitGaps(x.gap(3, 5, "unread"), x.gap(8, 10, "unread"))
		if skip := harness.Run(x, nil, "blockchains", "skip", x.gid, "--from", "3", "--to", "5", "--api-url", x.in.URL, "--ingest-key", x.in.IngestKey); skip.Code != 0 {
			x.Fatal(skip.Stderr)
		}
		x.index(node, "--from-block", fmt.Sprint(top+5))
		x.awaitTip(top + 10)
		x.awaitGaps(x.gap(3, 5, "skipped"))
		x.in.API().Await("/transactions/"+x.gid+"/"+x.txid("a9"), "item.state", "confirmed")
		x.in.API().Must(404, "GET", "/transactions/"+x.gid+"/"+x.txid("a4"), "")
	},
	"a rewind to the lowest head": func(x *trial) {
		x.serve(x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("a", 9, 10)
		x.awaitTip(10)
		x.rewind(8)
		x.mine("a", 11, 10+policy)
		x.expectConfirmed(8, 9, 10)
	},
	"a start together with a node that says it is syncing": startsWithUnsyncedNode(faults{syncing: true}),
	"a start together with a node that has found no peer":  startsWithUnsyncedNode(faults{}),
	"eth_getBlockReceipts is switched off": func(x *trial) {
		x.serve(x.node(x.T, faults{switchedOff: "eth_getBlockReceipts"}))
		x.awaitTip(8)
		x.mine("a", 9, 10+policy)
		x.expectConfirmed(9, 10)
	},
	"a rate limit that suspends": func(x *trial) {
		node := x.node(x.T, faults{suspends: &answer{200, `{"Error":"The request exceeded the allowed_rps(3)"}`}})
		x.serve(node)
		x.awaitTip(8)
		x.mine("a", 9, 11)
		x.awaitTip(11)
		if _, suspensions := node.counts(); suspensions > 3 {
			x.Errorf("suspended %d times", suspensions)
		}
	},
	"a block that can't be printed": func(x *trial) {
		if os.Getenv("CHAINBELL_TEST_THOROUGH") == "" {
			x.Skip("it waits for a real minute: set CHAINBELL_TEST_THOROUGH")
		}
		x.serve(x.node(x.T, faults{unprintable: "a9"}))
		x.awaitTip(8)
		x.mine("a", 9, 10+policy)
		x.awaitReadyz(x.in.Serve, "read block 9")
		time.Sleep(45 * time.Second)
		x.awaitTip(8)
		x.awaitGaps(x.gap(9, 9, "unread"))
		x.expectConfirmed(10)
	},
}

func startsWithUnsyncedNode(fault faults) func(*trial) {
	return func(x *trial) {
		x.evmID = baseID
		x.mine("a", 0, 0)
		x.at(0).minedAt = time.Now().AddDate(-3, 0, 0)
		node := x.node(x.T, fault)
		x.serve(node)
		x.awaitReadyz(x.in.Serve, "syncing")
		x.in.Ingest().Must(404, "GET", "/ingest/heads/"+x.gid, "")
		x.mine("a", 1, 500)
		node.set(faults{})
		x.awaitTip(500)
		x.in.Ingest().Await("/ingest/heads/"+x.gid, "item.coverage.from_height", "500")
		x.in.Ingest().Await("/ingest/blockchains/"+x.gid, "item.confirmation.finalized", "true")
	}
}

func TestTheBinaryWithDefaultFlags(t *testing.T) {
	t.Parallel()
	// They mostly wait, so they all run at once, whatever -parallel allows.
	var trials sync.WaitGroup
	for name, scenario := range withDefaults {
		trials.Go(func() {
			t.Run(name, func(t *testing.T) {
				x := &trial{T: t, chain: &chain{family: families[0], seed: t.Name(), evmID: anvilID, byContract: true}}
				x.mine("a", 0, 8)
				scenario(x)
			})
		})
	}
	trials.Wait()
}

// BenchmarkCalls follows a node that makes a block every 12 seconds, and counts the calls from its first block on.
func BenchmarkCalls(b *testing.B) {
	const blocks, blockTime = 10, 12 * time.Second
	harness.Binary(b) // the chain would run on while it is built
	for name, id := range map[string]uint64{"listed": ethereumID, "unlisted": 0} {
		b.Run(name, func(b *testing.B) {
			c := &chain{family: families[0], seed: b.Name(), evmID: id, byContract: true}
			c.mine("a", 0, 8+blocks)
			last := time.Now()
			for place, each := range c.blocks {
				each.minedAt = last.Add(time.Duration(place-8) * blockTime)
			}
			node := c.node(b, faults{top: 8})
			in := harness.Serve(b, "--node", "evm="+node.url)
			tip := "/ingest/heads/" + c.family.gid(c)
			in.Ingest().Await(tip, "item.block_height", "8")
			before, _ := node.counts()
			var slowest time.Duration
			for place := 9; place <= 8+blocks; place++ {
				time.Sleep(time.Until(c.at(place).minedAt))
				node.set(faults{top: place})
				in.Ingest().Await(tip, "item.block_height", fmt.Sprint(place))
				slowest = max(slowest, time.Since(c.at(place).minedAt))
			}
			after, _ := node.counts()
			b.ReportMetric(float64(after-before)/blocks, "calls/block")
			b.ReportMetric(slowest.Seconds(), "slowest-s")
		})
	}
}
