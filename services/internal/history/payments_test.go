package history_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const coin = chain + "/slip44:60"

// transfer is a transaction's record. from is an address of the project, or empty for a stranger.
type transfer struct {
	project, txid, from, to string
	amount, second, height  int
	// details are further members of the record's details, and spend is its input.
	details, spend string
}

// fact is decided at a second.
func (x transfer) fact(second int, state pb.TransactionState) history.Batch {
	f := &pb.TransactionFact{
		ProjectId: cmp.Or(x.project, project), Txid: x.txid, Revision: at(second).UnixNano(), State: state, CreatedAt: at(x.second).UnixNano(),
	}
	var entries []string
	addEntry := func(address, direction string, amount int) {
		f.Entries = append(f.Entries, uint32(len(entries)))
		entries = append(entries, fmt.Sprintf(`{"address":%q,"asset_gid":%q,"direction":%q,"delta":{"base":"%d"},"spend":%q}`,
			address, coin, direction, amount, x.spend))
	}
	if x.from != "" {
		addEntry(x.from, "out", -max(x.amount, 1))
	}
	if x.to != "" {
		addEntry(x.to, "in", x.amount)
	}
	details := x.details
	if state != mempool && state != dropped {
		f.BlockHeight = uint64(cmp.Or(x.height, 10))
		f.BlockHash = fmt.Sprint("block", f.GetBlockHeight())
		f.JudgedBlocks = []string{f.GetBlockHash()}
		details += fmt.Sprintf(`,"block":{"block_hash":%q,"block_height":%d}`, f.GetBlockHash(), f.GetBlockHeight())
	}
	return historytest.Fact(chain, f, fmt.Sprintf(`{"item":{"chain_gid":%q,"txid":%q,"created_at":%q,"activity":[%s],"details":{"family":"evm"%s}}}`,
		chain, x.txid, at(x.second).Format(time.RFC3339), strings.Join(entries, ","), details), 0)
}

func clockAt(second int, readFrom uint64) history.Batch {
	clock := &pb.ClockFact{Revision: at(second).UnixNano(), Time: at(second).UnixNano(), ReadFrom: readFrom}
	return history.Batch{Batches: []*pb.Batch{{Facts: &pb.Facts{ChainGid: chain, Clock: clock}}}}
}

// invoiceFor asks for 100 from second 0 and block 10 until second 600.
func invoiceFor(id, address string) ledger.InvoiceState {
	return ledger.InvoiceState{FromHeight: 10, Invoice: ledger.Invoice{
		ID: id, ChainGID: chain, Address: address, AssetGID: coin, Amount: "100", Tolerance: "0", CreatedAt: at(0), ExpiresAt: at(600),
	}}
}

func createInvoice(t tester, store *history.Store, state ledger.InvoiceState) {
	t.Helper()
	_, err := store.Payments.CreateInvoice(t.Context(), project, state)
	check(t, err)
}

func invoiceStands(t tester, store *history.Store, id, want string) ledger.Invoice {
	t.Helper()
	invoice, _, err := store.Payments.Invoice(t.Context(), id)
	check(t, err)
	equal(t, "the invoice "+id, fmt.Sprint(invoice.Status, " ", invoice.ReceivedAmount, " ", invoice.LateAmount), want)
	return invoice
}

func meetDeadlines(t tester, store *history.Store, second int) {
	t.Helper()
	due, err := store.Payments.Deadlines(t.Context(), at(second))
	check(t, err)
	check(t, store.Payments.MeetDeadlines(t.Context(), due, nil))
}

// drainOutbox empties the outbox, and gives each event's type and status.
func drainOutbox(t tester, store *history.Store) (told []string) {
	t.Helper()
	rows, waiting := waitingEvents(t, store)
	check(t, store.Outbox.Remove(t.Context(), rows))
	for _, e := range waiting {
		told = append(told, e.Type+" "+gjson.GetBytes(e.Data, "status").Str)
	}
	return told
}

