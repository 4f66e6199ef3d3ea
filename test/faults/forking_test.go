//go:build unix

package faults_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

var customers = []string{harness.Address(11), harness.Address(12)}

type publisher func(route string, records ...string)

// payment is a transaction that pays one address twice, unless it reverts.
type payment struct {
	txid, address string
	amount        int
	createdAt     time.Time
	reverts       bool
}

type minedBlock struct {
	harness.Block
	payments []*payment
}

// forkingChain is a chain and its indexer. Its transactions wait, are replaced, revert, lose their blocks and come back.
type forkingChain struct {
	gid    string
	random *rand.Rand
	// blocks is the canonical chain, by height. Those up to firm have been confirmed, and are never replaced.
	blocks         []minedBlock
	firm, branches int
	all, waiting   []*payment
}

func (c *forkingChain) record(p *payment, block harness.Block) string {
	entry := func(address, direction string, amount int, kind string) string {
		return fmt.Sprintf(`{"address":%q,"asset_gid":"%s/slip44:60","direction":%q,"delta":{"base":"%d"},"entry_kind":%q}`, address, c.gid, direction, amount, kind)
	}
	activity, details := []string{entry(stranger, "out", -1, "fee")}, `"family":"evm"`
	if block.Height == 0 || !p.reverts {
		activity = append(activity, entry(p.address, "in", p.amount, "native_transfer"), entry(p.address, "in", 1, "internal_transfer"))
	}
	if block.Height > 0 {
		details += fmt.Sprintf(`,"is_success":%t,"block":{"block_hash":%q,"block_height":%d}`, !p.reverts, block.Hash(), block.Height)
	}
	return fmt.Sprintf(`{"item":{"chain_gid":%q,"txid":%q,"created_at":%q,"activity":[%s],"details":{%s}}}`,
		c.gid, p.txid, p.createdAt.Format(time.RFC3339Nano), strings.Join(activity, ","), details)
}

func (c *forkingChain) step(publish publisher) {
	if c.random.IntN(2) > 0 {
		return
	}
	if tip := len(c.blocks) - 1; tip > max(c.firm, 1) && c.random.IntN(3) == 0 {
		keep := tip - c.random.IntN(tip-max(c.firm, 1))
		for _, lost := range c.blocks[keep:] {
			for _, p := range lost.payments {
				if c.random.IntN(2) == 0 {
					c.waiting = append(c.waiting, p)
				}
			}
		}
		c.blocks, c.branches = c.blocks[:keep], c.branches+1
	}
	var pending, drops []string
	for range 1 + c.random.IntN(4) {
		p := &payment{txid: harness.Txid(len(c.all)), address: customers[c.random.IntN(len(customers))], amount: 1 + c.random.IntN(1e9), createdAt: time.Now()}
		roll := c.random.IntN(10)
		c.all, p.reverts = append(c.all, p), roll == 1
		if roll < 5 {
			pending = append(pending, c.record(p, harness.Block{}))
		}
		if roll == 0 {
			drops = append(drops, fmt.Sprintf(`{"chain_gid":%q,"txid":%q}`, c.gid, p.txid))
		} else {
			c.waiting = append(c.waiting, p)
		}
	}
	publish("transactions", pending...)
	publish("drops", drops...)
	c.mine(publish)
}

func (c *forkingChain) mine(publish publisher) {
	parent := c.blocks[len(c.blocks)-1]
	block := minedBlock{harness.Block{Height: len(c.blocks), Branch: fmt.Sprint(c.branches)}, c.waiting}
	var records []string
	for _, p := range block.payments {
		records = append(records, c.record(p, block.Block))
	}
	publish("transactions", records...)
	publish("heads", strings.Replace(block.Head(parent.Branch), harness.Ethereum, c.gid, 1))
	c.blocks, c.waiting, c.firm = append(c.blocks, block), nil, max(c.firm, block.Height-confirmations)
}

func (c *forkingChain) settle(publish publisher) {
	for range confirmations {
		c.mine(publish)
	}
}

// truth adds each deposit's amount, and each transaction's fate.
func (c *forkingChain) truth(deposits, fates map[string]string) {
	for _, p := range c.all {
		fates[c.gid+"/"+p.txid] = "lost"
	}
	for _, block := range c.blocks {
		for _, p := range block.payments {
			fates[c.gid+"/"+p.txid] = "confirmed"
			if !p.reverts {
				deposits[fmt.Sprintf("%s/%s/%s/%[1]s/slip44:60", c.gid, p.txid, p.address)] = fmt.Sprint(p.amount + 1)
			}
		}
	}
}
