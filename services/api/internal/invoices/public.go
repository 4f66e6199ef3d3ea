package invoices

import (
	"context"
	"errors"
	"math/big"
	"net/http"
	"net/netip"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const (
	// A page asks every 3 seconds, and a phone network may put many payers behind one address.
	payerRate, payerBurst = 30, 100
	maxPayers             = 16_384
	// ipv6Site is how much of an IPv6 address one subscriber can't choose.
	ipv6Site = 64
)

// payerLimiter holds each source address to a request rate, within this replica.
type payerLimiter struct {
	buckets *lru.Cache[netip.Addr, *rate.Limiter]
}

func newPayerLimiter() *payerLimiter {
	buckets, _ := lru.New[netip.Addr, *rate.Limiter](maxPayers) // It fails only for a size below 1.
	return &payerLimiter{buckets}
}

func (l *payerLimiter) allow(source netip.Addr, now time.Time) bool {
	if source.Is6() {
		source = netip.PrefixFrom(source, ipv6Site).Masked().Addr()
	}
	bucket, isKnown := l.buckets.Get(source)
	if !isKnown {
		bucket = rate.NewLimiter(payerRate, payerBurst)
		l.buckets.Add(source, bucket)
	}
	return bucket.AllowN(now, 1)
}

// admitPayer counts a request of the public route or the page, or refuses it.
func (a *API) admitPayer(req *http.Request) error {
	if a.payers.allow(a.Proxies.Source(req), a.Now()) {
		return nil
	}
	return problem.New(http.StatusTooManyRequests, "Your address is past the limit of %d requests a second.", payerRate).
		RetryAfter(time.Second)
}

func (a *API) getPublic(ctx context.Context, call *rest.Call, _ rest.None) (answer model.One[model.PublicInvoice], err error) {
	answer.Item, err = a.findPublic(ctx, call.Path("id"), call.Now)
	return answer, err
}

func (a *API) findPublic(ctx context.Context, id string, now time.Time) (model.PublicInvoice, error) {
	invoice, projectID, err := a.History.Payments.Invoice(ctx, strings.ToLower(id))
	if errors.Is(err, sqldb.ErrNotFound) || err == nil && a.Catalog.Projects.Get(projectID) == nil {
		return model.PublicInvoice{}, problem.NotFound("invoice")
	}
	if err != nil {
		return model.PublicInvoice{}, err
	}
	_, isTracked := a.Catalog.Addresses.Matching(projectID, invoice.Address)
	public := model.PublicInvoice{
		ID: invoice.ID, Status: invoice.Status, IsReversed: invoice.IsReversed, ChainGID: invoice.ChainGID,
		Network: a.networkName(invoice.ChainGID), Address: invoice.Address, AssetGID: invoice.AssetGID,
		Asset: ledger.AssetOf(nil, invoice.AssetGID), Memo: invoice.Memo, ExpiresAt: invoice.ExpiresAt,
		Amount: invoice.Amount, ReceivedAmount: invoice.ReceivedAmount, LateAmount: invoice.LateAmount,
		MempoolAmount: "0", DueAmount: "0", IsPayable: invoice.IsUnpaid() && isTracked && !now.After(invoice.ExpiresAt),
	}
	if invoice.IsUnpaid() {
		public.MempoolAmount = inMempool(invoice).String()
		public.DueAmount = new(big.Int).Sub(ledger.BaseUnits(invoice.Amount), ledger.BaseUnits(invoice.ReceivedAmount)).String()
	}
	if public.IsPayable {
		link, _ := requestOf(public).Link()
		public.WalletLink = model.OrNull(link)
	}
	return public, nil
}

func inMempool(invoice ledger.Invoice) *big.Int {
	sum := new(big.Int)
	for _, d := range invoice.Deposits {
		if txdata.State(d.State) == txdata.StateMempool && !d.IsLate {
			sum.Add(sum, ledger.BaseUnits(d.Amount.Base))
		}
	}
	return sum
}

func (a *API) networkName(chainGID string) string {
	chain := a.Catalog.Chain(chainGID)
	if chain == nil {
		return chainGID
	}
	name := cases.Title(language.English, cases.NoLower).String(chain.Name)
	return strings.NewReplacer("Bnb", "BNB", "Zksync", "ZKsync").Replace(name)
}

func requestOf(public model.PublicInvoice) family.PaymentRequest {
	return family.PaymentRequest{
		Address: public.Address, AssetGID: public.AssetGID, Memo: model.Or(public.Memo, ""),
		Base: public.DueAmount, Whole: ledger.WholeUnits(public.DueAmount, public.Asset),
	}
}
