package historytest

import (
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history"
)

// Notify adds a notification with its whole body, and its attempts, to a batch.
func Notify(b *history.Batch, n *pb.Notification, body string, attempts ...*pb.Attempt) {
	b.Batches = append(b.Batches, batch.Pack([]batch.Delivery{batch.First(n, batch.Whole([]byte(body)))})...)
	b.Outcomes = append(b.Outcomes, &pb.Outcomes{Attempts: attempts})
}

// Fact returns a batch of a transaction's fact, with its record, at a depth that stands still.
func Fact(chainGID string, fact *pb.TransactionFact, record string, depth uint64) history.Batch {
	var b batch.Builder
	b.AddTransaction(fact, &pb.Record{Data: []byte(record)})
	b.Facts().ChainGid = chainGID
	b.Facts().Blocks = []*pb.BlockFact{
		{Hash: fact.GetBlockHash(), Revision: fact.GetRevision(), HeadsAbove: &pb.BlockFact_Depth{Depth: depth}},
	}
	return history.Batch{Batches: []*pb.Batch{b.Take()}}
}
