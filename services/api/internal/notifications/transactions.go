package notifications

import (
	"context"
	"errors"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/record"
)

const chainsWait = 5 * time.Second

func (a *API) transaction(ctx context.Context, call *rest.Call, _ rest.None) (answer model.TransactionView, err error) {
	// The same for a transaction that only other projects track, so that nobody learns what they do.
	unknown := problem.NotFound("transaction on this project's addresses")
	chain := a.Catalog.Blockchains.Get(call.Path("chain_gid"))
	if chain == nil {
		return answer, unknown
	}
	if err := a.awaitChains(ctx); err != nil {
		return answer, err
	}
	stored, err := a.History.Transaction(ctx, chain.GID, address.Hash(call.Path("txid")))
	if errors.Is(err, history.ErrNotFound) {
		return answer, unknown
	}
	if err != nil {
		return answer, err
	}
	tx, err := record.ParseTransaction(stored.Record)
	if err != nil {
		return answer, errors.New("a recorded transaction is unreadable: " + err.Error())
	}
	var own []record.Own
	for i, activity := range tx.Activity {
		if known, tracked := a.Catalog.Addresses.Get(call.ProjectID, activity.Address); tracked {
			own = append(own, record.Own{Index: i, Label: known.Label})
		}
	}
	if len(own) == 0 {
		return answer, unknown
	}
	answer.Item = model.TransactionState{State: string(stored.State), Depth: depth(stored)}
	answer.Item.Published, answer.References = tx.View(own, chain.Reference())
	return answer, nil
}

// awaitChains waits for the history to hold all that any notification so far was made from. Receivers act on the
// answer, so an old one is worse than none.
func (a *API) awaitChains(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, chainsWait)
	defer cancel()
	if err := a.History.Ping(ctx); err != nil {
		return err
	}
	return a.Broker.Await(ctx, broker.QueueRecordChains)
}

func depth(tx history.Transaction) *uint64 {
	if tx.State == history.StateMempool || tx.State == history.StateOrphaned {
		return nil
	}
	// A block's transactions come before its head.
	return new(max(model.Or(tx.TipHeight, 0), tx.BlockHeight) - tx.BlockHeight)
}