func TestInvoiceFollowsItsFacts(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		createInvoice(t, store, invoiceFor("i", "shop"))
		payment := transfer{txid: "a", to: "shop", amount: 100, second: 5}
		traced := with(payment.fact(6, included), func(_ *pb.Facts, f *pb.TransactionFact) { f.Traceparent = "its trace" })
		write(t, store, transfer{project: "another", txid: "b", to: "shop", amount: 100}.fact(1, confirmed))
		write(t, store, transfer{txid: "sweep", from: "hot", to: "shop", amount: 100}.fact(2, confirmed))
		write(t, store, payment.fact(5, mempool))
		write(t, store, traced)
		write(t, store, traced, payment.fact(7, included))
		equal(t, "events", drainOutbox(t, store), []string{"invoice.updated pending", "invoice.updated paid"})

		write(t, store, blockFact(8, &pb.BlockFact{Hash: "block10", State: confirmed}))
		invoiceStands(t, store, "i", "confirmed 100 0")
		write(t, store, payment.fact(9, orphaned))
		reversed := invoiceStands(t, store, "i", "confirmed 0 0")
		equal(t, "is_reversed", reversed.IsReversed, true)
		equal(t, "events", drainOutbox(t, store), []string{"invoice.updated confirmed", "invoice.updated confirmed", "invoice.reversed confirmed"})

		// Mined again above a newer invoice's tip, it is still the older one's.
		newer := invoiceFor("newer", "shop")
		newer.Invoice.CreatedAt = at(10)
		createInvoice(t, store, newer)
		payment.height = 11
		write(t, store, payment.fact(11, confirmed))
		invoiceStands(t, store, "i", "confirmed 100 0")
		invoiceStands(t, store, "newer", "pending 0 0")
	})
}

func TestARewindReversesNoInvoice(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		createInvoice(t, store, invoiceFor("i", "shop"))
		payment := transfer{txid: "a", to: "shop", amount: 100, second: 5}
		write(t, store, payment.fact(6, confirmed))
		for second := 7; second <= 8; second++ {
			write(t, store, payment.fact(second, included))
			equal(t, "reversed while it waits in its block", invoiceStands(t, store, "i", "confirmed 100 0").IsReversed, false)
		}
		payment.height = 11
		write(t, store, payment.fact(9, included))
		equal(t, "reversed while it waits in another", invoiceStands(t, store, "i", "confirmed 100 0").IsReversed, true)
	})
}

func TestAPaymentThatWasMinedInTimeCountsHoweverItsFactsCome(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		facts := func(id string) (first, lost, again history.Batch) {
			createInvoice(t, store, invoiceFor(id, id))
			early := transfer{txid: id, to: id, amount: 100, second: 599}
			late := transfer{txid: id, to: id, amount: 100, second: 610, height: 11}
			return early.fact(600, included), early.fact(611, orphaned), late.fact(612, confirmed)
		}
		first, lost, again := facts("together")
		write(t, store, first, lost, again)
		invoiceStands(t, store, "together", "confirmed 100 0")

		first, lost, again = facts("backwards")
		write(t, store, again)
		write(t, store, lost, first)
		invoiceStands(t, store, "backwards", "confirmed 100 0")
	})
}

