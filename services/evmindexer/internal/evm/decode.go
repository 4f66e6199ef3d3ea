package evm

import (
	"cmp"
	"encoding/hex"
	"math/big"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
)

const (
	family = "evm"

	transferTopic = "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef" // Transfer(address,address,uint256)
	approvalTopic = "8c5be1e5ebec7d5bd14f71427d1e84f3dd0314c0f7b2291e5b200ac8c7c3b925" // Approval(address,address,uint256)

	selectorBytes        = 4
	transferSelector     = "a9059cbb" // transfer(address,uint256)
	transferFromSelector = "23b872dd" // transferFrom(address,address,uint256)

	lastTimestamp = 253402300799 // RFC 3339 ends with the year 9999
)

// Mined decodes the transaction at index in a block. [Chain.Describe] adds the tokens' details.
func (c Chain) Mined(block Header, index int, tx Transaction, receipt Receipt) ingest.Transaction {
	r := newRecord(c, tx, time.Unix(int64(min(block.Timestamp, lastTimestamp)), 0))
	paid := fee(tx, receipt)
	r.Details.IsSuccess = receipt.Status == nil || *receipt.Status == 1
	r.Details.Fee.Base = paid.String()
	r.Details.Block = &ingest.Block{Hash: string(block.Hash), Height: uint64(block.Number)}
	r.Details.TransactionIndex, r.Details.GasUsed = new(uint64(index)), new(uint64(receipt.GasUsed))
	r.entry("fee", c.native.GID, r.sender, "out", new(big.Int).Neg(paid))

	r.nativeTransfer(zeroAddress, r.sender, tx.Mint.Int()) // a deposit mints even if its call then fails
	if r.Details.IsSuccess {
		r.nativeTransfer(r.sender, cmp.Or(tx.To, receipt.ContractAddress), tx.Value.Int())
		r.logs(receipt.Logs)
	}
	return ingest.Transaction{Item: r.Item}
}

// Pending decodes what a mempool transaction says it will move. ERC-721 has the same transferFrom call as ERC-20,
// so for that one mayBeNFT is true, and the record stands only if the contract proves to have decimals.
func (c Chain) Pending(tx PendingTransaction, seenAt time.Time) (_ ingest.Transaction, mayBeNFT bool) {
	r := newRecord(c, tx.Transaction, seenAt.Truncate(time.Second))
	r.Details.IsSuccess, r.Details.Fee.Base = true, "0" // nothing has failed or been paid yet
	r.nativeTransfer(r.sender, tx.To, tx.Value.Int())

	if tx.To != "" && tx.Value.Int().Sign() == 0 && len(tx.Input) > selectorBytes {
		switch selector, args := hex.EncodeToString(tx.Input[:selectorBytes]), tx.Input[selectorBytes:]; {
		case selector == transferSelector && len(args) >= 2*wordBytes:
			r.tokenTransfer(tx.To, r.sender, args.word(0).address(), args.word(1).number())
		case selector == transferFromSelector && len(args) >= 3*wordBytes:
			r.tokenTransfer(tx.To, args.word(0).address(), args.word(1).address(), args.word(2).number())
			mayBeNFT = true
		}
	}
	return ingest.Transaction{Item: r.Item}, mayBeNFT
}

// record builds one transaction's item.
type record struct {
	ingest.Item
	chain  Chain
	sender Address
}

func newRecord(c Chain, tx Transaction, at time.Time) *record {
	sender := cmp.Or(tx.From, zeroAddress) // a system transaction may have none
	details := ingest.Details{Family: family, Events: []ingest.TransactionEvent{}, EVM: &ingest.EVM{FromAddress: string(sender)}}
	if tx.To != "" {
		details.ToAddress = new(string(tx.To))
	}
	item := ingest.Item{ChainGID: c.GID, TxID: string(tx.Hash), CreatedAt: at.UTC(), Details: details}
	return &record{Item: item, chain: c, sender: sender}
}

// logs lists approvals after the transfers, so that a transfer's index doesn't depend on them.
func (r *record) logs(logs []Log) {
	var approvals []Log
	for _, log := range logs {
		if !isERC20Shaped(log) {
			continue
		}
		switch hex.EncodeToString(log.Topics[0]) {
		case transferTopic:
			r.tokenTransfer(log.Address, log.Topics[1].address(), log.Topics[2].address(), log.Data.word(0).number())
		case approvalTopic:
			approvals = append(approvals, log)
		}
	}
	for _, log := range approvals {
		owner, spender := log.Topics[1].address(), log.Topics[2].address()
		r.event("approval", "approve", r.chain.tokenGID(log.Address), owner, spender, log.Data.word(0).number())
	}
}

// isERC20Shaped tells ERC-20 from ERC-721, whose events have the same signatures but a fourth topic.
func isERC20Shaped(log Log) bool {
	return !log.Removed && log.Address != "" && len(log.Data) >= wordBytes &&
		len(log.Topics) == 3 && len(log.Topics[1]) == wordBytes && len(log.Topics[2]) == wordBytes
}

// nativeTransfer skips a value of zero, which is every plain contract call.
func (r *record) nativeTransfer(from, to Address, amount *big.Int) {
	if amount.Sign() > 0 {
		r.transfer("native_transfer", r.chain.native.GID, from, to, amount)
	}
}

func (r *record) tokenTransfer(contract, from, to Address, amount *big.Int) {
	r.transfer("token_transfer", r.chain.tokenGID(contract), from, to, amount)
}

func (r *record) transfer(entryKind, asset string, from, to Address, amount *big.Int) {
	r.event("transfer", "transfer", asset, from, to, amount)
	r.entry(entryKind, asset, from, "out", new(big.Int).Neg(amount))
	if to != "" { // a pending contract has no address yet
		r.entry(entryKind, asset, to, "in", amount)
	}
}

func (r *record) entry(kind, asset string, address Address, direction string, delta *big.Int) {
	r.Activity = append(r.Activity, ingest.Activity{
		ChainGID: r.ChainGID, TxID: r.TxID, CreatedAt: r.CreatedAt, EntryKind: kind,
		Address: string(address), AssetGID: asset, Direction: direction, Delta: ingest.Amount{Base: delta.String()},
	})
}

func (r *record) event(kind, operation, asset string, from, to Address, amount *big.Int) {
	r.Details.Events = append(r.Details.Events, ingest.TransactionEvent{
		Index: len(r.Details.Events), Kind: kind, Operation: operation, AssetGID: asset,
		Amount: ingest.Amount{Base: amount.String()}, FromAddress: string(from), ToAddress: string(to),
	})
}
