package evm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
)

// Trace is what a transaction's calls did with the coin, beside the transaction's own value.
type Trace struct {
	Failed       bool
	moves        []move
	unclassified int
	system       systemTransfers
	// created holds the contracts that it made, which alone can still be destroyed.
	created map[Address]bool
}

// payingKinds are the calls whose value changes hands. Arbitrum has shown its own transfers as INVALID.
var payingKinds = []string{"CALL", "CREATE", "CREATE2", "INVALID"}

// call takes one that stood: neither it nor any call around it failed. running holds, for each call around it, the
// account whose balance that call's code spends. It returns running with this call's added.
func (t *Trace) call(kind string, from, to Address, value *Big, running []Address) []Address {
	kind = strings.ToUpper(kind)
	if strings.HasPrefix(kind, "CREATE") {
		if t.created == nil {
			t.created = map[Address]bool{}
		}
		t.created[to] = true
	}
	if len(running) == 0 { // the transaction's own value
		return append(running, to)
	}
	m := move{from, to, value.Int()}
	caller := running[len(running)-1]
	destructs := kind == "SELFDESTRUCT" || kind == "SUICIDE"
	switch {
	case kind == "DELEGATECALL" || kind == "CALLCODE": // the value stays where it is
		return append(running, caller)
	case m.amount.Sign() == 0 || kind == "STATICCALL":
	case from == "" || to == "" || !destructs && !slices.Contains(payingKinds, kind):
		t.unclassified++
	case destructs && (from != caller && caller != "" || t.repeatsLast(m)):
		// A contract that names itself as its heir moves nothing. Anvil's tracer then reports the transfer before it a
		// second time, with which anyone could be credited twice.
		t.unclassified++
	case destructs && to == from && t.created[from]:
		t.moves = append(t.moves, move{from, zeroAddress, m.amount}) // burnt
	default:
		t.moves = append(t.moves, m)
	}
	return append(running, to)
}

func (t *Trace) repeatsLast(m move) bool {
	if len(t.moves) == 0 {
		return false
	}
	last := t.moves[len(t.moves)-1]
	return last.from == m.from && last.to == m.to && last.amount.Cmp(m.amount) == 0
}

// frame is a call as callTracer gives it.
type frame struct {
	Type  string  `json:"type"`
	From  Address `json:"from"`
	To    Address `json:"to"`
	Value *Big    `json:"value"`
	Error string  `json:"error"`
	Calls []frame `json:"calls"`
	systemTransfers
}

// callTrace is one transaction's in the answer of debug_traceBlockBy….
type callTrace struct {
	TxHash Hash   `json:"txHash"` // not from older nodes
	Result *frame `json:"result"`
}

func (t *Trace) walk(f *frame, running []Address) {
	if f.Error != "" {
		return
	}
	running = t.call(f.Type, f.From, f.To, f.Value, running)
	for i := range f.Calls {
		t.walk(&f.Calls[i], running)
	}
}

func fromCallTracer(block Block, traces []callTrace) (map[Hash]*Trace, error) {
	byHash := make(map[Hash]*Trace, len(traces))
	for i, trace := range traces {
		root := trace.Result
		if root == nil || root.Type == "" { // the tracer gave up on it
			continue
		}
		if trace.TxHash == "" {
			isInPlace := i < len(block.Transactions) && root.From == block.Transactions[i].From
			if !isInPlace && root.From == zeroAddress { // zkSync's start in its bootloader, and may be any transaction's
				continue
			}
			if !isInPlace {
				return nil, fmt.Errorf("the traces are not this block's: %w", rpc.ErrNotYet)
			}
			trace.TxHash = block.Transactions[i].Hash
		}
		t := &Trace{Failed: root.Error != "", system: root.systemTransfers}
		t.walk(root, nil)
		byHash[trace.TxHash] = t
	}
	return byHash, nil
}

// flatCall is a call as trace_block gives it: in order, with its place in the tree.
type flatCall struct {
	Type   string `json:"type"`
	Action struct {
		CallType string  `json:"callType"`
		From     Address `json:"from"`
		To       Address `json:"to"`
		Value    *Big    `json:"value"`
		// A self-destruct has its own names.
		Address       Address `json:"address"`
		RefundAddress Address `json:"refundAddress"`
		Balance       *Big    `json:"balance"`
	} `json:"action"`
	Result struct {
		Address Address `json:"address"`
	} `json:"result"`
	Error     string `json:"error"`
	Place     []int  `json:"traceAddress"`
	Subtraces int    `json:"subtraces"`
	TxHash    Hash   `json:"transactionHash"`
	BlockHash Hash   `json:"blockHash"`
	systemTransfers
}

func fromFlatCalls(block Block, calls []flatCall) (map[Hash]*Trace, error) {
	byTx := map[Hash][]flatCall{}
	for _, call := range calls {
		if call.BlockHash != "" && call.BlockHash != block.Hash {
			return nil, fmt.Errorf("the traces are not this block's: %w", rpc.ErrNotYet)
		}
		if call.TxHash != "" && call.Type != "reward" {
			byTx[call.TxHash] = append(byTx[call.TxHash], call)
		}
	}
	byHash := make(map[Hash]*Trace, len(byTx))
	for hash, calls := range byTx {
		slices.SortStableFunc(calls, func(a, b flatCall) int { return slices.Compare(a.Place, b.Place) })
		announced := 1
		for _, call := range calls {
			announced += call.Subtraces
		}
		if len(calls[0].Place) > 0 || len(calls) < announced { // some are missing
			continue
		}
		t := &Trace{Failed: calls[0].Error != "", system: calls[0].systemTransfers}
		var running []Address
		var failed *flatCall // only the call that failed has an error, not those inside it
		for i := range calls {
			call, action := &calls[i], &calls[i].Action
			switch {
			case failed != nil && len(call.Place) > len(failed.Place) && slices.Equal(call.Place[:len(failed.Place)], failed.Place):
			case call.Error != "":
				failed = call
			default:
				running = t.call(
					cmp.Or(action.CallType, call.Type),
					cmp.Or(action.From, action.Address),
					cmp.Or(action.To, action.RefundAddress, call.Result.Address),
					cmp.Or(action.Value, action.Balance),
					running[:min(len(call.Place), len(running))],
				)
			}
		}
		byHash[hash] = t
	}
	return byHash, nil
}

// attach gives each transaction its trace. One that failed or used no gas, as a system's does, can go without, and so can
// one whose logs show every move.
func attach(txs []Executed, traces map[Hash]*Trace) error {
	for i := range txs {
		tx := &txs[i]
		tx.Trace = traces[tx.Hash]
		switch {
		case tx.Trace == nil && tx.isRetryable():
			return fmt.Errorf("retryable %s has no trace: %w", tx.Hash, rpc.ErrNotYet)
		case !tx.succeeded() || tx.Receipt.GasUsed == 0 && tx.Trace == nil || tx.Receipt.isZkSyncs():
		case tx.Trace == nil:
			return fmt.Errorf("transaction %s has no trace: %w", tx.Hash, rpc.ErrNotYet)
		case tx.Trace.Failed:
			return fmt.Errorf("transaction %s failed by its trace and not by its receipt: %w", tx.Hash, rpc.ErrNotYet)
		}
	}
	return nil
}
