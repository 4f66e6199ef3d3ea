// Package payouts follows the transactions that a project has broadcast.
package payouts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	defaultStuckAfter = 1800
	// recorderWait is how long a request waits for the history to catch up, before it goes on with what there is.
	recorderWait = 250 * time.Millisecond
)

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read = "api:transaction:read"
	g := router.Group("Payouts", "Following transactions that the project has broadcast from a tracked address. "+
		"Each change publishes payout.updated. These routes are 503 while the database is down.")
	rest.Handle(g, rest.Route{
		Pattern: "POST /payouts", Permission: "api:address:write", ID: "createPayout", Status: http.StatusCreated,
		Doc: "Register a payout, before or after it is mined. Chainbell signs and broadcasts nothing.",
	}, a.create)
	rest.Handle(g, rest.Route{Pattern: "GET /payouts", Permission: read, ID: "listPayouts", Doc: "List the payouts."}, a.list)
	rest.Handle(g, rest.Route{Pattern: "GET /payouts/{id}", Permission: read, ID: "getPayout", Doc: "Get a payout."}, a.get)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.PayoutInput) (answer model.RegisteredPayout, err error) {
	payout, err := a.check(in)
	if err != nil {
		return answer, err
	}
	payout.ID = call.Operation.ID
	payout.CreatedAt = call.Operation.Time
	a.awaitRecorder(ctx)
	made, err := a.History.Payments.CreatePayout(ctx, call.ProjectID, payout)
	if conflict, ok := errors.AsType[*payments.ConflictError](err); ok {
		return answer, problem.Conflict("This transaction is registered already, as the payout %s.", conflict.ID)
	}
	if err != nil {
		return answer, err
	}
	var warnings problem.Warnings
	from := payout.FromAddress
	if from != nil {
		if _, isTracked := a.Catalog.Addresses.Matching(call.ProjectID, *from); !isTracked {
			warnings.Add("from_address", "is not tracked, so neither the payout nor a rival may ever be seen")
		}
	}
	if made.MayLackRival {
		warnings.Add("txid", "only the last %d outgoing transactions were searched for a rival, so it may have been replaced before those",
			payments.MaxRivalSearch)
	}
	return model.RegisteredPayout{Item: made.Payout, Warnings: warnings.List()}, nil
}

func (a *API) check(in model.PayoutInput) (ledger.Payout, error) {
	payout := ledger.Payout{
		Reference: model.OrNull(
			in.Reference,
		),
		IsDeposit:  in.IsDeposit,
		StuckAfter: model.Or(in.StuckAfter, defaultStuckAfter),
		Nonce:      in.Nonce,
	}
	chain := a.Catalog.Chain(strings.TrimSpace(in.ChainGID))
	if chain == nil {
		return payout, problem.Invalid("chain_gid", "is not a known chain; GET /v1/blockchains lists them")
	}
	payout.ChainGID = chain.GID
	var faults problem.Fields
	var err error
	payout.Txid, err = txidOn(chain.Family, in.Txid)
	faults.Check("txid", err)
	faults.Check("reference", addresslist.CheckLabel(in.Reference))

	if strings.TrimSpace(in.FromAddress) != "" {
		faults.Check("from_address", address.Check(in.FromAddress))
		payout.FromAddress = new(address.FormOn(chain.GID, in.FromAddress))
	}
	_, isKnown := family.Named(chain.Family)
	switch {
	case in.Nonce != nil && isKnown && chain.Family != family.EVM:
		faults.Add("nonce", "identifies a rival only on an EVM chain")
	case in.Nonce != nil && payout.FromAddress == nil:
		faults.Add("from_address", "is required with nonce")
	case in.Nonce == nil && payout.FromAddress != nil && chain.Family == family.EVM:
		faults.Add("nonce", "is required with from_address")
	}
	if len(in.Spends) > 0 && isKnown && chain.Family != family.Bitcoin {
		faults.Add("spends", "identify a rival only on a chain of Bitcoin's family")
	}
	for i, text := range in.Spends {
		outpoint, ok := record.Outpoint(text)
		if !ok {
			faults.Add(fmt.Sprintf("spends[%d]", i), "must be a txid of 64 hex digits, a colon and the output's number")
		}
		if !slices.Contains(payout.Spends, outpoint) {
			payout.Spends = append(payout.Spends, outpoint)
		}
	}
	return payout, faults.Err()
}

// txidOn returns a txid as a family's indexer spells it. It also takes an explorer's link.
func txidOn(familyName, text string) (string, error) {
	_, linked := address.InLink(text)
	if linked != "" {
		text = linked
	}
	txid := canonical.Hash(strings.TrimSpace(text))
	if txid == "" || len(txid) > record.MaxIDBytes ||
		strings.ContainsFunc(txid, func(c rune) bool { return c <= ' ' || c > '~' || c == '/' }) {
		return "", fmt.Errorf("must be a transaction's id alone, of up to %d characters", record.MaxIDBytes)
	}
	const hashDigits = 64
	bare := ledger.BareTxid(txid)
	switch {
	case len(bare) != hashDigits:
		return txid, nil
	case familyName == family.EVM:
		return "0x" + bare, nil
	case familyName == family.Bitcoin || familyName == family.Tron:
		return bare, nil
	}
	return txid, nil
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.PayoutQuery) (model.List[ledger.Payout], error) {
	a.awaitRecorder(ctx)
	found, next, err := a.History.Payments.Payouts(ctx, call.ProjectID, q.Status, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	return model.NewList(found, next), err
}

func (a *API) get(ctx context.Context, call *rest.Call, _ rest.None) (answer model.One[ledger.Payout], err error) {
	a.awaitRecorder(ctx)
	answer.Item, err = a.History.Payments.Payout(ctx, call.ProjectID, strings.ToLower(call.Path("id")))
	if errors.Is(err, sqldb.ErrNotFound) {
		return answer, problem.NotFound("payout")
	}
	return answer, err
}

func (a *API) awaitRecorder(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, recorderWait)
	defer cancel()
	_ = a.Broker.Await(ctx, broker.QueueRecordBatches) // What is still on its way changes the payout when it comes.
}
