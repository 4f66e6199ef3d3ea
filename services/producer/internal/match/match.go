// Package match decides which subscriptions a transaction notifies. It does no I/O.
package match

import (
	"strconv"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// Moment is something that happened to a transaction: it was seen in the mempool, its block moved, or it needs a notice.
type Moment struct {
	// Episode is set for a report with no block, and names this stay in the mempool.
	Episode int64
	// From and To say how its block moved.
	From, To chain.Progress
	Notice   Notice
}

// Notice says that a transaction will not be what it seemed.
type Notice struct {
	// Kind is the trigger that it is for.
	Kind, State, Reason, ReplacedBy string
	// occasion tells one such notice of a transaction from the next.
	occasion string
}

// Reported is the moment of a report in a block that has come so far. The report is news even if that block is orphaned.
func Reported(progress chain.Progress) Moment {
	progress.Depth = max(progress.Depth, 0)
	return Moment{From: chain.Progress{Depth: chain.Outside}, To: progress}
}

// Orphaned is the loss of a block.
func Orphaned(blockHash string) Moment {
	return Moment{Notice: Notice{Kind: catalog.TriggerOrphaned, State: "orphaned", Reason: "reorganisation", occasion: blockHash}}
}

// Dropped is the end of a stay in the mempool with no block. replacedBy is empty for an eviction.
func Dropped(episode int64, replacedBy string) Moment {
	reason := "replaced"
	if replacedBy == "" {
		reason = "evicted"
	}
	return Moment{
		Notice: Notice{
			Kind:       catalog.TriggerDropped,
			State:      "dropped",
			Reason:     reason,
			ReplacedBy: replacedBy,
			occasion:   strconv.FormatInt(episode, 10),
		},
	}
}

// Failed is the end of a stay in the mempool with a block, but with none of the activity that was expected.
func Failed(episode int64) Moment {
	return Moment{
		Notice: Notice{Kind: catalog.TriggerDropped, State: "included", Reason: "failed", occasion: strconv.FormatInt(episode, 10)},
	}
}

// meets reports whether a block has come as far as a trigger waits for.
func meets(p chain.Progress, t catalog.Trigger) bool {
	return t.AwaitsPolicy() && p.Confirmed || t.Kind == catalog.TriggerBlock && p.Depth >= int64(t.AfterBlocks)
}

// awaited reports whether one of a subscription's earlier triggers was still waiting for a block.
func awaited(p chain.Progress, f catalog.Former) bool {
	return p.Depth < int64(f.AfterBlocks) || f.Network && !p.Confirmed
}

// EventID is the id of a subscription's notification of a transaction.
func (m Moment) EventID(subscriptionID, chainGID, txid string) uuid.UUID {
	switch {
	case m.Notice.Kind != "":
		return payload.ID(subscriptionID, chainGID, txid, m.Notice.State, m.Notice.occasion)
	case m.Episode != 0:
		return payload.ID(subscriptionID, chainGID, txid, strconv.FormatInt(m.Episode, 10))
	}
	return payload.ID(subscriptionID, chainGID, txid)
}
