package indexer

import (
	"slices"
	"testing"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func TestReorganisation(t *testing.T) {
	for name, tc := range map[string]struct{ from, to int }{
		"to a longer chain":      {4, 8},
		"to one as long":         {4, 6},
		"to a shorter one":       {4, 4},
		"of the tip alone":       {6, 6},
		"below where we started": {1, 7},
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 6), newChainbell(t)
			api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: from(3)})
			api.expect(t, names("a", 3, 6)...)
			node.mine("b", tc.from, tc.to)
			api.expect(t, names("b", tc.from, tc.to)...)
		})
	}
}

// Chainbell stays on branch b until a5 arrives. The indexer must not loop on that.
func TestReplacedBranchReturns(t *testing.T) {
	node, api := newNode(t, 4), newChainbell(t)
	node.finalized = "a1"
	api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: from(2)})
	api.expect(t, "a2", "a3", "a4")
	node.mine("b", 3, 4)
	api.expect(t, "b3", "b4")

	node.change(func() { node.chain, node.finalized = names("a", 0, 4), "a3" })
	api.expect(t, "a3", "a4")
	node.mine("a", 5, 5)
	if final := api.expect(t, "a5")[0].FinalizedHeight; final == nil || *final != 3 {
		t.Errorf("the new head has finalized height %v", final)
	}
}

func TestAnotherChainBehindTheURL(t *testing.T) {
	node, api := newNode(t, 2), newChainbell(t)
	_, stop := api.run(t, Config{RPCURLs: []string{node.url}})
	api.expect(t, "a2")
	node.change(func() { node.script = times(-1, "eth_chainId", "", result(`"0x1"`)) })
	node.mine("b", 1, 3)
	api.waitForLog(t, "now serves eip155:1")
	stop()
	if len(api.order) > 0 {
		t.Errorf("published %v", api.order)
	}
}

func TestResume(t *testing.T) {
	// Chainbell's tip is a200, and the node is at 202.
	for name, tc := range map[string]struct {
		fork                 int // where branch b begins, if the chain reorganised meanwhile
		forgot               bool
		finalized, fromBlock *uint64
		want                 []string
	}{
		"after the tip":              {want: names("a", 201, 202)},
		"from --from-block":          {fromBlock: from(199), want: names("a", 199, 202)},
		"from --from-block, above":   {fromBlock: from(202), want: names("a", 202, 202)},
		"a replaced tip":             {fork: 200, forgot: true, want: names("b", 200, 202)},
		"a fork the node remembers":  {fork: 195, want: names("b", 195, 202)},
		"a fork below --from-block":  {fork: 195, fromBlock: from(199), want: names("b", 195, 202)},
		"a forgotten fork, finality": {fork: 195, forgot: true, finalized: from(192), want: slices.Concat(names("a", 193, 194), names("b", 195, 202))},
		"a forgotten fork":           {fork: 195, forgot: true, want: slices.Concat(names("a", 199-blindDepth, 194), names("b", 195, 202))},
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 202), newChainbell(t)
			api.tip = &ingest.Tip{
				BlockHeight: 200, BlockHash: hashOf("a200"), ParentHash: hashOf("a199"),
				FinalizedHeight: tc.finalized,
			}
			if tc.fork > 0 {
				node.mine("b", tc.fork, 202)
			}
			if tc.forgot {
				node.script = times(-1, "eth_getBlockByHash", "", result("null"))
			}
			api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: tc.fromBlock})
			api.expect(t, tc.want...)
		})
	}
}

func TestWaitsForANodeBehindTheTip(t *testing.T) {
	node, api := newNode(t, 3), newChainbell(t)
	api.tip = &ingest.Tip{BlockHeight: 9, BlockHash: hashOf("a9"), ParentHash: hashOf("a8")}
	ix, _ := api.run(t, Config{RPCURLs: []string{node.url}})
	api.waitForLog(t, "the node is at 3")
	if ix.Ready() == nil {
		t.Error("ready with a node that is behind")
	}
	node.mine("a", 4, 10)
	api.expect(t, "a10")
}
