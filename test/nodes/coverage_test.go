package nodes_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/indexer"
	"github.com/chainbell/chainbell/test/harness"
)

const gapFields = "item.coverage.gaps.#.[from_height,to_height,reason]"

// gap is how awaitGaps spells the heights from one place to another.
func (x *trial) gap(from, to int, reason string) string {
	return fmt.Sprintf("[%d,%d,%q]", x.at(from).height, x.at(to).height, reason)
}

func (x *trial) awaitGaps(gaps ...string) {
	x.Helper()
	x.client(x.in.IngestKey).Await("/ingest/heads/"+x.gid, gapFields, "["+strings.Join(gaps, ",")+"]")
}

func (x *trial) awaitText(text func() string, parts ...string) {
	x.Helper()
	var last string
	defer func() {
		if x.Failed() {
			x.Logf("it last said: %.1500s", last)
		}
	}()
	harness.Eventually(x, fmt.Sprintf("%q to be said", parts), func() bool {
		last = text()
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(last, part) })
	})
}

func said(problem func() error) func() string { return func() string { return fmt.Sprint(problem()) } }

func (x *trial) rewind(place int) {
	x.Helper()
	x.client(x.in.IngestKey).Must(204, "DELETE", fmt.Sprintf("/ingest/heads/%s?from_height=%d", x.gid, x.at(place).height), "")
}

// leavesGap has a node fail at block 4, and checks that later deposits arrive, the gap is named, and it is filled in the end.
func leavesGap(fault faults) func(*trial) {
	return func(x *trial) {
		node, cfg := x.node(x.T, fault), x.from(1)
		cfg.UnreadAfter = time.Second
		ix, _, _ := x.run(cfg, node)
		x.awaitTip(8)
		x.awaitGaps(x.gap(4, 4, "unread"))
		x.awaitText(said(ix.Remark), fmt.Sprintf("heights %d to %[1]d of %s are unread", x.at(4).height, x.gid), "blockchains skip", "node 1")
		harness.Eventually(x, "a later deposit, and the indexer to be ready", func() bool {
			isLater := func(r harness.Request) bool { return r.Get("item.txid").Str == x.txid("a6") }
			return ix.Ready() == nil && slices.ContainsFunc(x.receiver.Requests(), isLater)
		})
		node.set(faults{})
		x.expectDeep(x.receiver, 1, 6)
		x.awaitGaps()
		x.awaitText(said(ix.Remark), "<nil>")
	}
}

// suspensions are how nodes refuse every call for a while, one for each family.
var suspensions = map[string]*answer{
	"evm":     {429, `{"Error":"request rate exceeded the allowed_rps(3), and the query server is suspended for 5 s"}`},
	"bitcoin": {503, `{"Error":"The request exceeded the allowed_rps(3)"}`},
	"solana":  {200, `{"Error":"The request exceeded the allowed_rps(3)"}`},
	"tron":    {403, `{"Error":"class java.lang.IllegalAccessException : lack of computing resources"}`},
}

