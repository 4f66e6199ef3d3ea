package producer

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/parts"
	"github.com/chainbell/chainbell/services/internal/record"
)

// reportBatches packs a step's tracked transactions into a few messages, on a subject for each block. A subject for
// each transaction would cost the broker memory, and a block's are always read together.
type reportBatches struct {
	messages []broker.Message
	open     map[string]*reportBatch
}

type reportBatch struct {
	*pb.Reports
	size int
}

func (r *reportBatches) add(gid string, block record.Block, report *pb.Report) {
	size := proto.Size(report) + 8
	batch := r.open[block.Hash]
	if batch == nil || batch.size+size > broker.BatchBytes {
		if r.open == nil {
			r.open = map[string]*reportBatch{}
		}
		batch = &reportBatch{Reports: &pb.Reports{ChainGid: gid, BlockHash: block.Hash, BlockHeight: block.Height}}
		r.open[block.Hash] = batch
		r.messages = append(r.messages, broker.Message{Subject: broker.SubjectReports(gid, block.Hash), Body: batch.Reports})
	}
	batch.Reports.Reports, batch.size = append(batch.Reports.Reports, report), batch.size+size
}

// storedBlocks says what the broker holds for each block, so that a block is read only when that may notify someone.
type storedBlocks struct {
	blocks map[string]*storedBlock
	// owners counts each project's blocks.
	owners map[string]int
	// byTxid has the block that each transaction was first reported in, and others the rest, which are rare.
	byTxid map[txKey]*storedBlock
	others map[txKey][]*storedBlock
}

// txKey stands for a txid in a tenth of the memory.
type txKey uint64

var txSeed = maphash.MakeSeed()

func keyOf(txid string) txKey { return txKey(maphash.String(txSeed, txid)) }

type storedBlock struct {
	hash   string
	owners map[string]bool
	txs    []txKey
	// knownSince is the earliest that any of its transactions can have been notified.
	knownSince int64
}

func (s *storedBlocks) add(blockHash string, report *pb.Report) {
	if s.blocks == nil {
		*s = storedBlocks{map[string]*storedBlock{}, map[string]int{}, map[txKey]*storedBlock{}, map[txKey][]*storedBlock{}}
	}
	block := s.blocks[blockHash]
	if block == nil {
		block = &storedBlock{hash: blockHash, owners: map[string]bool{}, knownSince: math.MaxInt64}
		s.blocks[blockHash] = block
	}
	for _, owner := range report.GetOwners() {
		if id := owner.GetProjectId(); !block.owners[id] {
			block.owners[id] = true
			s.owners[id]++
		}
	}
	block.knownSince = min(block.knownSince, report.GetKnownSince())
	switch key := keyOf(report.GetTxid()); {
	case s.byTxid[key] == nil:
		s.byTxid[key], block.txs = block, append(block.txs, key)
	case s.byTxid[key] != block && !slices.Contains(s.others[key], block):
		s.others[key], block.txs = append(s.others[key], block), append(block.txs, key)
	}
}

// holding lists the blocks that a transaction was reported in.
func (s *storedBlocks) holding(txid string) []*storedBlock {
	key := keyOf(txid)
	if first := s.byTxid[key]; first != nil {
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
			if s.owners[id]--; s.owners[id] == 0 {
				delete(s.owners, id)
			}
		}
		for _, key := range block.txs {
			left := slices.DeleteFunc(append(s.others[key], s.byTxid[key]), func(other *storedBlock) bool { return other == block })
			delete(s.byTxid, key)
			delete(s.others, key)
			if len(left) > 0 {
				s.byTxid[key] = left[0]
			}
			if len(left) > 1 {
				s.others[key] = left[1:]
			}
		}
	}
}

func (a *chainApplier) loadReports(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, broker.PrefixReports(a.gid)+"*", func(msg *jetstream.RawStreamMsg) error {
		var reports pb.Reports
		if !a.readable(msg, &reports) || reports.GetBlockHash() == "" {
			return nil
		}
		for _, report := range reports.GetReports() {
			// Format 1 named no owners.
			if len(report.GetOwners()) == 0 {
				if tx, err := record.ParseStored(report.GetRecord()); err == nil {
					report.Owners = a.track(tx, nil).owners()
				}
			}
			a.stored.add(reports.GetBlockHash(), report)
		}
		return nil
	})
}

// eachReport reads a block's stored transactions, in the order reported.
func (a *chainApplier) eachReport(ctx context.Context, blockHash string, each func(*pb.Report) error) error {
	return a.Broker.Scan(ctx, broker.StreamChains, broker.SubjectReports(a.gid, blockHash), func(msg *jetstream.RawStreamMsg) error {
		var reports pb.Reports
		if !a.readable(msg, &reports) {
			return nil
		}
		for _, report := range reports.GetReports() {
			if err := each(report); err != nil {
				return err
			}
		}
		return nil
	})
}

// reread returns a stored report's transaction, or nil if that is unreadable, and so has been set aside.
func (a *chainApplier) reread(ctx context.Context, blockHash string, report *pb.Report) (*record.Transaction, error) {
	raw, err := parts.Load(ctx, a.Broker, a.gid, blockHash, report)
	if err != nil && !errors.Is(err, parts.ErrMissing) {
		return nil, err
	}
	var tx *record.Transaction
	if err == nil {
		tx, err = record.ParseStored(raw)
	}
	if err != nil {
		return nil, a.setTransactionAside(ctx, raw, err)
	}
	return tx, nil
}

// setTransactionAside keeps a record that Chainbell took and can't notify of, as a message that can be requeued.
func (a *chainApplier) setTransactionAside(ctx context.Context, raw []byte, reason error) error {
	data, err := proto.Marshal(&chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{{Record: &chainbellv1.ChainRecord_Transaction{Transaction: raw}}}})
	if err != nil {
		return err
	}
	transactionsSetAside.Add(ctx, 1)
	return a.Broker.SetAside(ctx, broker.PrefixIngestChain+a.gid, nil, data, reason)
}
