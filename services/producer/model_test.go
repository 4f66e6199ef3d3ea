package producer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a block of the true tree, which the model knows whole and the code under test only hears about.
type node struct {
	chain.Block
	parent *node
	txs    []int
	// arrival is 0 while its head is unknown, and finalBelow is one more than the finalized height that its head gave.
	arrival, finalBelow uint64
}

// subject is the code under test. It may apply inputs late, until fired or an edit is called.
type subject interface {
	// report publishes some of a transaction's parts.
	report(tx int, block chain.Block, parts []int, of int)
	head(head chain.Head)
	rewind(from uint64)
	setTrigger(subscription int, trigger catalog.Trigger)
	setPolicy(policy chain.Policy)
	restart()
	// fired lists every notification so far, as "subscription/tx".
	fired() []string
}

const modelSubscriptions = 3

var (
	modelPolicies = []chain.Policy{{AfterBlocks: 2}, {AfterBlocks: 0}, {AfterBlocks: 5}, {Finalized: true}, {Finalized: true}}
	modelTriggers = []catalog.Trigger{
		{Kind: catalog.TriggerNetwork}, {Kind: catalog.TriggerNetwork}, {Kind: catalog.TriggerBlock},
		{Kind: catalog.TriggerBlock, AfterBlocks: 1}, {Kind: catalog.TriggerBlock, AfterBlocks: 3}, {Kind: catalog.TriggerBlock, AfterBlocks: 7},
	}
)

// model says what is earned by walking the whole tree again after every input.
type model struct {
	policy   chain.Policy
	triggers [modelSubscriptions]catalog.Trigger
	nodes    []*node
	// canon holds the heads that no rival has replaced, by height.
	canon    map[uint64]*node
	arrivals uint64
	// earned may have been notified, and due must have been. They differ between an edit and the next head.
	earned, due map[string]bool
}

func (m *model) onChain(n *node) bool { return n != nil && m.canon[n.Height] == n }

// head reports whether the head was new.
func (m *model) head(n *node, finalized uint64) bool {
	if finalized <= n.Height {
		n.finalBelow = max(n.finalBelow, finalized+1)
	}
	if n.arrival != 0 {
		return false
	}
	m.arrivals++
	n.arrival = m.arrivals
	switch above := m.canon[n.Height+1]; {
	case above != nil && above.parent == n:
	case m.canon[n.Height] != nil:
		maps.DeleteFunc(m.canon, func(height uint64, _ *node) bool { return height >= n.Height })
	case above == nil:
	case m.canon[above.Height+1] == nil && m.onChain(n.parent) && n.parent.arrival > above.arrival:
		// The chain has grown up to a lone head, which was a stray.
		delete(m.canon, above.Height)
	default:
		return true
	}
	for ; n.arrival != 0; n = n.parent {
		m.canon[n.Height] = n
	}
	delete(m.canon, n.Height)
	return true
}

func (m *model) rewind(from uint64) {
	if last := m.canon[from-1]; last != nil {
		for below, n := last, m.canon[from]; n != nil && n.parent == below; below, n = n, m.canon[n.Height+1] {
			if n.finalBelow <= from {
				last.finalBelow = max(last.finalBelow, n.finalBelow)
			}
		}
	}
	maps.DeleteFunc(m.canon, func(height uint64, _ *node) bool { return height >= from })
	for _, n := range m.nodes {
		if n.Height >= from {
			n.arrival, n.finalBelow = 0, 0
		}
	}
}

// meets holds the contract's words: n linked heads for a depth, and a linked head's word for finality.
func (m *model) meets(n *node, t catalog.Trigger) bool {
	child := m.canon[n.Height+1]
	if !m.onChain(n) && (child == nil || child.parent != n) {
		return false
	}
	var depth uint64
	for below := n; child != nil && child.parent == below; below, child = child, m.canon[child.Height+1] {
		depth++
	}
	switch {
	case t.Kind == catalog.TriggerBlock:
		return depth >= t.AfterBlocks
	case !m.policy.Finalized:
		return depth >= m.policy.AfterBlocks
	}
	return slices.ContainsFunc(m.nodes, func(h *node) bool {
		if h.finalBelow <= n.Height {
			return false
		}
		// A block with no head of its own is vouched for only by a child that is on the chain.
		for h.Height > n.Height && h.arrival != 0 && (h.parent.arrival != 0 || m.onChain(h)) {
			h = h.parent
		}
		return h == n
	})
}

