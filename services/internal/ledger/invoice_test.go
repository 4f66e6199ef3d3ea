package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	invoiceChain = "eip155:1"
	invoiceAsset = invoiceChain + "/slip44:60"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }

// newInvoice asks for 100, or at least 95, from minute 0 and block 10 until minute 60.
func newInvoice() *InvoiceState {
	s := &InvoiceState{FromHeight: 10, Invoice: Invoice{
		ChainGID: invoiceChain, Address: "shop", AssetGID: invoiceAsset, Amount: "100", Tolerance: "5",
		CreatedAt: minute(0), ExpiresAt: minute(60),
	}}
	s.Settle()
	return s
}

func paymentOf(txid string, amount int, state string, at time.Time, height uint64) Payment {
	p := Payment{Deposit: Deposit{
		Key: txid, Txid: txid, State: state, ChainGID: invoiceChain, Address: "shop", Asset: Asset{GID: invoiceAsset},
		Amount: Quantity{Base: strconv.Itoa(amount)}, CreatedAt: at,
	}}
	if state == stateMempool {
		p.SeenAt = at
	} else if state != "dropped" {
		p.Deposit.BlockHeight = &height
	}
	return p
}

// playInvoice takes steps such as "a 100 included 5", a transaction with its amount, state and minute; "a 100 dropped 70 b",
// one that b replaced then; "clock 61", the chain's clock; "gap 61", the same with block 10 unread; and "cancel".
// Transactions whose names start alike have one nonce.
func playInvoice(s *InvoiceState, script string) {
	for step := range strings.SplitSeq(script, ",") {
		words := append(strings.Fields(step), "", "", "", "")
		number := func(place int) int {
			n, _ := strconv.Atoi(words[place])
			return n
		}
		switch words[0] {
		case "clock":
			s.Expire(Clock{Time: minute(number(1)), ReadFrom: 10})
		case "gap":
			s.Expire(Clock{Time: minute(number(1)), ReadFrom: 11})
		case "cancel":
			s.Cancel()
		default:
			p := paymentOf(words[0], number(1), words[2], minute(number(3)), 10)
			p.Claims = record.Claims{FromAddress: "payer", Nonce: new(uint64(words[0][0]))}
			if words[4] != "" {
				p.ReplacedBy = words[4]
				p.ReplacedAt = minute(number(3))
			}
			s.Take(p)
		}
		s.Settle()
	}
}

