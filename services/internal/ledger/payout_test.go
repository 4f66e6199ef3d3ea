package ledger

import (
	"slices"
	"testing"

	"github.com/chainbell/chainbell/services/internal/record"
)

func describePayout(s *PayoutState) string {
	s.Settle()
	text := s.Payout.Status
	if s.Payout.ReplacedBy != nil {
		text += " by " + *s.Payout.ReplacedBy
	}
	if s.Payout.IsStuck {
		text += ", stuck"
	}
	return text
}

func TestPayoutStatus(t *testing.T) {
	sent := func(txid, state string, nonce uint64) Sighting {
		return Sighting{Txid: txid, State: state, Claims: record.Claims{FromAddress: "hot", Nonce: &nonce}}
	}
	spent := func(txid, state string, spends ...string) Sighting {
		return Sighting{Txid: txid, State: state, Claims: record.Claims{Spends: spends}}
	}
	dropped := func(txid, by string) Sighting { return Sighting{Txid: txid, State: "dropped", ReplacedBy: by} }
	for name, tc := range map[string]struct {
		nonce     *uint64
		isOverdue bool
		seen      []Sighting
		want      string
	}{
		"never seen":                   {want: "unseen"},
		"overdue in the mempool":       {isOverdue: true, seen: []Sighting{sent("0xa", "mempool", 7)}, want: "mempool, stuck"},
		"overdue, and then mined":      {isOverdue: true, seen: []Sighting{sent("0xa", "included", 7)}, want: "included"},
		"evicted":                      {seen: []Sighting{sent("0xa", "mempool", 7), dropped("0xa", "")}, want: "unseen"},
		"reverted, but not confirmed":  {seen: []Sighting{{Txid: "0xa", State: "included", Failed: true}}, want: "included"},
		"reverted":                     {seen: []Sighting{{Txid: "0xa", State: "confirmed", Failed: true}}, want: "failed"},
		"itself, spelled with no 0x":   {nonce: new(uint64(7)), seen: []Sighting{sent("a", "confirmed", 7)}, want: "confirmed"},
		"a rival that is not deep yet": {seen: []Sighting{sent("0xa", "mempool", 7), sent("b", "included", 7)}, want: "mempool"},
		"a rival by the given nonce":   {nonce: new(uint64(7)), seen: []Sighting{sent("b", "confirmed", 7)}, want: "replaced by b"},
		"a rival that loses its block": {
			seen: []Sighting{sent("0xa", "mempool", 7), sent("b", "confirmed", 7), sent("b", "orphaned", 7)}, want: "mempool",
		},
		"a nonce that was given wrong": {
			nonce: new(uint64(6)), seen: []Sighting{sent("b", "confirmed", 6), sent("0xa", "mempool", 7)}, want: "mempool",
		},
		"one shared input": {
			seen: []Sighting{spent("a", "mempool", "x:0", "y:0"), spent("b", "confirmed", "z:0", "y:0")}, want: "replaced by b",
		},
		"drops alone": {
			seen: []Sighting{dropped("0xa", "b"), dropped("b", "c"), {Txid: "c", State: "confirmed"}}, want: "replaced by c",
		},
		"a rival's rival leaves its inputs unspent": {
			seen: []Sighting{spent("a", "mempool", "x:0"), dropped("a", "b"), dropped("b", "c"), spent("c", "confirmed", "y:0")}, want: "unseen",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &PayoutState{Payout: Payout{Txid: "0xa", FromAddress: new("hot"), Nonce: tc.nonce}, IsOverdue: tc.isOverdue}
			for _, seen := range tc.seen {
				s.Observe(seen)
			}
			if got := describePayout(s); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func (tx *worldTx) sighting() Sighting {
	return Sighting{Txid: tx.txid, State: tx.state, Failed: tx.fails, BlockHeight: tx.height, ReplacedBy: tx.replacedBy, Claims: tx.claims()}
}

// truthOf is a payout's status by the blocks that have been read. It is empty while there is no block or confirmed rival.
func (w *world) truthOf(own *worldTx) (status string) {
	w.eachMined(func(tx *worldTx, height int) {
		switch isConfirmed := w.isConfirmed(height); {
		case tx.nonce != own.nonce || !w.blocks[height].isRead:
		case tx != own && isConfirmed:
			status = "replaced by " + tx.txid
		case tx != own:
		case !isConfirmed:
			status = PayoutIncluded
		case tx.fails:
			status = PayoutFailed
		default:
			status = PayoutConfirmed
		}
	})
	return status
}

func TestPayoutsOverSeededHistories(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	eachWorld(t, func(t *testing.T, w *world) {
		// register shows a new payout what the history has, in any order.
		register := func(own *worldTx) *PayoutState {
			s := &PayoutState{Payout: Payout{Txid: own.txid, FromAddress: new("sender"), Nonce: &own.nonce}}
			for _, place := range w.Perm(len(w.all)) {
				if w.all[place].state != "" {
					s.Observe(w.all[place].sighting())
				}
			}
			return s
		}
		var payouts []*PayoutState
		w.report = func(tx *worldTx) {
			for _, s := range payouts {
				s.Observe(tx.sighting())
			}
		}
		for round := range 41 {
			if round == 40 {
				w.end()
			} else if round%2 == 0 {
				w.broadcast(worldTx{nonce: uint64(len(w.all)), fails: w.IntN(5) == 0})
			}
			w.step()
			for _, tx := range w.all[len(payouts):] {
				payouts = append(payouts, register(tx))
			}
			for place, s := range payouts {
				if w.IntN(20) == 0 {
					restart(t, s)
				}
				got, want := describePayout(s), w.truthOf(w.all[place])
				if got != want && (want != "" || !slices.Contains([]string{PayoutUnseen, PayoutMempool}, got)) {
					t.Errorf("%s is %s, want %q", s.Payout.Txid, got, want)
				}
				seen[s.Payout.Status]++
			}
		}
		for place, s := range payouts {
			if late, early := describePayout(register(w.all[place])), describePayout(s); late != early {
				t.Errorf("%s is %s, but %s if it is registered at the end", s.Payout.Txid, early, late)
			}
		}
	})
	if len(seen) != 6 {
		t.Errorf("the histories reach only %v", seen)
	}
}