func TestInvoicesShareAnAddressByMemo(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		create := func(id string, memo *string, fromHeight uint64) (inTheWay string) {
			state := invoiceFor(id, "shop")
			state.Invoice.Memo = memo
			state.Invoice.CreatedAt = at(int(fromHeight))
			state.FromHeight = fromHeight
			_, err := store.Payments.CreateInvoice(t.Context(), project, state)
			if conflict, ok := errors.AsType[*payments.ConflictError](err); ok {
				return conflict.ID
			}
			check(t, err)
			return ""
		}
		equal(t, "a first memo", create("a", new("a"), 10), "")
		equal(t, "the same request again", create("a", new("a"), 10), "")
		equal(t, "no memo", create("x", nil, 10), "a")
		equal(t, "the same memo", create("x", new("A"), 10), "a")
		equal(t, "another memo", create("b", new("b"), 11), "")
		_, err := store.Payments.CancelInvoice(t.Context(), project, "a")
		check(t, err)
		equal(t, "a cancelled invoice's memo", create("a2", new("a"), 20), "")

		write(t, store,
			transfer{txid: "1", to: "shop", amount: 1, height: 19, details: `,"memo":"a"`}.fact(1, included),
			transfer{txid: "2", to: "shop", amount: 2, height: 20, details: `,"memo":"a"`}.fact(2, included),
			transfer{txid: "3", to: "shop", amount: 4, height: 20, details: `,"memo":"B"`}.fact(3, included),
			transfer{txid: "4", to: "shop", amount: 8, height: 20}.fact(4, included))
		invoiceStands(t, store, "a", "cancelled 0 1")
		invoiceStands(t, store, "a2", "underpaid 2 0")
		invoiceStands(t, store, "b", "underpaid 4 0")

		for name, tc := range map[string]struct {
			filter payments.InvoiceFilter
			want   []string
		}{
			"all":             {payments.InvoiceFilter{ProjectID: project}, []string{"a2", "b", "a"}},
			"by status":       {payments.InvoiceFilter{ProjectID: project, Status: "underpaid"}, []string{"a2", "b"}},
			"by both":         {payments.InvoiceFilter{ProjectID: project, Status: "cancelled", Addresses: []string{"shop"}}, []string{"a"}},
			"by address":      {payments.InvoiceFilter{ProjectID: project, Addresses: []string{"x", "shop"}}, []string{"a2", "b", "a"}},
			"another project": {payments.InvoiceFilter{ProjectID: "another", Addresses: []string{"shop"}}, nil},
		} {
			var ids []string
			for page, isFirst := (sqldb.Page{Limit: 2}), true; isFirst || page.Cursor != ""; isFirst = false {
				var list []ledger.Invoice
				list, page.Cursor, err = store.Payments.Invoices(t.Context(), tc.filter, page)
				check(t, err)
				for _, invoice := range list {
					ids = append(ids, invoice.ID)
				}
			}
			equal(t, name, ids, tc.want)
		}
	})
}

func TestInvoicesExpireByTheClock(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for _, id := range []string{"unpaid", "behind", "waiting"} {
			createInvoice(t, store, invoiceFor(id, id))
		}
		write(t, store, transfer{txid: "w", to: "waiting", amount: 100, second: 599}.fact(700, mempool), clockAt(601, 11))
		meetDeadlines(t, store, 9999)
		invoiceStands(t, store, "unpaid", "pending 0 0")

		// The clock overtakes a payment, which arrives while the recorder waits.
		write(t, store, clockAt(602, 10), clockAt(500, 0))
		due, err := store.Payments.Deadlines(t.Context(), at(0))
		check(t, err)
		write(t, store, transfer{txid: "b", to: "behind", amount: 100, second: 599}.fact(599, included))
		check(t, store.Payments.MeetDeadlines(t.Context(), due, nil))
		invoiceStands(t, store, "unpaid", "expired 0 0")
		invoiceStands(t, store, "behind", "paid 100 0")
		invoiceStands(t, store, "waiting", "pending 0 0")

		write(t, store, clockAt(601+24*3600, 10))
		meetDeadlines(t, store, 0)
		invoiceStands(t, store, "waiting", "expired 0 0")
	})
}

func TestDustDoesNotGrowAnInvoice(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		state := invoiceFor("i", "shop")
		state.Invoice.Amount = "450"
		createInvoice(t, store, state)
		var dust []history.Batch
		for n := range 450 {
			dust = append(dust, transfer{txid: fmt.Sprint("dust", n), to: "shop", amount: 1}.fact(1, included))
		}
		write(t, store, dust[:150]...)
		slices.Reverse(dust)
		write(t, store, dust...)
		invoiceStands(t, store, "i", "paid 450 0")
		write(t, store, blockFact(2, &pb.BlockFact{Hash: "block10", State: confirmed}))
		invoice := invoiceStands(t, store, "i", "confirmed 450 0")
		equal(t, "listed and omitted", [2]int{len(invoice.Deposits), invoice.OmittedDeposits}, [2]int{100, 350})
	})
}

func registerPayout(t tester, store *history.Store, payout ledger.Payout) payments.Registered {
	t.Helper()
	payout.ID = cmp.Or(payout.ID, payout.Txid)
	payout.ChainGID = chain
	payout.CreatedAt = at(0)
	payout.StuckAfter = 60
	made, err := store.Payments.CreatePayout(t.Context(), project, payout)
	check(t, err)
	return made
}

