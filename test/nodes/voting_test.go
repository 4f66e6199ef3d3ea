package nodes_test

import (
	"time"

	"github.com/chainbell/chainbell/services/indexer"
)

// confirmAfter sets the chain's policy, so that a few blocks are enough to confirm one.
func (x *trial) confirmAfter(blocks string) {
	x.client(x.in.IngestKey).Must(200, "PUT", "/ingest/blockchains/"+x.gid,
		`{"name":"test","short_name":"test","family":"`+x.family.name+`","confirmation":{"after_blocks":`+blocks+`}}`)
}

var votingScenarios = map[string]func(*trial){
	"a lying fallback": func(x *trial) {
		ix, _, _ := x.run(x.from(1), x.node(x.T, faults{}), x.node(x.T, faults{}), x.fork("x", 5, 60).node(x.T, faults{}))
		x.awaitText(said(ix.Remark), "node 3", "outvoted")
		x.mine("a", 9, 12)
		x.expectDeep(x.receiver, 1, 10)
	},
	"a lying fallback, and a tie": func(x *trial) {
		ix, _, _ := x.run(x.from(1), x.node(x.T, faults{}), x.fork("x", 5, 60).node(x.T, faults{}))
		x.awaitText(said(ix.Remark), "node 2", "outvoted")
		x.mine("a", 9, 12)
		x.expectDeep(x.receiver, 1, 10)
	},
	"a lying first node, at the first start": func(x *trial) {
		x.run(indexer.Config{}, x.fork("x", 5, 60).node(x.T, faults{}), x.node(x.T, faults{}), x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("a", 9, 12)
		x.expectDeep(x.receiver, 8, 10)
	},
	"a first node that ran ahead alone": func(x *trial) {
		liar := &trial{T: x.T, chain: x.fork("x", 9, 10), in: x.in, gid: x.gid}
		x.run(x.from(1), liar.node(x.T, faults{}), x.node(x.T, faults{}), x.node(x.T, faults{}))
		liar.awaitTip(10)
		x.mine("a", 9, 9)
		x.awaitTip(9)
		x.mine("a", 10, 12)
		x.expectDeep(x.receiver, 1, 10)
	},
	"a restart with the tip on a branch that is outvoted": func(x *trial) {
		liar := &trial{T: x.T, chain: x.fork("x", 8, 9), in: x.in, gid: x.gid}
		stray := liar.node(x.T, faults{})
		_, stop, _ := x.run(x.from(1), stray)
		liar.awaitTip(9)
		stop()
		x.run(indexer.Config{}, stray, x.node(x.T, faults{}), x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("a", 9, 10)
		x.expectDeep(x.receiver, 1, 8)
	},
	"a liar that is the only one to answer": func(x *trial) {
		x.confirmAfter("2")
		first, second := x.node(x.T, faults{}), x.node(x.T, faults{})
		ix, _, _ := x.run(x.from(1), first, second, x.fork("x", 5, 60).node(x.T, faults{}))
		x.awaitTip(8)
		first.set(faults{down: true})
		second.set(faults{down: true})
		x.awaitText(said(ix.Ready), "majority of all the nodes")
		x.mine("a", 9, 12)
		second.set(faults{})
		first.set(faults{})
		x.expectDeep(x.receiver, 1, 10)
	},
	"a majority replaces a confirmed block": func(x *trial) {
		x.confirmAfter("0")
		x.run(x.from(1), x.fork("a", 9, 8).node(x.T, faults{}), x.node(x.T, faults{}), x.node(x.T, faults{}))
		x.awaitTip(8)
		x.mine("b", 7, 11)
		x.expectDeep(x.receiver, 1, 9)
		x.awaitLog("a confirmed block has been replaced")
	},
	"a fallback that is merely taller": func(x *trial) {
		started := time.Now()
		taller := &trial{T: x.T, chain: x.fork("a", 9, 12), in: x.in, gid: x.gid}
		x.run(x.from(1), x.node(x.T, faults{}), taller.node(x.T, faults{}))
		taller.awaitTip(12)
		if waited := time.Since(started); waited < 5*time.Second {
			x.Errorf("it took over after %s", waited)
		}
	},
	"--quorum": func(x *trial) {
		second, cfg := x.node(x.T, faults{top: 5}), x.from(1)
		cfg.Quorum = 2
		ix, _, _ := x.run(cfg, x.node(x.T, faults{}), second)
		x.awaitText(said(ix.Ready), "--quorum takes 2 nodes")
		x.awaitTip(5)
		if x.published() != 5 {
			x.Errorf("%d blocks were published", x.published())
		}
		second.set(faults{})
		x.expectDeep(x.receiver, 1, 6)
	},
}
