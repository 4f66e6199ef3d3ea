package indexer

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	rememberedPending = 100_000
	rememberedMined   = 20_000
)

// pending follows the transactions that were reported from the mempool, to find those that will never be mined.
type pending struct {
	seed maphash.Seed

	mu       sync.Mutex
	reported source.Recent[string, struct{}]
	// spender holds the reported transaction that uses an input or a nonce, by its hash, and spent the mined one. The
	// latter is for a report that was read before a block and published after it.
	spender source.Recent[uint64, string]
	spent   source.Recent[uint64, minedBy]
	drops   []ingest.Drop
	// blocks counts those that have been published.
	blocks atomic.Uint64
}

// minedBy is a mined transaction, and the count of published blocks with its own.
type minedBy struct {
	txid  string
	block uint64
}

func newPending() *pending {
	p := &pending{seed: maphash.MakeSeed()}
	p.reported.Limit, p.spender.Limit, p.spent.Limit = rememberedPending, 2*rememberedPending, rememberedMined
	return p
}

// drop does nothing for a transaction that was never reported, or is mined or dropped already.
func (p *pending) drop(txid, replacedBy string) {
	if _, ok := p.reported.Get(txid); ok {
		p.reported.Delete(txid)
		p.drops = append(p.drops, ingest.Drop{TxID: txid, ReplacedBy: replacedBy})
	}
}

// seen takes transactions from the mempool, once those with activity have been published, and the count of blocks
// from before they were read. One that was still pending after its rival's block tells of a reorganisation, not of a drop.
func (p *pending) seen(txs []source.Transaction, blocks uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, tx := range txs {
		txid := tx.Item.TxID
		if len(tx.Item.Activity) > 0 {
			p.reported.Put(txid, struct{}{})
		}
		for _, spend := range tx.Spends {
			key := maphash.String(p.seed, spend)
			winner, mined := p.spent.Get(key)
			switch {
			case mined && winner.txid == txid:
				p.reported.Delete(txid)
			case mined && winner.block > blocks:
				p.drop(txid, winner.txid)
			default:
				rival, ok := p.spender.Get(key)
				if ok && rival != txid {
					p.drop(rival, txid)
				}
				p.spender.Put(key, txid)
			}
		}
	}
}

// mined takes a block's transactions, once they have been published.
func (p *pending) mined(txs []source.Transaction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	block := p.blocks.Add(1)
	for _, tx := range txs {
		p.reported.Delete(tx.Item.TxID)
		for _, spend := range tx.Spends {
			key := maphash.String(p.seed, spend)
			if rival, ok := p.spender.Get(key); ok {
				p.drop(rival, tx.Item.TxID)
				p.spender.Delete(key)
			}
			p.spent.Put(key, minedBy{tx.Item.TxID, block})
		}
	}
}

// reorganised frees what the replaced blocks had spent.
func (p *pending) reorganised() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = source.Recent[uint64, minedBy]{Limit: rememberedMined}
}

// evict takes transactions that left the mempool before a block that has now been published.
func (p *pending) evict(txids []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, txid := range txids {
		p.drop(txid, "")
	}
}

func (p *pending) takeDrops() (drops []ingest.Drop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	drops, p.drops = p.drops, nil
	return drops
}