func (m *model) judge(into map[string]bool, n *node, txs ...int) {
	for s, trigger := range m.triggers {
		if len(txs) > 0 && m.meets(n, trigger) {
			for _, tx := range txs {
				into[key(s, tx)] = true
			}
		}
	}
}

func key(subscription, tx int) string {
	return string(rune('0'+subscription)) + "/" + string(rune('A'+tx))
}

// history plays one seeded run against the model.
type history struct {
	model
	t      *testing.T
	random *rand.Rand
	s      subject
	script []string
	// stalled keeps finality where it is.
	stalled bool
	// unfinished publishes the last parts of transactions.
	unfinished []func()
}

// play makes forks, returns, repeated, missing, stray and lying heads, stalls of finality, late and repeated reports,
// parts in any order, re-inclusions, edits, rewinds and restarts.
func play(t *testing.T, seed uint64, steps int, s subject) {
	root := &node{Block: chain.Block{Hash: "root", Height: 100}, parent: &node{Block: chain.Block{Hash: "before", Height: 99}}}
	h := &history{t: t, random: rand.New(rand.NewPCG(seed, 1)), s: s, script: []string{fmt.Sprint("seed ", seed)}, model: model{
		nodes: []*node{root}, canon: map[uint64]*node{}, earned: map[string]bool{}, due: map[string]bool{},
	}}
	h.editPolicy()
	for i := range modelSubscriptions {
		h.editTrigger(i)
	}
	actions := []func(){
		func() { h.grow(1) }, func() { h.grow(1) }, func() { h.grow(1) }, func() { h.grow(1) }, func() { h.grow(1) }, func() { h.grow(2) }, func() { h.grow(6) },
		func() { h.announce(h.recent(8)) }, func() { h.announce(h.recent(4)) }, func() { h.report(h.recent(8)) }, h.finish, h.check, h.check, h.upset,
	}
	for range steps {
		actions[h.random.IntN(len(actions))]()
	}
	// An edited policy applies from the next record.
	h.announce(h.recent(1))
	h.check()
	if l, ok := s.(*live); ok {
		h.checkFacts(l.facts)
	}
}

// checkFacts holds each transaction's last fact to what its blocks have earned.
func (h *history) checkFacts(facts map[string]*pb.TransactionFact) {
	isConfirmed, isOnChain := map[int]bool{}, map[int]bool{}
	for _, n := range h.nodes {
		for _, tx := range n.txs {
			isConfirmed[tx] = isConfirmed[tx] || h.meets(n, catalog.Trigger{Kind: catalog.TriggerNetwork})
			isOnChain[tx] = isOnChain[tx] || h.onChain(n)
		}
	}
	for tx, want := range isConfirmed {
		state := facts[fmt.Sprint(tx)].GetState()
		isOrphaned := state == pb.TransactionState_TRANSACTION_STATE_ORPHANED
		if want != (state == pb.TransactionState_TRANSACTION_STATE_CONFIRMED) || isOrphaned && isOnChain[tx] {
			h.t.Fatalf("transaction %d is %s after\n%s", tx, state, strings.Join(h.script, "\n"))
		}
	}
}

func (h *history) upset() {
	switch h.random.IntN(8) {
	case 0, 1:
		h.note("restart")
		h.s.restart()
		// A depth that was gained and lost again in the step that a crash cut short need not be notified.
		still := map[string]bool{}
		for _, n := range h.nodes {
			h.judge(still, n, n.txs...)
		}
		maps.DeleteFunc(h.due, func(notification string, _ bool) bool { return !still[notification] })
	case 2, 3:
		h.editTrigger(h.random.IntN(modelSubscriptions))
	case 4:
		h.editPolicy()
	case 5:
		h.stalled = !h.stalled
	case 6:
		from := h.recent(4).Height
		h.note("rewind", from)
		h.rewind(from)
		h.s.rewind(from)
		h.judgeAll(h.earned)
	default:
		height := h.recent(1).Height + []uint64{3, 5, 20_000, 20_000 + h.random.Uint64N(1000)}[h.random.IntN(4)]
		stray := &node{Block: chain.Block{Hash: fmt.Sprint("stray", len(h.nodes)), Height: height}, parent: &node{Block: chain.Block{Hash: "nowhere", Height: height - 1}}}
		h.nodes = append(h.nodes, stray)
		h.announce(stray)
	}
}

