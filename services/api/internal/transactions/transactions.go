// Package transactions answers from the history what a project's addresses have seen, whether or not it was notified.
package transactions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// An answer that must be current waits for the recorder for longWait and then fails. One that may lag waits shortWait.
const longWait, shortWait = 5 * time.Second, 250 * time.Millisecond

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read = "api:transaction:read"
	g := router.Group("Transactions", "Every transaction that touched an address while the project tracked it, or that a rescan found. "+
		"These routes are 503 while the database is down.")
	rest.Handle(g, rest.Route{
		Pattern:    "GET /transactions",
		Permission: read,
		ID:         "listTransactions",
		Doc:        "List the transactions. The newest by created_at comes first.",
	}, a.list)
	rest.Handle(g, rest.Route{
		Pattern: "GET /transactions/changes", Permission: read, ID: "listTransactionChanges",
		Doc: "Follow the transactions, oldest change first. One appears again when its state, block or entries change, and a reader that " +
			"follows next_cursor misses nothing. A cursor from before what is kept, or from before a restore, is 410.",
	}, a.changes)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /transactions/export",
		Permission: read,
		ID:         "exportTransactions",
		Status:     http.StatusOK,
		Streams:    "text/csv",
		Doc: "Export the transactions as CSV. Each row is an activity entry that passes the filters, with its deposit key, or with rows=deposits a deposit. " +
			"A failure midway breaks the connection, so an answer that ends cleanly is whole.",
	}, a.export)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /transactions/{chain_gid}/{txid}",
		Permission: read,
		ID:         "getTransaction",
		Doc:        "Get a transaction and where it stands. It is never staler than a notification already sent, and 404 if it touched none of the project's addresses.",
	}, a.get)
}

func (a *API) get(ctx context.Context, call *rest.Call, _ rest.None) (answer model.TransactionView, err error) {
	unknown := problem.NotFound("transaction on this project's addresses")
	chain := a.Catalog.Chain(call.Path("chain_gid"))
	if chain == nil {
		return answer, unknown
	}
	// Receivers act on the answer, so an old one is worse than none.
	if err := a.awaitRecorder(ctx, longWait); err != nil {
		return answer, err
	}
	stored, err := a.History.Transactions.Get(ctx, call.ProjectID, chain.GID, canonical.Hash(call.Path("txid")))
	if errors.Is(err, sqldb.ErrNotFound) {
		return answer, unknown
	}
	if err != nil {
		return answer, err
	}
	answer, err = a.view(call.ProjectID, stored)
	for _, s := range stored.Skips {
		answer.Skips = append(
			answer.Skips,
			model.Skip{SubscriptionID: s.SubscriptionID, Reason: s.Reason, Detail: s.Detail, SkippedAt: s.At},
		)
	}
	return answer, err
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.TransactionQuery) (answer model.TransactionList, err error) {
	filter, err := a.filter(call.ProjectID, q.TransactionFilter)
	if err != nil {
		return answer, err
	}
	if q.Cursor == "" {
		_ = a.awaitRecorder(ctx, shortWait) // With a recorder that is far behind, an old list is better than none.
	}
	rows, next, err := a.History.Transactions.List(ctx, filter, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	if err != nil {
		return answer, explainExpiry(err)
	}
	answer.Meta.NextCursor = model.OrNull(next)
	answer.TransactionPage, err = a.page(call.ProjectID, rows)
	return answer, err
}

func (a *API) changes(ctx context.Context, call *rest.Call, q model.ChangesQuery) (answer model.TransactionChanges, err error) {
	page := sqldb.Page{Limit: q.Size(), Cursor: q.After}
	rows, next, err := a.History.Transactions.Changes(ctx, call.ProjectID, page, call.Now)
	// A reader that has caught up waits a moment for what is on its way. The next request has whatever this one lacks.
	if err == nil && len(rows) < page.Limit && a.awaitRecorder(ctx, shortWait) == nil {
		rows, next, err = a.History.Transactions.Changes(ctx, call.ProjectID, page, call.Now)
	}
	switch {
	case errors.Is(err, sqldb.ErrBadCursor):
		return answer, problem.Invalid("after", "must be a next_cursor of this project's feed")
	case errors.Is(err, sqldb.ErrExpiredCursor):
		return answer, problem.New(
			http.StatusGone,
			"The cursor is older than the transactions that are kept, or the history was restored from a backup. "+
				"Start again without after, and rescan the blocks that the history no longer holds.",
		)
	case err != nil:
		return answer, err
	}
	answer.Meta.NextCursor = next
	answer.TransactionPage, err = a.page(call.ProjectID, rows)
	return answer, err
}

// explainExpiry refuses a period that is not all kept, since a short list would pass for proof that nothing else came.
func explainExpiry(err error) error {
	expired, ok := errors.AsType[*txread.ExpiredError](err)
	if !ok {
		return err
	}
	// Rounded up, so that the time can be used as it is given.
	from := expired.KeptFrom.Add(time.Second).Format(time.RFC3339)
	return problem.New(http.StatusGone, "Transactions from before %s may have been removed by --transaction-retention. "+
		"Ask with a later since, or with none for all that is kept.", from)
}

// awaitRecorder waits for the history to hold all that any notification so far was made from.
func (a *API) awaitRecorder(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := a.History.Ping(ctx); err != nil {
		return err
	}
	return a.Broker.Await(ctx, broker.QueueRecordBatches)
}

// filter refuses what can never match, since an empty list would pass for proof that nothing was missed.
func (a *API) filter(projectID string, q model.TransactionFilter) (txread.Filter, error) {
	f := txread.Filter{
		ProjectID: projectID,
		Txid:      canonical.Hash(q.Txid),
		State:     txdata.State(q.State),
		Direction: q.Direction,
		Since:     q.Since,
		Until:     q.Until,
	}
	var faults problem.Fields
	chain := a.Catalog.Chain(q.ChainGID)
	switch {
	case chain != nil:
		f.ChainGIDs = []string{chain.GID}
	case q.ChainGID == "":
		for _, chain := range a.Catalog.Blockchains.All() {
			f.ChainGIDs = append(f.ChainGIDs, chain.GID)
		}
	case !record.IsChainGID(q.ChainGID):
		faults.Add("chain_gid", "must be a CAIP-2 chain id, such as eip155:1")
	}
	if q.Address != "" {
		if _, tracked := a.Catalog.Addresses.Get(projectID, q.Address); !tracked {
			faults.Check("address", address.Check(q.Address))
		}
		f.Addresses = address.Spellings(q.Address)
	}
	if q.AssetGID != "" {
		f.AssetGID = canonical.Asset(q.AssetGID)
		if !record.IsAssetGID(q.AssetGID) {
			faults.Add("asset_gid", "must be a CAIP-19 asset id, such as eip155:1/slip44:60")
		}
	}
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		faults.Add("since", "must be before until")
	}
	return f, faults.Err()
}