func payoutStands(t tester, store *history.Store, id, want string) ledger.Payout {
	t.Helper()
	payout, err := store.Payments.Payout(t.Context(), project, id)
	check(t, err)
	got := payout.Status
	if payout.ReplacedBy != nil {
		got += " by " + *payout.ReplacedBy
	}
	equal(t, "the payout "+id, got, want)
	return payout
}

func withNonce(txid string, nonce, second int) transfer {
	return transfer{txid: txid, from: "hot", second: second, details: fmt.Sprintf(`,"from_address":"hot","nonce":%d`, nonce)}
}

// Recorders write batches in any order and grouping, and a payout may be registered at any point among them.
func TestPayoutIsReplacedInAnyOrder(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		random := rand.New(rand.NewPCG(26, 0))
		for n := range 60 {
			name := func(prefix string) string { return fmt.Sprint(prefix, n) }
			own, rival := withNonce(name("own"), n, n), withNonce(name("rival"), n, n)
			payout := ledger.Payout{Txid: own.txid}
			steps := []history.Batch{{}, own.fact(1, mempool)}
			switch n % 5 {
			case 1:
				payout.FromAddress = new("hot")
				payout.Nonce = new(uint64(n))
				steps = steps[:1]
			case 2, 3:
				own.details, rival.details = "", ""
				own.spend = fmt.Sprintf("%064x:0", n)
				rival.spend = own.spend
				steps[1] = own.fact(1, mempool)
				if n%5 == 3 {
					payout.Spends = []string{own.spend}
					steps = steps[:1]
				}
			case 4:
				own.details, rival.details = "", ""
				between := transfer{txid: name("between"), from: "hot"}
				drop := func(x transfer, by string) history.Batch {
					return with(x.fact(2, dropped), func(_ *pb.Facts, f *pb.TransactionFact) { f.ReplacedBy = by })
				}
				steps = []history.Batch{{}, drop(own, between.txid), drop(between, rival.txid)}
			}
			steps = append(steps, rival.fact(3, included), rival.fact(4, confirmed))
			random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
			var together []history.Batch
			for _, step := range steps {
				if step.Batches == nil {
					registerPayout(t, store, payout)
					continue
				}
				together = append(together, step)
				if random.IntN(2) == 0 {
					write(t, store, together...)
					together = nil
				}
			}
			write(t, store, together...)
			payoutStands(t, store, own.txid, "replaced by "+rival.txid)
		}
	})
}

func TestPayoutEventsAndStuck(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		own := withNonce("0xaa", 7, 0)
		registerPayout(t, store, ledger.Payout{Txid: "0xaa"})
		_, err := store.Payments.CreatePayout(t.Context(), project, ledger.Payout{ID: "twice", ChainGID: chain, Txid: "aa"})
		equal(t, "registering it twice", err, error(&payments.ConflictError{ID: "0xaa"}))
		write(t, store, own.fact(1, mempool))
		write(t, store, own.fact(2, mempool), withNonce("next", 8, 0).fact(2, confirmed))
		meetDeadlines(t, store, 59)
		equal(t, "stuck early", payoutStands(t, store, "0xaa", "mempool").IsStuck, false)
		meetDeadlines(t, store, 60)
		equal(t, "stuck", payoutStands(t, store, "0xaa", "mempool").IsStuck, true)
		write(t, store, with(own.fact(70, confirmed), func(_ *pb.Facts, f *pb.TransactionFact) { f.Failed = true }))
		equal(t, "stuck once mined", payoutStands(t, store, "0xaa", "failed").IsStuck, false)
		equal(t, "events", drainOutbox(t, store), []string{"payout.updated mempool", "payout.updated mempool", "payout.updated failed"})
	})
}

func TestPayoutToACustomerPaysAnInvoice(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for _, id := range []string{"before", "after", "sweep"} {
			createInvoice(t, store, invoiceFor(id, id))
		}
		registerPayout(t, store, ledger.Payout{Txid: "before", IsDeposit: true})
		registerPayout(t, store, ledger.Payout{Txid: "sweep"})
		for _, id := range []string{"before", "after", "sweep"} {
			write(t, store, transfer{txid: id, from: "hot", to: id, amount: 100}.fact(1, confirmed))
		}
		invoiceStands(t, store, "after", "pending 0 0")
		equal(t, "its status at once", registerPayout(t, store, ledger.Payout{Txid: "after", IsDeposit: true}).Payout.Status, "confirmed")
		invoiceStands(t, store, "before", "confirmed 100 0")
		invoiceStands(t, store, "after", "confirmed 100 0")
		invoiceStands(t, store, "sweep", "pending 0 0")
	})
}

