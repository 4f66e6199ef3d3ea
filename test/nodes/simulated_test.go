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
}

// chain is what a test's nodes serve. A block's name is its branch and height, such as a3.
type chain struct {
	family *family
	seed   string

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

func (c *chain) at(place int) *block {
	c.Lock()
	defer c.Unlock()
	return c.blocks[place]
}

// faults are a node's, and may be changed under the chain's lock.
type faults struct {
	down, hung bool
	// top, if set, is the place of the last block that it has. It lacks the block that pruned names, and gives part of partial's.
	top             int
	pruned, partial string
}

// view is a chain as one node shows it.
type view struct {
	*chain
	faults
	url string
}

func (c *chain) node(t *testing.T, f faults) *view {
	v := &view{chain: c, faults: f}
	v.url = serveNode(t, func(w http.ResponseWriter, r *http.Request, asked call) {
		c.Lock()
		now, answer := v.faults, c.family.answer(v, asked)
		c.Unlock()
		switch {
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
	if at := slices.IndexFunc(v.had(), is); at >= 0 {
		return v.blocks[at]
	}
	return nil
}

func (v *view) numbered(number uint64) *block {
	return v.find(func(b *block) bool { return b.number == number })
}

func (v *view) hashed(hash string) *block {
	return v.find(func(b *block) bool { return v.hash(b) == hash })
}

func (v *view) holding(txid string) *block {
	return v.find(func(b *block) bool { return v.txid(b.name) == txid })
}
