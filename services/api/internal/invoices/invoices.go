// Package invoices lets a project ask for an amount by a time, and shows the payer how to pay it.
package invoices

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/api/internal/xpubs"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// A read waits for the recorder for readWait, and then answers with what there is. Cancelling fails after cancelWait.
const readWait, cancelWait = 250 * time.Millisecond, 5 * time.Second

type item = model.One[ledger.Invoice]

// API serves the routes and the payer's page.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	Ingest  *ingest.API
	// PublicURL starts links to the payer's page. Without it they start with the origin that the invoice was made at.
	PublicURL string
	Proxies   auth.Proxies
	Now       func() time.Time

	payers *payerLimiter
}

// Register adds the routes and the page.
func (a *API) Register(router *rest.Router) {
	const read, write = "api:invoice:read", "api:invoice:write"
	a.payers = newPayerLimiter()
	g := router.Group("Invoices", "Asking for an amount by a time. Each change publishes invoice.updated. "+
		"These routes are 503 while the database is down.")
	rest.Handle(g, rest.Route{
		Pattern: "POST /invoices", Permission: write, ID: "createInvoice", Status: http.StatusCreated,
		Doc: "Create an invoice. Send the payer to its payment_url.",
	}, a.create)
	rest.Handle(g, rest.Route{Pattern: "GET /invoices", Permission: read, ID: "listInvoices", Doc: "List the invoices."}, a.list)
	rest.Handle(g, rest.Route{Pattern: "GET /invoices/{id}", Permission: read, ID: "getInvoice", Doc: "Get an invoice."}, a.get)
	rest.Handle(g, rest.Route{
		Pattern: "POST /invoices/{id}/actions/cancel", Permission: write, ID: "cancelInvoice",
		Doc: "Cancel an invoice that is pending or underpaid. One that is paid, confirmed or expired is 409.",
	}, a.cancel)
	rest.Handle(g, rest.Route{
		Pattern: "GET /public/invoices/{id}", AdmitAnyone: a.admitPayer, ID: "getPublicInvoice",
		Doc: "Get what a payer needs of an invoice. It takes no key, any web page may call it, and each caller's rate is limited.",
	}, a.getPublic)
	a.mountPage(router)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.InvoiceInput) (answer item, err error) {
	if call.Operation.Resumed {
		// An earlier try may have taken an address for it already.
		answer.Item, _, err = a.History.Payments.Invoice(ctx, call.Operation.ID)
		if !errors.Is(err, sqldb.ErrNotFound) {
			return answer, err
		}
	}
	state, err := a.check(call, in)
	if err != nil {
		return answer, err
	}
	invoice := &state.Invoice
	if err := a.noteTip(ctx, &state); err != nil {
		return answer, err
	}
	if err := a.Catalog.NoteInvoices(ctx, call.ProjectID); err != nil {
		return answer, err
	}
	if invoice.XpubID != nil {
		err = a.handOut(ctx, call.ProjectID, &state)
	} else {
		// If it is an extended key's, nobody else may be handed it.
		tracked, _ := a.Catalog.Addresses.Matching(call.ProjectID, invoice.Address)
		_, err = a.Catalog.UseXpubAddress(ctx, tracked.XpubID, tracked.Path)
	}
	if err != nil {
		return answer, err
	}
	origin := a.PublicURL
	if origin == "" {
		origin = a.Proxies.Origin(call.Request)
	}
	invoice.PaymentURL = origin + pagePath + invoice.ID

	answer.Item, err = a.History.Payments.CreateInvoice(ctx, call.ProjectID, state)
	if conflict, ok := errors.AsType[*payments.ConflictError](err); ok {
		return answer, problem.Conflict("The address has the open invoice %s, and a payment couldn't be told apart. "+
			"Use xpub_id, give each invoice a memo of its own, or cancel that one.", conflict.ID)
	}
	return answer, err
}

// noteTip notes which blocks can pay an invoice made now.
func (a *API) noteTip(ctx context.Context, state *ledger.InvoiceState) error {
	a.Ingest.AwaitProducer(ctx, state.Invoice.ChainGID)
	status, err := chainstatus.Read(ctx, a.Broker, state.Invoice.ChainGID)
	if status.GetTip() == nil {
		return err
	}
	tip := status.GetTip().GetHeight()
	state.FromHeight = tip + 1
	for _, gap := range status.GetCoverage().GetGaps() {
		if gap.GetReason() == pb.GapReason_GAP_REASON_UNREAD && gap.GetToHeight()+1 == tip {
			state.Unproven = tip - gap.GetFromHeight()
		}
	}
	return nil
}

// handOut gives an invoice its extended key's next address.
func (a *API) handOut(ctx context.Context, projectID string, state *ledger.InvoiceState) error {
	// An address that no invoice gets is a gap that the wallet must scan past.
	if err := a.History.Ping(ctx); err != nil {
		return err
	}
	invoice := &state.Invoice
	state.Label = "invoice " + invoice.ID
	next, err := xpubs.NextAddress(ctx, a.Catalog, projectID, *invoice.XpubID, invoice.ChainGID, state.Label)
	invoice.Address = address.FormOn(invoice.ChainGID, next.Value)
	return err
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.InvoiceQuery) (answer model.List[ledger.Invoice], err error) {
	filter := payments.InvoiceFilter{ProjectID: call.ProjectID, Status: q.Status}
	if q.Address != "" {
		if err := address.Check(q.Address); err != nil {
			return answer, problem.Invalid("address", "%v", err)
		}
		filter.Addresses = address.Spellings(q.Address)
	}
	_ = a.awaitRecorder(ctx, readWait) // With a recorder that is far behind, an old list is better than none.
	found, next, err := a.History.Payments.Invoices(ctx, filter, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	return model.NewList(found, next), err
}

func (a *API) get(ctx context.Context, call *rest.Call, _ rest.None) (item, error) {
	// It is never staler than an event even so, since events come from the same row.
	_ = a.awaitRecorder(ctx, readWait)
	invoice, projectID, err := a.History.Payments.Invoice(ctx, strings.ToLower(call.Path("id")))
	if errors.Is(err, sqldb.ErrNotFound) || err == nil && projectID != call.ProjectID {
		return item{}, problem.NotFound("invoice")
	}
	return item{Item: invoice}, err
}

func (a *API) cancel(ctx context.Context, call *rest.Call, _ rest.None) (answer item, err error) {
	// A payment that is on its way to the history must not be cancelled unseen.
	if err := a.awaitRecorder(ctx, cancelWait); err != nil {
		return answer, err
	}
	answer.Item, err = a.History.Payments.CancelInvoice(ctx, call.ProjectID, strings.ToLower(call.Path("id")))
	switch {
	case errors.Is(err, sqldb.ErrNotFound):
		return answer, problem.NotFound("invoice")
	case err == nil && answer.Item.Status != ledger.InvoiceCancelled:
		return answer, problem.Conflict("The invoice is %s. Only one that is pending or underpaid can be cancelled.", answer.Item.Status)
	}
	return answer, err
}

func (a *API) awaitRecorder(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return a.Broker.Await(ctx, broker.QueueRecordBatches)
}
