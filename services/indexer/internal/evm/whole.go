package evm

import (
	"fmt"
	"strings"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
)

// emptyRoot is the root of a list that has nothing in it.
const emptyRoot label = "0x56e81f171bcc55a6ff8345e692c0f86e5b48e01b996cadc001622fb5e363b421"

// hasEntries is false of a root that is absent or all zeros too, as on chains that keep none.
func hasEntries(root label) bool {
	return root != emptyRoot && root != "null" && strings.Trim(string(root), "0x") != ""
}

func leftOut(what string) error { return fmt.Errorf("the node left out %s: %w", what, rpc.ErrNotYet) }

// check refuses a header that would pass for the start of another chain.
func (h Header) check() error {
	if h.Number > 0 && h.ParentHash == "" {
		return leftOut("the block's parentHash")
	}
	return nil
}

// checkWhole refuses a block in which something that is missing would pass for nothing having happened.
func checkWhole(block Block, txs []Executed) error {
	if err := block.check(); err != nil {
		return err
	}
	// Chains built on Cosmos count gas for transactions that they don't list, so gas alone proves nothing.
	usedGas := block.GasUsed.Int().Sign() > 0
	switch {
	case block.Timestamp == 0 && block.Number > 0:
		return leftOut("the block's timestamp")
	case block.Transactions == nil && (usedGas || block.GasUsed == nil),
		len(block.Transactions) == 0 && usedGas && hasEntries(block.TransactionsRoot):
		return leftOut("the block's transactions")
	case block.Withdrawals == nil && hasEntries(block.WithdrawalsRoot):
		return leftOut("the block's withdrawals")
	}
	for i := range txs {
		tx := &txs[i]
		hasRoot := tx.Receipt.Root != "" && tx.Receipt.Root != "null"
		if tx.Receipt.Status == nil && !hasRoot && tx.Trace == nil {
			return leftOut("the status of transaction " + string(tx.Hash))
		}
	}
	return nil
}
