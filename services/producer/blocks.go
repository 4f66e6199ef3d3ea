package producer

import (
	"hash/maphash"
	"math"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// storedBlocks says what the broker holds for each block, so that a block is read only when something follows from that.
type storedBlocks struct {
	blocks map[string]*storedBlock
	// owners counts each project's blocks.
	owners map[string]int
	// byTxid has the block that each transaction was first reported in, and others the rest, which are rare.
	byTxid map[txKey]firstReport
	others map[txKey][]*storedBlock
	// repeated has the transactions that were reported more than once.
	repeated map[txKey]bool
}

type firstReport struct {
	block *storedBlock
	// owners is the digest of its owners and their entries, or 0 once a later report has had others.
	owners uint64
}

func digestOf(owners []*pb.Owner) (digest uint64) {
	for _, owner := range owners {
		project := maphash.String(txSeed, owner.GetProjectId())
		digest += project
		for _, place := range owner.GetEntries() {
			digest += maphash.Comparable(txSeed, project+uint64(place))
		}
	}
	return digest
}

// txKey stands for a txid in a tenth of the memory.
type txKey uint64

var txSeed = maphash.MakeSeed()

func keyOf(txid string) txKey { return txKey(maphash.String(txSeed, txid)) }

type storedBlock struct {
	hash   string
	owners map[string]bool
	txs    []txKey
	// messages counts those that hold its transactions.
	messages int
	// knownSince is the earliest that any of its transactions can have been notified.
	knownSince int64
	// rulings are the last that the history was told of each class.
	rulings map[chain.Class]chain.Ruling
	// isPartial says that some of the block's transactions may have been forgotten.
	isPartial bool
	// isShared says that one of its transactions was reported in another block too.
	isShared bool
}

func (s *storedBlocks) isJudged(key chain.Key) bool {
	block := s.blocks[key.Hash]
	if block == nil {
		return false
	}
	_, isJudged := block.rulings[key.Class]
	return isJudged
}

func (s *storedBlocks) ruling(key chain.Key) chain.Ruling {
	block := s.blocks[key.Hash]
	if block != nil {
		return block.rulings[key.Class]
	}
	return chain.Ruling{}
}

// confirmsAlike reports whether a verdict takes all of a block's transactions from included to confirmed. One fact then
// speaks for them, so that a project with very many in a block doesn't hold up the chain.
func (s *storedBlocks) confirmsAlike(v chain.Verdict) bool {
	return v.BlockState == chain.Confirmed && s.isJudged(v.Key) && s.ruling(v.Key).BlockState == chain.Included &&
		!s.blocks[v.Hash].isShared
}

func (s *storedBlocks) add(blockHash string, report *pb.Report) *storedBlock {
	if s.blocks == nil {
		*s = storedBlocks{
			map[string]*storedBlock{},
			map[string]int{},
			map[txKey]firstReport{},
			map[txKey][]*storedBlock{},
			map[txKey]bool{},
		}
	}
	block := s.blocks[blockHash]
	if block == nil {
		block = &storedBlock{hash: blockHash, owners: map[string]bool{}, knownSince: math.MaxInt64, rulings: map[chain.Class]chain.Ruling{}}
		s.blocks[blockHash] = block
	}
	for _, owner := range report.GetOwners() {
		id := owner.GetProjectId()
		if !block.owners[id] {
			block.owners[id] = true
			s.owners[id]++
		}
	}
	block.knownSince = min(block.knownSince, report.GetKnownSince())
	key := keyOf(report.GetTxid())
	first, isRepeat := s.byTxid[key]
	owners := digestOf(report.GetOwners())
	if !isRepeat {
		s.byTxid[key] = firstReport{block, owners}
		block.txs = append(block.txs, key)
		return block
	}
	s.repeated[key] = true
	if first.owners != owners {
		s.byTxid[key] = firstReport{block: first.block}
	}
	if first.block != block && !slices.Contains(s.others[key], block) {
		s.others[key] = append(s.others[key], block)
		block.txs = append(block.txs, key)
		first.block.isShared = true
		block.isShared = true
	}
	return block
}

// hadOnly reports whether every stored report of a transaction had these owners, with entries in the same places.
func (s *storedBlocks) hadOnly(txid string, owners []*pb.Owner) bool {
	return len(owners) > 0 && s.byTxid[keyOf(txid)].owners == digestOf(owners)
}

func (s *storedBlocks) countMessage(blockHash string) {
	block := s.blocks[blockHash]
	if block != nil {
		block.messages++
	}
}

func (s *storedBlocks) isRepeated(txid string) bool { return s.repeated[keyOf(txid)] }

// holding lists the blocks that a transaction was reported in.
func (s *storedBlocks) holding(txid string) []*storedBlock {
	key := keyOf(txid)
	first := s.byTxid[key].block
	if first != nil {
		return append([]*storedBlock{first}, s.others[key]...)
	}
	return nil
}

// knownSince is the earliest that a transaction can have been notified from a block other than this one.
func (s *storedBlocks) knownSince(txid, blockHash string) int64 {
	since := int64(math.MaxInt64)
	for _, block := range s.holding(txid) {
		if block.hash != blockHash {
			since = min(since, block.knownSince)
		}
	}
	return since
}

func (s *storedBlocks) keepOnly(needed map[string]bool) {
	for hash, block := range s.blocks {
		if needed[hash] {
			continue
		}
		delete(s.blocks, hash)
		for id := range block.owners {
			s.owners[id]--
			if s.owners[id] == 0 {
				delete(s.owners, id)
			}
		}
		for _, key := range block.txs {
			first := s.byTxid[key]
			left := slices.DeleteFunc(append(s.others[key], first.block), func(other *storedBlock) bool { return other == block })
			delete(s.byTxid, key)
			delete(s.others, key)
			if len(left) == 0 {
				delete(s.repeated, key)
			}
			if len(left) > 0 {
				s.byTxid[key] = firstReport{left[0], first.owners}
			}
			if len(left) > 1 {
				s.others[key] = left[1:]
			}
		}
	}
}
