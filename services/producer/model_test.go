package producer

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps the run repeatable; -rapid.seed on the command line still wins.
	if err := flag.Set("rapid.seed", "20261225"); err != nil {
		os.Exit(2)
	}
	goleak.VerifyTestMain(m)
}

// node is a block of the true tree, which the model knows whole and the code under test only hears about.
type node struct {
	chain.Block
	parent *node
	txs    []int
}

// subject is the code under test.
type subject interface {
	report(t *rapid.T, tx int, block chain.Block)
	head(t *rapid.T, head chain.Head)
	restart(t *rapid.T)
	// fired lists every notification so far, as "trigger/tx".
	fired(t *rapid.T) []string
}

var modelDepths = []uint64{1, 3}

// model says what is due by walking the whole tree again after every input.
type model struct {
	policy    chain.Policy
	window    uint64
	nodes     []*node
	seen      map[*node]bool
	canon     map[uint64]*node
	floor     uint64
	finalized uint64
	due       map[string]bool
}

func (m *model) tip() *node {
	if len(m.canon) == 0 {
		return nil
	}
	return m.canon[slices.Max(slices.Collect(maps.Keys(m.canon)))]
}

func (m *model) head(n *node, finalized uint64) {
	m.finalized = max(m.finalized, finalized)
	if m.seen[n] {
		return
	}
	m.seen[n] = true
	switch above, tip := m.canon[n.Height+1], m.tip(); {
	case m.canon[n.Height] != nil || tip == nil || n.Height > tip.Height:
		maps.DeleteFunc(m.canon, func(height uint64, _ *node) bool { return height >= n.Height })
	case above != nil && above.parent != n:
		return
	}
	for ; m.seen[n]; n = n.parent {
		m.canon[n.Height] = n
	}
	delete(m.canon, n.Height)
}

// settle marks what is due on the true ancestors of the tip, as far down as their heads are known.
func (m *model) settle() {
	for n, depth := m.tip(), uint64(0); n != nil; n, depth = n.parent, depth+1 {
		for _, tx := range n.txs {
			for _, d := range modelDepths {
				if depth >= d {
					m.due[fmt.Sprint(d, "/", tx)] = true
				}
			}
			if m.policy.Finalized && n.Height <= m.finalized || !m.policy.Finalized && depth >= m.policy.AfterBlocks {
				m.due[fmt.Sprint("network/", tx)] = true
			}
		}
		if !m.seen[n] {
			return
		}
	}
}

// drive plays a random history against the model: forks, returns, repeated and missing heads, late and repeated
// reports, re-inclusions and restarts. Equality after every input means nothing early, missing or twice.
func drive(t *rapid.T, window uint64, start func(chain.Policy) subject) {
	m := &model{
		policy: rapid.SampledFrom([]chain.Policy{{AfterBlocks: 2}, {AfterBlocks: 0}, {AfterBlocks: 5}, {Finalized: true}}).Draw(t, "policy"),
		window: window, seen: map[*node]bool{}, canon: map[uint64]*node{}, due: map[string]bool{},
		nodes: []*node{{Block: chain.Block{Hash: "root", Height: 100}, parent: &node{Block: chain.Block{Hash: "before", Height: 99}}}},
	}
	s := start(m.policy)
	// What is near the floor has rules of its own, and table tests.
	live := func(t *rapid.T, last int) *node {
		candidates := slices.DeleteFunc(slices.Clone(m.nodes), func(n *node) bool { return n.Height < m.floor+3 })
		return rapid.SampledFrom(candidates[max(len(candidates)-last, 0):]).Draw(t, "block")
	}
	report := func(t *rapid.T, n *node) {
		tx := rapid.IntRange(0, 30).Draw(t, "tx")
		n.txs = append(n.txs, tx)
		s.report(t, tx, n.Block)
	}
	announce := func(t *rapid.T, n *node) {
		finalized := n.Height - rapid.Uint64Range(0, 8).Draw(t, "finality")
		m.head(n, finalized)
		s.head(t, chain.Head{Block: n.Block, Parent: n.parent.Hash, Finalized: &finalized})
		if tip := m.tip(); tip.Height > window {
			m.floor = max(m.floor, tip.Height-window)
		}
	}
	check := func(t *rapid.T) {
		m.settle()
		if got, want := slices.Sorted(slices.Values(s.fired(t))), slices.Sorted(maps.Keys(m.due)); !slices.Equal(got, want) {
			t.Fatalf("fired %v\n want %v", got, want)
		}
	}
	grow := func(last int) func(*rapid.T) {
		return func(t *rapid.T) {
			parent := live(t, last)
			n := &node{Block: chain.Block{Hash: fmt.Sprint("block", len(m.nodes)), Height: parent.Height + 1}, parent: parent}
			m.nodes = append(m.nodes, n)
			if rapid.Bool().Draw(t, "has a transaction") {
				report(t, n)
				check(t)
			}
			// With a small window every gap would end at the floor.
			if window < math.MaxUint16 || rapid.IntRange(0, 5).Draw(t, "luck") > 0 {
				announce(t, n)
			}
		}
	}
	if window < math.MaxUint16 {
		announce(t, m.nodes[0])
	}
	t.Repeat(map[string]func(*rapid.T){
		"extend":       grow(1),
		"extend again": grow(1),
		"extend more":  grow(2),
		"fork":         grow(8),
		"any head":     func(t *rapid.T) { announce(t, live(t, 12)) },
		"late report":  func(t *rapid.T) { report(t, live(t, 12)) },
		"restart":      s.restart,
		"":             check,
	})
}

func (n *node) GoString() string { return fmt.Sprintf("%s@%d", n.Hash, n.Height) }
