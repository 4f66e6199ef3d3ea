package ledger

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/record"
)

// worldDepth is how many blocks confirm one in a world.
const worldDepth = 2

// world is a seeded chain on which one sender's transactions are broadcast, bumped, mined and reorganised. It knows the
// truth, and reports what an indexer with outages would.
type world struct {
	*rand.Rand
	now     time.Time
	blocks  []*worldBlock
	mempool []*worldTx
	all     []*worldTx
	// isDown is an outage: blocks go unread, and the mempool unwatched.
	isDown bool
	report func(*worldTx)
}

type worldBlock struct {
	at     time.Time
	txs    []*worldTx
	isRead bool
}

type worldTx struct {
	txid   string
	nonce  uint64
	amount int
	memo   *string
	fails  bool

	// These are as last reported. state is empty before the first report.
	state, replacedBy string
	at                time.Time
	height            uint64
}

func (tx *worldTx) claims() record.Claims {
	return record.Claims{FromAddress: "sender", Nonce: &tx.nonce}
}

func eachWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	seeds := uint64(150)
	if os.Getenv("CHAINBELL_TEST_THOROUGH") != "" {
		seeds = 20_000
	}
	for seed := range seeds {
		test(t, &world{Rand: rand.New(rand.NewPCG(seed, 26)), now: minute(0), blocks: []*worldBlock{{at: minute(0), isRead: true}}})
		if t.Failed() {
			t.Fatalf("in the world of seed %d", seed)
		}
	}
}

func (w *world) tell(tx *worldTx, state string, at time.Time) {
	tx.state = state
	tx.at = at
	w.report(tx)
}

func (w *world) broadcast(tx worldTx) *worldTx {
	tx.txid = fmt.Sprint("tx", len(w.all))
	w.all = append(w.all, &tx)
	w.mempool = append(w.mempool, &tx)
	if !w.isDown && w.IntN(4) > 0 {
		w.tell(&tx, stateMempool, w.now)
	}
	return &tx
}

// bump replaces a transaction in the mempool. Its drop is reported only if it was seen, and nothing has restarted.
func (w *world) bump() {
	if len(w.mempool) == 0 {
		return
	}
	place := w.IntN(len(w.mempool))
	old := w.mempool[place]
	w.mempool = slices.Delete(w.mempool, place, place+1)
	replacement := w.broadcast(worldTx{nonce: old.nonce, amount: old.amount, memo: old.memo})
	if old.state == stateMempool && !w.isDown && w.IntN(3) > 0 {
		old.replacedBy = replacement.txid
		w.tell(old, "dropped", old.at)
	}
}

func (w *world) mine(oneIn int) {
	block := &worldBlock{at: w.now, isRead: !w.isDown}
	w.mempool = slices.DeleteFunc(w.mempool, func(tx *worldTx) bool {
		isMined := w.IntN(oneIn) == 0
		if isMined {
			block.txs = append(block.txs, tx)
		}
		return isMined
	})
	w.blocks = append(w.blocks, block)
	w.tellBlocks()
}

func (w *world) isConfirmed(height int) bool { return height+worldDepth < len(w.blocks) }

// tellBlocks reports whatever has changed in the blocks that have been read.
func (w *world) tellBlocks() {
	for height, block := range w.blocks {
		state := stateIncluded
		if w.isConfirmed(height) {
			state = stateConfirmed
		}
		for _, tx := range block.txs {
			if block.isRead && tx.state != state {
				tx.height = uint64(height)
				w.tell(tx, state, block.at)
			}
		}
	}
}

// reorganise takes off up to one more block than confirms, and mines as many again.
func (w *world) reorganise() {
	depth := min(1+w.IntN(worldDepth+1), len(w.blocks)-1)
	lost := slices.Clone(w.blocks[len(w.blocks)-depth:])
	w.blocks = w.blocks[:len(w.blocks)-depth]
	for _, block := range lost {
		for _, tx := range block.txs {
			w.mempool = append(w.mempool, tx)
			if block.isRead {
				w.tell(tx, stateOrphaned, tx.at)
			}
		}
	}
	for range depth {
		w.mine(4)
	}
}

func (w *world) catchUp() {
	w.isDown = false
	for _, block := range w.blocks {
		block.isRead = true
	}
	w.tellBlocks()
}

// step does something that the chain or its indexer might.
func (w *world) step() {
	w.now = w.now.Add(time.Duration(1+w.IntN(5)) * time.Minute)
	switch w.IntN(12) {
	case 0:
		w.bump()
	case 1:
		w.reorganise()
	case 2:
		// After an outage the indexer may go on at the tip, and leave a gap.
		w.isDown = !w.isDown
	case 3:
		w.catchUp()
	default:
		w.mine(2)
	}
}

// end mines all that waits, and goes on for two days.
func (w *world) end() {
	w.catchUp()
	w.mine(1)
	w.now = w.now.Add(48 * time.Hour)
	for range worldDepth + 1 {
		w.mine(1)
	}
}

func (w *world) clock() (clock Clock) {
	for height, block := range w.blocks {
		if !block.isRead {
			clock.ReadFrom = uint64(height) + 1
		}
		if w.isConfirmed(height) {
			clock.Time = block.at
		}
	}
	return clock
}