func TestInvoiceStatus(t *testing.T) {
	for name, tc := range map[string]struct{ script, want string }{
		"the mempool changes no status":     {"a 100 mempool 5", "pending 0 0"},
		"short by more than the tolerance":  {"a 94 confirmed 5", "underpaid 94 0"},
		"short by the tolerance":            {"a 95 included 5", "paid 95 0"},
		"exact":                             {"a 100 included 60", "paid 100 0"},
		"over":                              {"a 101 included 5", "overpaid 101 0"},
		"split, and half confirmed":         {"a 50 confirmed 5, b 50 included 6", "paid 100 0"},
		"split, and all confirmed":          {"a 50 confirmed 5, b 50 confirmed 6", "confirmed 100 0"},
		"a reorganisation takes it back":    {"a 100 included 5, a 100 orphaned 5", "pending 0 0"},
		"mined again after the deadline":    {"a 100 included 59, a 100 orphaned 59, a 100 confirmed 62", "confirmed 100 0"},
		"a deep reorganisation":             {"a 100 confirmed 5, a 100 orphaned 5", "confirmed 0 0 reversed"},
		"and the way back":                  {"a 100 confirmed 5, a 100 orphaned 5, a 100 confirmed 70", "confirmed 100 0"},
		"more after confirmed is late":      {"b 7 mempool 4, a 100 confirmed 5, b 7 included 6", "confirmed 100 7"},
		"the clock must pass the deadline":  {"clock 60", "pending 0 0"},
		"unpaid":                            {"clock 61", "expired 0 0"},
		"underpaid":                         {"a 50 confirmed 5, clock 61", "expired 50 0"},
		"not over an unread gap":            {"gap 9999", "pending 0 0"},
		"not while it is paid":              {"a 100 included 5, clock 9999", "paid 100 0"},
		"dated after the deadline":          {"a 100 confirmed 61", "pending 0 100"},
		"after expiry":                      {"clock 61, a 100 confirmed 59", "expired 0 100"},
		"corrected upwards after expiry":    {"a 50 confirmed 5, clock 61, a 100 confirmed 5", "expired 0 100"},
		"orphaned, and mined after expiry":  {"a 100 included 5, a 100 orphaned 5, clock 61, a 100 included 62", "expired 0 100"},
		"mined late, and then again":        {"a 100 mempool 59, a 100 included 70, a 100 orphaned 70, clock 69, a 100 confirmed 71", "confirmed 100 0"},
		"mined late, and then never":        {"a 100 mempool 59, a 100 included 70, a 100 orphaned 70, clock 71", "expired 0 0"},
		"seen in time and mined late":       {"a 100 mempool 59, clock 1500, a 100 confirmed 1501", "confirmed 100 0"},
		"the mempool holds it for a day":    {"a 100 mempool 59, clock 1501", "expired 0 0"},
		"a late sighting holds nothing":     {"a 100 mempool 61, clock 62", "expired 0 0"},
		"an eviction ends the hold":         {"a 100 mempool 59, a 100 dropped 70, clock 61", "expired 0 0"},
		"a replacement has time to be seen": {"a 100 mempool 59, a 100 dropped 70 b, clock 70, b 100 confirmed 71", "confirmed 100 0"},
		"unless it pays someone else":       {"a 100 mempool 59, a 100 dropped 70 b, clock 71", "expired 0 0"},
		"bumped twice, told backwards": {
			"a 100 mempool 59, c 100 included 80, b 100 dropped 75 c, a 100 dropped 70 b", "paid 100 0",
		},
		"a bump that only its nonce shows":  {"a 100 mempool 59, a2 100 confirmed 80", "confirmed 100 0"},
		"a mined rival ends the hold":       {"a 100 mempool 59, a2 10 confirmed 80, clock 81", "expired 10 0"},
		"cancelled":                         {"a 50 included 5, cancel, b 50 confirmed 6", "cancelled 50 50"},
		"a paid invoice can't be cancelled": {"a 100 included 5, cancel", "paid 100 0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newInvoice()
			playInvoice(s, tc.script)
			got := fmt.Sprint(s.Invoice.Status, " ", s.Invoice.ReceivedAmount, " ", s.Invoice.LateAmount)
			if s.Invoice.IsReversed {
				got += " reversed"
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestChooseInvoice(t *testing.T) {
	older, named, newer := newInvoice(), newInvoice(), newInvoice()
	named.Invoice.Memo = new("Order 7")
	newer.Invoice.CreatedAt = minute(30)
	newer.FromHeight = 20
	for name, tc := range map[string]struct {
		change func(*Deposit)
		want   *InvoiceState
	}{
		"the newest":                   {func(*Deposit) {}, newer},
		"from the mempool":             {func(d *Deposit) { d.BlockHeight = nil }, newer},
		"in the tip at its creation":   {func(d *Deposit) { d.BlockHeight = new(uint64(19)) }, older},
		"below every invoice":          {func(d *Deposit) { d.BlockHeight = new(uint64(9)) }, nil},
		"within the clock's error":     {func(d *Deposit) { d.CreatedAt = minute(28) }, newer},
		"before the clock's error":     {func(d *Deposit) { d.CreatedAt = minute(27) }, older},
		"a memo as a phone types it":   {func(d *Deposit) { d.Memo = new("order 7 ") }, named},
		"a memo that names no invoice": {func(d *Deposit) { d.Memo = new("order 70") }, newer},
		"another asset":                {func(d *Deposit) { d.Asset.GID = invoiceChain + "/erc20:0x1" }, nil},
		"another address":              {func(d *Deposit) { d.Address = "other" }, nil},
		"the project's own money":      {func(d *Deposit) { d.Amount.Base = "0" }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			d := paymentOf("a", 1, stateIncluded, minute(40), 20).Deposit
			tc.change(&d)
			for _, candidates := range [][]*InvoiceState{{older, named, newer}, {newer, named, older}} {
				if got := ChooseInvoice(candidates, &d); got != tc.want {
					t.Errorf("chose %+v, want %+v", got, tc.want)
				}
			}
		})
	}
}

func TestShelvedPaymentsStillCount(t *testing.T) {
	s := newInvoice()
	s.Invoice.Amount = "1000"
	s.Take(paymentOf("real", 850, stateConfirmed, minute(1), 10))
	for n := range 150 {
		s.Take(paymentOf(fmt.Sprint("dust", n), 1, stateConfirmed, minute(2), 10))
	}
	shelved := s.Shelve()
	s.Settle()
	item := s.Item()
	if item.Status != InvoiceConfirmed || len(item.Deposits) != 100 || item.OmittedDeposits != 51 || item.Deposits[0].Txid != "real" {
		t.Fatalf("%s with %d deposits, and %d omitted", item.Status, len(item.Deposits), item.OmittedDeposits)
	}
	for _, p := range shelved[:6] {
		s.Unshelve(p)
		s.Take(paymentOf(p.Deposit.Txid, 1, stateOrphaned, minute(2), 10))
	}
	s.Shelve()
	s.Settle()
	if !s.Invoice.IsReversed || s.Invoice.ReceivedAmount != "994" {
		t.Errorf("after a reorganisation of shelved payments: %+v", s.Invoice)
	}
}