// page reads the records on two processors, since that is most of what a long page costs.
func (a *API) page(projectID string, rows []txread.Transaction) (page model.TransactionPage, err error) {
	views := make([]model.TransactionView, len(rows))
	var halves errgroup.Group
	for first := range 2 {
		halves.Go(func() (err error) {
			for i := first; i < len(rows) && err == nil; i += 2 {
				views[i], err = a.view(projectID, rows[i])
			}
			return err
		})
	}
	err = halves.Wait()
	for i := 0; i < len(views) && err == nil; i++ {
		err = page.Add(views[i])
	}
	return page, err
}

func (a *API) view(projectID string, stored txread.Transaction) (view model.TransactionView, err error) {
	tx, err := parse(stored)
	if err != nil {
		return view, err
	}
	own := make([]record.Own, len(stored.Entries))
	for i, place := range stored.Entries {
		if place >= len(tx.Activity) {
			return view, fmt.Errorf("the recorded transaction %s lacks its entry %d", stored.Txid, place)
		}
		tracked, _ := a.Catalog.Addresses.Matching(projectID, tx.Activity[place].Address) // One deleted since has no label.
		own[i] = record.Own{Index: place, Label: tracked.Label}
	}
	reference := record.Blockchain{GID: stored.ChainGID}
	chain := a.Catalog.Chain(stored.ChainGID)
	if chain != nil {
		reference = chain.Reference()
	}
	view.Item = model.TransactionState{State: string(stored.State), Depth: stored.Depth, ReplacedBy: stored.ReplacedBy}
	for _, e := range stored.Attempted {
		tracked, _ := a.Catalog.Addresses.Matching(projectID, e.Address)
		view.Item.Attempted = append(view.Item.Attempted, model.AttemptedEntry{
			Address: e.Address, Label: tracked.Label, AssetGID: e.AssetGID, Direction: e.Direction, Amount: e.Amount,
		})
	}
	view.Item.Deposits = a.deposits(projectID, tx, stored.View)
	view.Item.Published, view.References = tx.View(own, reference)
	return view, nil
}

func (a *API) deposits(projectID string, tx *record.Transaction, view ledger.View) []ledger.Deposit {
	deposits := ledger.Deposits(tx, view)
	for i := range deposits {
		// A ledger may find the customer by it.
		deposits[i].Label = a.Catalog.Addresses.LatelyMatching(projectID, deposits[i].Address).Label
	}
	return deposits
}

func parse(stored txread.Transaction) (*record.Transaction, error) {
	tx, err := record.ParseStored(stored.Record)
	if err != nil {
		// Not wrapped, or it would be told as the caller's mistake.
		return nil, fmt.Errorf("the recorded transaction %s is unreadable: %s", stored.Txid, err.Error())
	}
	return tx, nil
}
