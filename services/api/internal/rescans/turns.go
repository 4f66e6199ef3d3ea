package rescans

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/pause"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	turnBlocks = 100
	// turnLease is how long a silent indexer keeps a turn. Doing one twice is harmless, so it errs on the short side.
	turnLease = 20 * time.Second
	// restAfterWaiting lets other rescans run between the tries of one that is stuck.
	restAfterWaiting = 2 * time.Second

	noIndexer = "no indexer of this chain is asking for rescans; it starts when the operator runs one"
)

var (
	errTaken = errors.New("another indexer took the turn")
	errOver  = problem.Conflict("The rescan is cancelled or finished. Drop this turn.")
)

func (a *API) registerTurns(router *rest.Router) {
	const permission = "ingest:transaction:write"
	g := router.Group(
		"Running rescans",
		"How an indexer does its chain's rescans, one turn at a time. It keeps no state, and repeating anything is safe.",
	)
	rest.Handle(g, rest.Route{
		Pattern:    "POST /ingest/rescans/actions/claim",
		Permission: permission,
		ID:         "claimRescan",
		Traffic:    true,
		Doc: "Take the next turn of a chain's rescans. Ask every 2 seconds, since that is also how Chainbell knows that the chain has an indexer. " +
			"A turn is offered again after 20 seconds of silence.",
	}, a.claim)
	rest.HandleRaw[model.TransactionRecord](g, rest.Route{
		Pattern:     "POST /ingest/rescans/{id}/transactions",
		Permission:  permission,
		ID:          "ingestRescanned",
		Traffic:     true,
		Status:      http.StatusAccepted,
		MaxBody:     record.MaxBodyBytes,
		AlsoAccepts: "application/x-ndjson",
		Gate:        a.Ingest.Gate,
		Doc:         "Offer a turn's transactions, as to POST /ingest/transactions. Only those of the project that asked are kept. It is 409 once the rescan is over.",
	}, a.offer)
	rest.Handle(g, rest.Route{
		Pattern: "POST /ingest/rescans/{id}/progress", Permission: permission, ID: "endRescanTurn", Traffic: true,
		Doc: "End a turn, which may be cut short. It is 409 once the rescan is over.",
	}, a.endTurn)
}

// nextTurn picks, of the project that has waited longest for a turn, the rescan that has. So a project gains nothing by
// asking for many, and its short rescan never waits for the end of its long one.
func nextTurn(ofChain []*catalog.Rescan, now time.Time) *catalog.Rescan {
	lastTurn := map[string]time.Time{}
	var ready []*catalog.Rescan
	for _, r := range ofChain {
		if r.TurnAt.After(lastTurn[r.ProjectID]) {
			lastTurn[r.ProjectID] = r.TurnAt
		}
		if r.IsOpen() && !r.BusyUntil.After(now) {
			ready = append(ready, r)
		}
	}
	if len(ready) == 0 {
		return nil
	}
	return slices.MinFunc(ready, func(a, b *catalog.Rescan) int {
		return cmp.Or(lastTurn[a.ProjectID].Compare(lastTurn[b.ProjectID]), a.TurnAt.Compare(b.TurnAt), a.CreatedAt.Compare(b.CreatedAt))
	})
}

func (a *API) ofChain(gid string) []*catalog.Rescan {
	return slices.DeleteFunc(a.Catalog.Rescans.All(), func(r *catalog.Rescan) bool { return r.ChainGID != gid })
}

func (a *API) claim(ctx context.Context, call *rest.Call, in model.RescanClaim) (answer model.ClaimedTurn, err error) {
	if err := a.Catalog.Sync(ctx); err != nil {
		return answer, err
	}
	chain := a.Catalog.Chain(in.ChainGID)
	if chain == nil {
		return answer, problem.Invalid("chain_gid", "is not a known chain; add it with PUT /v1/ingest/blockchains/{gid}")
	}
	if err := a.noteIndexer(ctx, chain.GID); err != nil {
		return answer, err
	}
	next := nextTurn(a.ofChain(chain.GID), call.Now)
	if next == nil {
		return answer, nil
	}
	r, err := a.Catalog.Rescans.Update(ctx, next.ID, func(r *catalog.Rescan) error {
		if !r.IsOpen() || r.BusyUntil.After(call.Now) {
			return errTaken
		}
		r.Status = catalog.RescanRunning
		r.TurnAt = call.Now
		r.BusyUntil = call.Now.Add(turnLease)
		r.RepeatsTurn = false
		return nil
	})
	if errors.Is(err, errTaken) || errors.Is(err, catalog.ErrNotFound) {
		return answer, nil
	}
	if err != nil {
		return answer, err
	}
	answer.Item = (&model.RescanTurn{ID: r.ID, ChainGID: r.ChainGID, Txid: model.OrNull(r.Txid)})
	if r.Txid == "" {
		answer.Item.FromHeight, answer.Item.ToHeight = &r.NextHeight, new(min(r.ToHeight, r.NextHeight+turnBlocks-1))
	}
	return answer, nil
}

// open returns the rescan that the path names, if it has work left.
func (a *API) open(ctx context.Context, call *rest.Call) (*catalog.Rescan, error) {
	if err := a.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	r := a.Catalog.Rescans.Get(call.Path("id"))
	switch {
	case r == nil:
		return nil, problem.NotFound("rescan")
	case !r.IsOpen():
		return nil, errOver
	}
	return r, nil
}

