package nodes_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// block has one transaction, which pays the family's wallet.
type block struct {
	number, height uint64
	name           string
	parent         *block
	// minedAt is zero for a block that is as old as the test run.
	minedAt time.Time
}

// chain is what a test's nodes serve. A block's name is its branch and height, such as a3.
type chain struct {
	family *family
	seed   string
	// evmID is derived from the seed unless it is set. With byContract, an EVM chain's deposits show only in traces.
	evmID      uint64
	byContract bool

	sync.Mutex
	blocks []*block
	// skipping leaves numbers without a block, in the families that can.
	skipping bool
}

func (c *chain) digest(kind string, b *block) [32]byte {
	if b == nil {
		return [32]byte{}
	}
	return sha256.Sum256([]byte(c.seed + kind + b.name))
}

func (c *chain) hash(b *block) string { return c.family.spell(c.digest("block", b)) }

func (c *chain) txid(name string) string { return c.family.spell(c.digest("tx", &block{name: name})) }

// mine replaces the chain from one place up with blocks of a branch.
func (c *chain) mine(branch string, from, to int) {
	c.Lock()
	defer c.Unlock()
	c.blocks = c.blocks[:from:from]
	for i := from; i <= to; i++ {
		b := &block{name: fmt.Sprint(branch, i)}
		if i > 0 {
			b.parent = c.blocks[i-1]
			b.number, b.height = b.parent.number+1, b.parent.height+1
			if (c.skipping || c.family.slotted) && i%3 == 0 {
				b.number += 2
			}
			if !c.family.slotted {
				b.height = b.number
			}
		}
		c.blocks = append(c.blocks, b)
	}
}

// fork returns a chain that shares this one's blocks below a place, and has a branch of its own from there.
func (c *chain) fork(branch string, from, to int) *chain {
	c.Lock()
	other := &chain{family: c.family, seed: c.seed, evmID: c.evmID, byContract: c.byContract, blocks: c.blocks}
	c.Unlock()
	other.mine(branch, from, to)
	return other
}

func (c *chain) at(place int) *block {
	c.Lock()
	defer c.Unlock()
	return c.blocks[place]
}

// faults are a node's, and may be changed under the chain's lock.
type faults struct {
	down, hung, syncing bool
	latency             time.Duration
	// top, if set, is the place of the last block that it has. It lacks the block that pruned names, gives part of
	// partial's, and fails at anything that is asked about unprintable's.
	top                          int
	pruned, partial, unprintable string

	// An EVM node may have no traces, or none below a height but for the block that traced names.
	traced     string
	untraced   bool
	tracedFrom uint64
	// switchedOff is a method that always answers "limit exceeded".
	switchedOff string
	// suspends is its answer for five seconds, once it has had over three calls in a second.
	suspends *answer
}

type answer struct {
	status int
	body   string
}

// view is a chain as one node shows it.
type view struct {
	*chain
	faults
	url string

	// calls holds the time of each call that it took, and suspensions counts the times that it stopped taking them.
	calls          []time.Time
	suspensions    int
	suspendedUntil time.Time
}

func (v *view) isSuspended() bool {
	now := time.Now()
	if n := len(v.calls); v.suspends != nil && now.After(v.suspendedUntil) && n >= 3 && now.Sub(v.calls[n-3]) < time.Second {
		v.suspendedUntil = now.Add(5 * time.Second)
		v.suspensions++
	}
	if now.Before(v.suspendedUntil) {
		return true
	}
	v.calls = append(v.calls, now)
	return false
}

func (v *view) counts() (calls, suspensions int) {
	v.Lock()
	defer v.Unlock()
	return len(v.calls), v.suspensions
}

func (c *chain) node(t testing.TB, f faults) *view {
	v := &view{chain: c, faults: f}
	v.url = serveNode(t, func(w http.ResponseWriter, r *http.Request, asked call) {
		c.Lock()
		now, isSuspended, answer := v.faults, v.isSuspended(), c.family.answer(v, asked)
		c.Unlock()
		time.Sleep(now.latency)
		switch {
		case isSuspended && now.suspends != nil:
			w.WriteHeader(now.suspends.status)
			_, _ = io.WriteString(w, now.suspends.body)
		case now.switchedOff == asked.method:
			_, _ = io.WriteString(w, refusal(-32005, "limit exceeded"))
		case now.hung:
			select {
			case <-r.Context().Done():
			case <-time.After(time.Minute):
			}
		case now.down:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_, _ = io.WriteString(w, answer)
		}
	})
	return v
}

func (v *view) set(f faults) {
	v.Lock()
	defer v.Unlock()
	v.faults = f
}

func (v *view) had() []*block {
	if v.top > 0 {
		return v.blocks[:v.top+1]
	}
	return v.blocks
}

func (v *view) latest() *block { return v.had()[len(v.had())-1] }

// finalized is far enough down that no test's reorganisation reaches it.
func (v *view) finalized() *block { return v.had()[max(len(v.had())-6, 0)] }

func (v *view) find(is func(*block) bool) *block {
	for _, b := range slices.Backward(v.had()) {
		if is(b) {
			return b
		}
	}
	return nil
}

func (v *view) numbered(number uint64) *block {
	return v.find(func(b *block) bool { return b.number == number })
}

func (v *view) hashed(hash string) *block {
	if len(hash) < 32 {
		return nil
	}
	return v.find(func(b *block) bool { return v.hash(b) == hash })
}

func (v *view) holding(txid string) *block {
	if len(txid) < 32 {
		return nil
	}
	return v.find(func(b *block) bool { return v.txid(b.name) == txid })
}
