package ingest

import (
	"context"
	"strconv"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// rescanRoom is how much may wait for the producer before rescans do. Live records queue behind no more than this.
const rescanRoom = 4 << 20

// PublishRescanned stores, for a rescan's project alone, the records of a body that keep selects. It returns how many
// the body held.
func (a *API) PublishRescanned(
	ctx context.Context,
	body []byte,
	r *catalog.Rescan,
	keep func(*record.Transaction) (bool, error),
) (int, error) {
	records, err := record.Split(body)
	if err != nil {
		return 0, err
	}
	var packer packer
	for i, raw := range records {
		tx, err := record.ParseTransaction(raw)
		if err == nil {
			err = a.checkRescanned(tx, r)
		}
		if err != nil {
			return 0, record.Within("["+strconv.Itoa(i)+"]", err)
		}
		kept, err := keep(tx)
		if err != nil {
			return 0, err
		}
		if kept {
			packer.add(broker.PrefixIngestChain+r.ChainGID, raw, false)
		}
	}
	if len(packer.batches) == 0 {
		return len(records), nil
	}
	waiting, err := a.Broker.Info(ctx, broker.StreamIngest)
	if err != nil {
		return 0, err
	}
	if waiting.Bytes > rescanRoom {
		return 0, problem.Unavailable("Rescans wait while the producer is behind. Nothing was stored; try again shortly.")
	}
	messages := make([]broker.Message, len(packer.batches))
	for i, b := range packer.batches {
		message := &chainbellv1.ChainRecords{}
		for _, raw := range b.records {
			message.Records = append(
				message.Records,
				&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: raw}, RescanProjectId: r.ProjectID},
			)
		}
		messages[i] = broker.Message{Subject: b.subject, Body: message}
		a.room.Take(b.bytes)
	}
	return len(records), a.Broker.Publish(ctx, messages...)
}

func (a *API) checkRescanned(tx *record.Transaction, r *catalog.Rescan) error {
	chain := a.Catalog.Chain(tx.ChainGID)
	if chain == nil || chain.GID != r.ChainGID {
		return record.Invalid("item.chain_gid", "must be the rescan's chain, %s", r.ChainGID)
	}
	if tx.Block.Hash == "" {
		return record.Invalid("item.details.block", "is required in a rescan")
	}
	return nil
}