func (a *API) offer(ctx context.Context, call *rest.Call) (answer model.RescanAccepted, err error) {
	r, err := a.open(ctx, call)
	if err != nil {
		return answer, err
	}
	if r.BusyUntil.Sub(call.Now) < turnLease/2 {
		_, err = a.Catalog.Rescans.Update(ctx, r.ID, func(r *catalog.Rescan) error {
			r.BusyUntil = call.Now.Add(turnLease)
			return nil
		})
		if err != nil {
			return answer, err
		}
	}
	found := map[string]bool{}
	answer.Accepted, err = a.Ingest.PublishRescanned(ctx, call.Body, r, func(tx *record.Transaction) (bool, error) {
		wanted, err := a.wants(ctx, r, tx)
		if wanted {
			found[tx.Txid] = true
		}
		// Another part of the transaction may be the one that is wanted.
		return wanted || tx.Part.Of > 0, err
	})
	answer.Found = len(found)
	return answer, err
}

// wants also moves the windows of the project's extended keys, so that the next record is held against the new addresses.
func (a *API) wants(ctx context.Context, r *catalog.Rescan, tx *record.Transaction) (wanted bool, _ error) {
	for _, entry := range tx.Activity {
		if !r.LooksFor(entry.Address, tx.Block.Height) {
			continue
		}
		if tracked, ok := a.Catalog.Addresses.Matching(r.ProjectID, entry.Address); ok {
			if err := a.moveWindow(ctx, r, tracked); err != nil {
				return false, err
			}
			wanted = true
		}
	}
	if wanted || r.Txid == "" || tx.Part.Of > 0 {
		return wanted, nil
	}
	// The record may correct an earlier one that named an address of the project.
	_, err := a.History.Transactions.Get(ctx, r.ProjectID, r.ChainGID, tx.Txid)
	if errors.Is(err, sqldb.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// moveWindow marks the turn first, so that a failure in between can only repeat it needlessly.
func (a *API) moveWindow(ctx context.Context, r *catalog.Rescan, used addressindex.Address) error {
	if r.Txid == "" && a.Catalog.MovesWindow(used.XpubID, used.Path) {
		_, err := a.Catalog.Rescans.Update(ctx, r.ID, func(r *catalog.Rescan) error {
			if r.RepeatsTurn {
				return catalog.ErrUnchanged
			}
			r.RepeatsTurn = true
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err := a.Catalog.UseXpubAddress(ctx, used.XpubID, used.Path)
	return err
}

func (a *API) endTurn(ctx context.Context, call *rest.Call, in model.RescanProgress) (none rest.None, err error) {
	r, err := a.open(ctx, call)
	if err != nil {
		return none, err
	}
	if in.Found > 0 {
		// A backup may have copied the queue before the turn's records came, and would then hold only its end.
		isPaused, err := pause.IsRequested(ctx, a.Broker)
		if err != nil || isPaused {
			return none, cmp.Or(err, error(problem.Unavailable("A backup is running. End the turn again shortly.")))
		}
		a.Ingest.AwaitProducer(ctx, r.ChainGID)
	}
	_, err = a.Catalog.Rescans.Update(ctx, r.ID, func(r *catalog.Rescan) error { return advance(r, in, call.Now) })
	return none, cmp.Or(err, a.noteIndexer(ctx, r.ChainGID))
}

// advance applies the end of a turn. One that starts anywhere but at the next height is a repeat, and changes nothing.
func advance(r *catalog.Rescan, in model.RescanProgress, now time.Time) error {
	from := model.Or(in.FromHeight, r.NextHeight)
	next := model.Or(in.NextHeight, r.NextHeight)
	switch {
	case !r.IsOpen():
		return errOver
	case from != r.NextHeight:
		return catalog.ErrUnchanged
	case r.Txid != "":
		next = 0
		if in.Waiting == "" && in.Error == "" {
			next = 1
		}
	case in.Error == "" && (in.FromHeight == nil || in.NextHeight == nil):
		return problem.Invalid("next_height", "is required, with from_height, unless error is given")
	case next < from || next > r.ToHeight+1:
		return problem.Invalid("next_height", "must be from %d to %d", from, r.ToHeight+1)
	}
	if r.RepeatsTurn {
		next = from
	}
	if next > from {
		r.NextHeight, r.Found = next, r.Found+in.Found
	}
	r.Reason, r.BusyUntil = in.Waiting, (time.Time{})
	switch {
	case in.Error != "":
		r.Finish(catalog.RescanFailed, in.Error, now)
	case next > r.ToHeight:
		r.Finish(catalog.RescanDone, "", now)
	case in.Waiting != "":
		r.BusyUntil = now.Add(restAfterWaiting)
	}
	return nil
}

func indexerKey(chainGID string) string { return "indexer." + broker.Token(chainGID) }

// noteIndexer writes a key that expires within seconds.
func (a *API) noteIndexer(ctx context.Context, chainGID string) error {
	_, err := a.Broker.Bucket(broker.BucketLeases).Put(ctx, indexerKey(chainGID), nil)
	return err
}

// hasIndexer reports whether an indexer of the chain has just asked for work, or is in the middle of a turn.
func (a *API) hasIndexer(ctx context.Context, chainGID string, now time.Time) (bool, error) {
	_, err := a.Broker.Bucket(broker.BucketLeases).Get(ctx, indexerKey(chainGID))
	if !errors.Is(err, jetstream.ErrKeyNotFound) {
		return err == nil, err
	}
	return slices.ContainsFunc(a.ofChain(chainGID), func(r *catalog.Rescan) bool { return r.IsOpen() && r.BusyUntil.After(now) }), nil
}
