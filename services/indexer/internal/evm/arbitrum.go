package evm

import (
	"cmp"
	"math/big"
	"slices"
)

// Arbitrum's own types of transaction. A retryable is a message from layer 1: one transaction submits it and puts its
// value in escrow, and others try to run it.
const arbitrumDeposit, arbitrumRetry, arbitrumSubmitRetryable label = "0x64", "0x68", "0x69"

// systemTransfers are what Arbitrum moves around a transaction's calls. They stand even if those fail.
type systemTransfers struct {
	Before []systemTransfer `json:"beforeEVMTransfers"`
	After  []systemTransfer `json:"afterEVMTransfers"`
}

// systemTransfer has no From if it mints, and no To if it burns.
type systemTransfer struct {
	Purpose string  `json:"purpose"`
	From    Address `json:"from"`
	To      Address `json:"to"`
	Value   *Big    `json:"value"`
}

// gasPurposes are the steps by which gas is bought, given back and collected. The fee's entry sums them up.
var gasPurposes = []string{"feePayment", "gasRefund", "tip", "feeCollection", "prepaid", "undoRefund"}

// isRetryable is true of the transactions that move value even when they fail.
func (tx *Transaction) isRetryable() bool {
	return tx.Type == arbitrumRetry || tx.Type == arbitrumSubmitRetryable
}

// systemMoves returns the system's transfers that no other entry tells, and how much of the fee the sender got back.
func (e *Executed) systemMoves() (moves []move, rebate *big.Int) {
	rebate = new(big.Int)
	if e.Trace == nil {
		return nil, rebate
	}
	if e.Type == arbitrumSubmitRetryable && !e.succeeded() {
		// It has no call to undo, so what it has minted and refunded stays.
		moves = slices.Clone(e.Trace.moves)
	}
	before := len(e.Trace.system.Before)
	for i, t := range slices.Concat(e.Trace.system.Before, e.Trace.system.After) {
		amount := t.Value.Int()
		switch {
		case amount.Sign() == 0:
		case (t.From == "" || t.To == "") && slices.Contains(gasPurposes, t.Purpose):
		case e.isOwnValue(t, i < before):
		case t.Purpose == "refund" && t.To == e.From && !e.isRetryable():
			rebate.Add(rebate, amount)
		default:
			moves = append(moves, move{cmp.Or(t.From, zeroAddress), cmp.Or(t.To, zeroAddress), amount})
		}
	}
	return moves, rebate
}

// isOwnValue is true where a message's value reaches its sender, which the record has as a mint, and where it goes back
// to escrow after a failure.
func (e *Executed) isOwnValue(t systemTransfer, isBefore bool) bool {
	switch {
	case t.Value.Int().Cmp(e.Value.Int()) != 0:
		return false
	case e.Type == arbitrumDeposit:
		return t.From == "" && e.succeeded()
	case e.Type != arbitrumRetry:
		return false
	case isBefore:
		return t.To == e.From
	}
	return t.From == e.From && !e.succeeded()
}

// hasPrepaidGas says that the receipt's gas costs the sender nothing more. A retry's was bought when it was scheduled,
// and a submission's trace shows that purchase as transfers.
func (e *Executed) hasPrepaidGas() bool {
	return e.Type == arbitrumRetry || e.Type == arbitrumSubmitRetryable && e.Trace != nil && len(e.Trace.moves) > 0
}