func TestAFailedTransactionPaysNoInvoice(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		createInvoice(t, store, invoiceFor("i", "shop"))
		payment := transfer{txid: "a", to: "shop", amount: 100, second: 5}
		write(t, store, payment.fact(5, mempool))
		write(t, store, with(payment.fact(6, confirmed), func(_ *pb.Facts, f *pb.TransactionFact) { f.Failed = true }))
		invoiceStands(t, store, "i", "pending 0 0")
	})
}

func TestRetentionRemovesThePaymentsThatHaveEnded(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		createInvoice(t, store, invoiceFor("ended", "shop"))
		write(t, store, transfer{txid: "a", to: "shop", amount: 100, second: 5}.fact(5, confirmed))
		open := invoiceFor("open", "shop")
		open.Invoice.CreatedAt = at(10)
		createInvoice(t, store, open)
		registerPayout(t, store, ledger.Payout{Txid: "0xaa"})
		registerPayout(t, store, ledger.Payout{Txid: "0xbb"})
		write(t, store, withNonce("0xaa", 7, 0).fact(6, confirmed))
		keptAfter := func(before time.Time) (ids []string) {
			_, err := store.Expire(ctx, before, before, nil, nil)
			check(t, err)
			invoices, _, err := store.Payments.Invoices(ctx, payments.InvoiceFilter{ProjectID: project}, sqldb.Page{})
			check(t, err)
			payouts, _, err := store.Payments.Payouts(ctx, project, "", sqldb.Page{})
			check(t, err)
			ids = append(sqldb.Pluck(invoices, func(i ledger.Invoice) string { return i.ID }), sqldb.Pluck(payouts, func(p ledger.Payout) string { return p.ID })...)
			slices.Sort(ids)
			return ids
		}
		equal(t, "made long ago, and changed just now", keptAfter(time.Now().Add(-time.Hour)), []string{"0xaa", "0xbb", "ended", "open"})
		equal(t, "past the retention", keptAfter(time.Now().Add(time.Hour)), []string{"0xbb", "open"})

		write(t, store, transfer{txid: "b", to: "shop", amount: 100, second: 20}.fact(20, confirmed), withNonce("0xbb", 8, 20).fact(20, included))
		invoiceStands(t, store, "open", "confirmed 100 0")
		payoutStands(t, store, "0xbb", "included")
		registerPayout(t, store, ledger.Payout{Txid: "0xaa"})
	})
}

func TestPaymentsOutliveARestore(t *testing.T) {
	t.Parallel()
	source := open(t, historytest.SQLiteURL(t))
	createInvoice(t, source, invoiceFor("i", "shop"))
	registerPayout(t, source, ledger.Payout{Txid: "p", FromAddress: new("hot"), Nonce: new(uint64(7))})
	write(t, source, transfer{txid: "a", to: "shop", amount: 40}.fact(1, confirmed))
	var dump bytes.Buffer
	check(t, source.Dump(t.Context(), &dump, func() error { return nil }))
	rest := transfer{txid: "b", to: "shop", amount: 60}
	write(t, source, rest.fact(2, included))
	lost := invoiceStands(t, source, "i", "paid 100 0")
	_, before := waitingEvents(t, source)

	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		check(t, store.Load(t.Context(), bytes.NewReader(dump.Bytes())))
		write(t, store, rest.fact(3, confirmed), withNonce("rival", 7, 0).fact(3, confirmed))
		payoutStands(t, store, "p", "replaced by rival")
		equal(t, "the revision rises", invoiceStands(t, store, "i", "confirmed 100 0").Revision > lost.Revision, true)
		_, after := waitingEvents(t, store)
		equal(t, "the event that was waiting", after[0], before[0])
		equal(t, "a lost event's id is used again", slices.ContainsFunc(after, func(e *events.Event) bool { return e.EventID == before[1].EventID }), false)
	})
}