// eachMined goes through the true chain, read or not.
func (w *world) eachMined(each func(tx *worldTx, height int)) {
	for height, block := range w.blocks {
		for _, tx := range block.txs {
			each(tx, height)
		}
	}
}

// restart keeps only what a row would.
func restart[S any](t *testing.T, state *S) {
	t.Helper()
	stored, err := json.Marshal(state)
	*state = *new(S)
	if err == nil {
		err = json.Unmarshal(stored, state)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// shop keeps invoices on one address, as the history does.
type shop struct {
	*world
	invoices []*InvoiceState
	owners   map[string]*InvoiceState
}

func (s *shop) take(tx *worldTx) {
	p := paymentOf(tx.txid, tx.amount, tx.state, tx.at, tx.height)
	p.Deposit.Memo = tx.memo
	p.Claims = tx.claims()
	if tx.state == "dropped" {
		p.ReplacedBy = tx.replacedBy
		p.ReplacedAt = s.now
	}
	owner := s.owners[tx.txid]
	if owner != nil && !owner.Keeps(&p.Deposit) {
		owner.Release(tx.txid)
		owner.Settle()
		owner = nil
	}
	if owner == nil {
		owner = ChooseInvoice(s.invoices, &p.Deposit)
	}
	s.owners[tx.txid] = owner
	if owner != nil {
		owner.Take(p)
		owner.Settle()
	}
}

func (s *shop) ask(memo *string) {
	clashes := func(other *InvoiceState) bool {
		i := other.Invoice
		return !i.IsFinal() && (memo == nil || i.Memo == nil || *i.Memo == *memo)
	}
	if slices.ContainsFunc(s.invoices, clashes) {
		return
	}
	invoice := newInvoice()
	invoice.FromHeight = uint64(len(s.blocks))
	invoice.Invoice.Memo = memo
	invoice.Invoice.CreatedAt = s.now
	invoice.Invoice.ExpiresAt = s.now.Add(20 * time.Minute)
	s.invoices = append(s.invoices, invoice)
}

// audit holds an invoice against the true chain. was is its status before the step.
func (s *shop) audit(t *testing.T, invoice *InvoiceState, was Invoice) {
	t.Helper()
	const least = 95
	i := invoice.Invoice
	var confirmed, known, deserved int
	s.eachMined(func(tx *worldTx, height int) {
		block, owner := s.blocks[height], s.owners[tx.txid]
		if owner == invoice && block.isRead {
			known += tx.amount
		}
		if owner == invoice && s.isConfirmed(height) {
			confirmed += tx.amount
		}
		fits := uint64(height) >= invoice.FromHeight && (i.Memo == nil || tx.memo != nil && *tx.memo == *i.Memo)
		if fits && !block.at.After(i.ExpiresAt) && (owner == nil || owner == invoice) {
			deserved += tx.amount
		}
	})
	received, late := int(BaseUnits(i.ReceivedAmount).Int64()), int(BaseUnits(i.LateAmount).Int64())
	switch {
	case was.IsFinal() && i.Status != was.Status:
		t.Errorf("%s became %s", was.Status, i.Status)
	case i.Status == InvoiceConfirmed && !i.IsReversed && confirmed < least:
		t.Errorf("confirmed with %d confirmed", confirmed)
	case i.Status == InvoiceExpired && (received >= least || !was.IsFinal() && deserved >= least):
		t.Errorf("expired with %d received, and %d on time on the chain", received, deserved)
	case received+late != known:
		t.Errorf("%d received and %d late, of %d", received, late, known)
	}
}

func TestInvoicesOverSeededHistories(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	eachWorld(t, func(t *testing.T, w *world) {
		s := &shop{world: w, owners: map[string]*InvoiceState{}}
		w.report = s.take
		memo := func() *string { return []*string{nil, new("a"), new("b")}[w.IntN(3)] }
		for round := range 81 {
			s.ask(memo())
			if w.IntN(2) == 0 {
				w.broadcast(worldTx{nonce: uint64(len(w.all)), amount: []int{30, 50, 95, 100, 120}[w.IntN(5)], memo: memo()})
			}
			before := make([]Invoice, len(s.invoices))
			for place, invoice := range s.invoices {
				before[place] = invoice.Invoice
			}
			if round < 80 {
				w.step()
			} else {
				w.end()
			}
			holders := map[string]int{}
			for place, invoice := range s.invoices {
				invoice.Expire(w.clock())
				if w.IntN(100) == 0 {
					invoice.Cancel()
				}
				if w.IntN(50) == 0 {
					restart(t, invoice)
				}
				invoice.Settle()
				s.audit(t, invoice, before[place])
				seen[invoice.Invoice.Status]++
				if invoice.Invoice.IsReversed {
					seen["reversed"]++
				}
				for _, p := range invoice.Payments {
					holders[p.Deposit.Key]++
					if holders[p.Deposit.Key] > 1 {
						t.Errorf("%s is in two invoices", p.Deposit.Key)
					}
				}
			}
		}
		for _, invoice := range s.invoices {
			if !invoice.Invoice.IsFinal() {
				t.Errorf("still %s after two quiet days", invoice.Invoice.Status)
			}
		}
	})
	if len(seen) != 8 {
		t.Errorf("the histories reach only %v", seen)
	}
}
