package producer

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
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
	size := len(report.GetRecord()) + len(report.GetTxid()) + len(report.GetTracestate()) + 128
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

func (a *chainApplier) displace(ctx context.Context, blockHash string) error {
	return a.eachReport(ctx, blockHash, func(report *pb.Report) error {
		a.displaced[report.GetTxid()] = displacement{blockHash, min(report.GetKnownSince(), a.displacedSince(report.GetTxid()))}
		return nil
	})
}