var coverageScenarios = map[string]func(*trial){
	"a pruned block":                leavesGap(faults{pruned: "a4"}),
	"a block that is never whole":   leavesGap(faults{partial: "a4"}),
	"a block that can't be printed": leavesGap(faults{unprintable: "a4"}),
	"a first block that can't be read": func(x *trial) {
		node, cfg := x.node(x.T, faults{partial: "a1"}), x.from(1)
		cfg.UnreadAfter = time.Second
		ix, _, _ := x.run(cfg, node)
		x.expectDeep(x.receiver, 2, 6)
		x.awaitText(said(ix.Remark), "heights 1 to 1")
		node.set(faults{})
		x.expectDeep(x.receiver, 1, 6)
	},
	"--to-block waits for a gap that it has left": func(x *trial) {
		node, cfg := x.node(x.T, faults{partial: "a4"}), x.from(1)
		cfg.UnreadAfter, cfg.ToBlock = time.Second, new(x.at(8).number)
		_, _, ended := x.run(cfg, node)
		x.awaitLog("a gap is not shrinking")
		node.set(faults{})
		<-ended
		x.expectDeep(x.receiver, 1, 6)
	},
	"a jump by --from-block": func(x *trial) {
		x.skipping = x.family.skips
		x.mine("a", 1, 14)
		node := x.node(x.T, faults{})
		for _, run := range [][2]int{{1, 3}, {9, 10}} {
			_, _, ended := x.run(indexer.Config{FromBlock: new(x.at(run[0]).number), ToBlock: new(x.at(run[1]).number)}, node)
			<-ended
		}
		x.awaitGaps(fmt.Sprintf(`[%d,%d,"unread"]`, x.at(3).height+1, x.at(9).height-1))
		x.run(x.from(9), node)
		x.expectDeep(x.receiver, 1, 12)
		x.awaitGaps()
	},
	"a block that replaces another and can't be read": func(x *trial) {
		node, cfg := x.node(x.T, faults{partial: "b7"}), x.from(1)
		cfg.UnreadAfter = time.Second
		x.run(cfg, node)
		x.awaitTip(8)
		x.mine("b", 7, 11)
		x.awaitTip(11)
		x.awaitGaps(x.gap(7, 7, "unread"))
		x.expectDeposits(x.receiver, append(places(1, 6), 8, 9))
	},
	"a rewind of every head, on a chain that stands still": func(x *trial) {
		x.run(x.from(1), x.node(x.T, faults{}))
		x.expectDeep(x.receiver, 1, 6)
		x.awaitTip(8)
		x.rewind(1)
		x.awaitTip(8)
		x.mine("a", 9, 10)
		x.expectDeep(x.receiver, 1, 8)
	},
	"a rewind of every head while stopped": func(x *trial) {
		node := x.node(x.T, faults{})
		_, stop, _ := x.run(x.from(1), node)
		x.awaitTip(8)
		stop()
		x.rewind(1)
		x.mine("a", 9, 12)
		x.run(indexer.Config{}, node)
		x.expectDeep(x.receiver, 1, 10)
	},
	"a syncing node": func(x *trial) {
		x.mine("a", 9, 40)
		node := x.node(x.T, faults{syncing: true, top: 2})
		ix, _, _ := x.run(indexer.Config{}, node)
		x.awaitText(said(ix.Ready), "syncing")
		x.client(x.in.IngestKey).Must(404, "GET", "/ingest/blockchains/"+x.gid, "")
		node.set(faults{})
		x.awaitTip(40)
		x.client(x.in.IngestKey).Await("/ingest/heads/"+x.gid, "item.coverage.from_height", fmt.Sprint(x.at(40).height))
	},
	"a fallback for a syncing node": func(x *trial) {
		x.mine("a", 9, 40)
		x.run(indexer.Config{}, x.node(x.T, faults{syncing: true, top: 2}), x.node(x.T, faults{}))
		x.awaitTip(40)
		x.client(x.in.IngestKey).Await("/ingest/heads/"+x.gid, "item.coverage.from_height", fmt.Sprint(x.at(40).height))
	},
	"a rate limit that suspends": func(x *trial) {
		node := x.node(x.T, faults{suspends: suspensions[x.family.name]})
		x.run(x.from(5), node)
		x.expectDeep(x.receiver, 5, 6)
		if _, suspensions := node.counts(); suspensions < 1 || suspensions > 3 {
			x.Errorf("suspended %d times", suspensions)
		}
	},
	"--rpc-rate": func(x *trial) {
		node, cfg, began := x.node(x.T, faults{}), x.from(6), time.Now()
		cfg.RPCRate = 4
		x.run(cfg, node)
		x.expectDeep(x.receiver, 6, 6)
		if calls, _ := node.counts(); float64(calls-1) > cfg.RPCRate*time.Since(began).Seconds() {
			x.Errorf("%d calls in %s", calls, time.Since(began))
		}
	},
}
