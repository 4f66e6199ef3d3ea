package bitcoin

import (
	"fmt"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
)

// check refuses a header that would pass for the start of another chain.
func (h Header) check() error {
	if h.Hash == "" || h.Height > 0 && h.Parent == "" {
		return fmt.Errorf("the node left out the block's hash or its parent's: %w", rpc.ErrNotYet)
	}
	return nil
}

// check also refuses a block that would be dated 1970.
func (b Block) check() error {
	if b.Time == 0 {
		return fmt.Errorf("the node left out the block's time: %w", rpc.ErrNotYet)
	}
	return b.Header.check()
}

// checkWhole refuses transactions in which something that is missing would pass for no payment.
func checkWhole(txs []Transaction) error {
	for i := range txs {
		if !txs[i].isWhole() {
			return fmt.Errorf("the node left out a part of transaction %q: %w", txs[i].TxID, rpc.ErrNotYet)
		}
	}
	return nil
}

func (tx *Transaction) isWhole() bool {
	for i := range tx.Inputs {
		in := &tx.Inputs[i]
		if in.spendsOutput() && !in.Prevout.isWhole() {
			return false
		}
	}
	for i := range tx.Outputs {
		out := &tx.Outputs[i]
		if !out.IsMWEB && !out.isWhole() {
			return false
		}
	}
	return tx.TxID != "" && tx.Inputs != nil && tx.Outputs != nil
}

func (out *Output) isWhole() bool {
	s := &out.Script
	return out.Value != nil && (s.Hex != "" || s.Type != "" || s.Address != "" || len(s.Addresses) > 0)
}