func (h *history) note(words ...any) {
	h.script = append(h.script, strings.TrimSpace(fmt.Sprintln(words...)))
}

// recent picks one of the last true blocks.
func (h *history) recent(last int) *node {
	for skip, i := h.random.IntN(last), len(h.nodes)-1; ; i-- {
		if n := h.nodes[i]; !strings.HasPrefix(n.Hash, "stray") {
			skip--
			if skip < 0 || i == 0 {
				return n
			}
		}
	}
}

func (h *history) grow(from int) {
	parent := h.recent(from)
	n := &node{Block: chain.Block{Hash: fmt.Sprint("b", len(h.nodes)), Height: parent.Height + 1}, parent: parent}
	h.nodes = append(h.nodes, n)
	if h.random.IntN(2) == 0 {
		h.report(n)
	}
	if h.random.IntN(8) > 0 {
		h.announce(n)
	}
}

// partsOf makes some transactions large.
func partsOf(tx int) int { return max(tx%8-4, 1) }

func (h *history) report(n *node) {
	tx := h.random.IntN(26)
	of := partsOf(tx)
	parts := h.random.Perm(of)
	rest := func() {
		h.note("report", key(0, tx)[2:], n.Hash, n.Height)
		h.s.report(tx, n.Block, parts[of-1:], of)
		n.txs = append(n.txs, tx)
		for s, trigger := range h.triggers {
			if trigger == (catalog.Trigger{Kind: catalog.TriggerBlock}) {
				h.due[key(s, tx)], h.earned[key(s, tx)] = true, true
			}
		}
		h.judge(h.due, n, tx)
		h.judgeAll(h.earned)
	}
	if of == 1 {
		rest()
		return
	}
	// Parts that two reports leave out could add up to a whole that the model doesn't expect.
	h.finish()
	h.s.report(tx, n.Block, parts[:of-1], of)
	h.unfinished = append(h.unfinished, rest)
	if slices.Contains(n.txs, tx) {
		h.finish()
	}
}

func (h *history) finish() {
	for _, rest := range h.unfinished {
		rest()
	}
	h.unfinished = nil
}

func (h *history) announce(n *node) {
	finalized := n.Height - h.random.Uint64N(8)
	if h.stalled {
		finalized = 90
	}
	if h.random.IntN(12) == 0 {
		finalized = n.Height + 1 + h.random.Uint64N(100_000)
	}
	h.note("head", n.Hash, n.Height, "<", n.parent.Hash, "final", finalized)
	h.s.head(chain.Head{Block: n.Block, Parent: n.parent.Hash, Finalized: &finalized})
	if h.head(n, finalized) {
		h.judgeAll(h.due)
	}
	h.judgeAll(h.earned)
}

func (h *history) judgeAll(into map[string]bool) {
	for _, n := range h.nodes {
		h.judge(into, n, n.txs...)
		for s, trigger := range h.triggers {
			// A block with no head may or may not be on the chain, and is reported in either way.
			for _, tx := range n.txs {
				if trigger == (catalog.Trigger{Kind: catalog.TriggerBlock}) {
					h.earned[key(s, tx)] = true
				}
			}
		}
	}
}

func (h *history) editTrigger(s int) {
	h.triggers[s] = modelTriggers[h.random.IntN(len(modelTriggers))]
	h.note("trigger", s, h.triggers[s])
	h.s.setTrigger(s, h.triggers[s])
	h.judgeAll(h.earned)
}

func (h *history) editPolicy() {
	h.policy = modelPolicies[h.random.IntN(len(modelPolicies))]
	h.note("policy", h.policy)
	h.s.setPolicy(h.policy)
	h.judgeAll(h.earned)
}

func (h *history) check() {
	h.note("check")
	fired := map[string]bool{}
	fail := func(what, notification string) {
		h.t.Helper()
		h.t.Fatalf("%s %s after\n%s", notification, what, strings.Join(h.script, "\n"))
	}
	for _, notification := range h.s.fired() {
		if fired[notification] {
			fail("was notified twice", notification)
		}
		fired[notification] = true
		if !h.earned[notification] {
			fail("was not earned", notification)
		}
	}
	for notification := range h.due {
		if !fired[notification] {
			fail("is missing", notification)
		}
	}
}
