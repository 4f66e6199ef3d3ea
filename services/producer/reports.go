package producer

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// ownersBytes bounds the owners of one stored report. A transaction with more is stored as several.
const ownersBytes = 128 << 10

// fewMessages is the most of a block's that are fetched one by one. A block that was published a transaction at a time
// may have thousands, and its chain would wait for as many round trips.
const fewMessages = 8

// reported is a report with its block, which is the zero value for the mempool.
type reported struct {
	*pb.Report
	block record.Block
	*content
}

// content is a report's record, in the forms that have been needed so far.
type content struct {
	tx     *record.Transaction
	record *pb.Record
}

func newReported(report *pb.Report, block record.Block) *reported {
	return &reported{report, block, &content{}}
}

func (r *reported) key() chain.Key {
	return chain.Key{Hash: r.block.Hash, Class: chain.Class(r.GetClass())}
}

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

func (b *reportBatches) add(gid string, block record.Block, report *pb.Report) {
	size := proto.Size(report)
	owners := report.GetOwners()
	if size-len(report.GetRecord()) > ownersBytes && len(owners) > 1 {
		b.add(gid, block, withOwners(report, owners[:len(owners)/2]))
		b.add(gid, block, withOwners(report, owners[len(owners)/2:]))
		return
	}
	const framing = 8
	batch := b.open[block.Hash]
	if batch == nil || batch.size+size > broker.BatchBytes {
		if b.open == nil {
			b.open = map[string]*reportBatch{}
		}
		batch = &reportBatch{Reports: &pb.Reports{ChainGid: gid, BlockHash: block.Hash, BlockHeight: block.Height}}
		b.open[block.Hash] = batch
		b.messages = append(b.messages, broker.Message{Subject: broker.SubjectReports(gid, block.Hash), Body: batch.Reports})
	}
	batch.Reports.Reports = append(batch.Reports.Reports, report)
	batch.size += size + framing
}

// withOwners returns a copy of a report that shares its record.
func withOwners(r *pb.Report, owners []*pb.Owner) *pb.Report {
	return &pb.Report{
		Txid: r.GetTxid(), Record: r.GetRecord(), ReportedAt: r.GetReportedAt(), KnownSince: r.GetKnownSince(),
		Traceparent: r.GetTraceparent(), Tracestate: r.GetTracestate(), Owners: owners, Class: r.GetClass(),
		Parts: r.GetParts(), IsRescan: r.GetIsRescan(), CreatedAt: r.CreatedAt, Failed: r.GetFailed(), IsFirst: r.GetIsFirst(),
	}
}

func (a *chainApplier) loadReports(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, broker.PrefixReports(a.gid)+"*", func(msg *jetstream.RawStreamMsg) error {
		var reports pb.Reports
		if !a.readable(ctx, msg, &reports) || reports.GetBlockHash() == "" {
			return nil
		}
		for _, report := range reports.GetReports() {
			block := a.stored.add(reports.GetBlockHash(), report)
			// What an earlier applier forgot of it is not known.
			block.isPartial = true
			key := chain.Key{Hash: block.hash, Class: chain.Class(report.GetClass())}
			if ruling, isFollowed := a.state.Ruling(key); isFollowed {
				block.rulings[key.Class] = ruling
			}
		}
		a.stored.countMessage(reports.GetBlockHash())
		return nil
	})
}

// eachReport reads a block's transactions in the order reported, those of the open step included.
func (a *chainApplier) eachReport(ctx context.Context, blockHash string, each func(*reported) error) error {
	var last *reported
	read := func(reports *pb.Reports) error {
		for _, report := range reports.GetReports() {
			r := newReported(report, record.Block{Hash: blockHash, Height: reports.GetBlockHeight()})
			// Joining a large transaction's parts is dear, and its owners may fill many reports.
			if last != nil && last.GetTxid() == r.GetTxid() && last.GetReportedAt() == r.GetReportedAt() && r.GetParts() > 1 {
				r.content = last.content
			}
			last = r
			if err := each(r); err != nil {
				return err
			}
		}
		return nil
	}
	subject := broker.SubjectReports(a.gid, blockHash)
	scan := a.Broker.Scan
	block := a.stored.blocks[blockHash]
	if block != nil && block.messages > fewMessages {
		scan = a.Broker.Replay
	}
	err := scan(ctx, broker.StreamChains, subject, func(msg *jetstream.RawStreamMsg) error {
		var reports pb.Reports
		if !a.readable(ctx, msg, &reports) {
			return nil
		}
		return read(&reports)
	})
	if err != nil || a.step == nil {
		return err
	}
	for _, m := range a.step.reports.messages {
		if m.Subject == subject {
			err = errors.Join(err, read(m.Body.(*pb.Reports)))
		}
	}
	return err
}

// reportsElsewhere lists a transaction's reports in blocks other than one. A reorganisation asks that of a whole block's
// transactions, so each block that it reads is kept until the batch ends.
func (a *chainApplier) reportsElsewhere(ctx context.Context, txid, blockHash string) (reports []*reported, err error) {
	for _, block := range a.stored.holding(txid) {
		if block.hash == blockHash {
			continue
		}
		if a.readBlocks[block.hash] == nil {
			byTxid := map[string][]*reported{}
			err := a.eachReport(ctx, block.hash, func(r *reported) error {
				byTxid[r.GetTxid()] = append(byTxid[r.GetTxid()], r)
				return nil
			})
			if err != nil {
				return nil, err
			}
			a.readBlocks[block.hash] = byTxid
		}
		reports = append(reports, a.readBlocks[block.hash][txid]...)
	}
	return reports, nil
}

// parse reads a report's transaction. That stays nil if it is unreadable, and so has been set aside.
func (a *chainApplier) parse(ctx context.Context, r *reported) error {
	if r.tx != nil {
		return nil
	}
	raw, err := a.joinParts(ctx, r)
	if err != nil && !errors.Is(err, errPartMissing) {
		return err
	}
	var tx *record.Transaction
	if err == nil {
		tx, err = record.ParseStored(raw)
	}
	if err != nil {
		return a.setTransactionAside(ctx, raw, err)
	}
	r.tx = tx
	return nil
}

// recordOf returns a report's record for a batch, or nil if it is unreadable.
func (a *chainApplier) recordOf(ctx context.Context, r *reported) (_ *pb.Record, err error) {
	raw := r.GetRecord()
	if len(raw) == 0 || r.CreatedAt == nil {
		if err := a.parse(ctx, r); err != nil || r.tx == nil {
			return nil, err
		}
		raw = r.tx.Raw
		r.CreatedAt = new(nanos(r.tx.CreatedAt))
		r.Failed = r.tx.Failed
	}
	if r.record == nil {
		r.record, err = a.out.newRecord(ctx, raw)
	}
	if err != nil {
		return nil, err
	}
	return r.record, nil
}

// setTransactionAside keeps a record that Chainbell took and can't notify of, as a message that can be requeued.
func (a *chainApplier) setTransactionAside(ctx context.Context, raw []byte, reason error) error {
	data, err := proto.Marshal(
		&chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{{Record: &chainbellv1.ChainRecord_Transaction{Transaction: raw}}}},
	)
	if err != nil {
		return err
	}
	transactionsSetAside.Add(ctx, 1)
	return a.Broker.SetAside(ctx, broker.PrefixIngestChain+a.gid, nil, data, reason)
}
