// Package evm reads an EVM node's blocks, receipts and traces into Chainbell's records.
package evm

import (
	"strconv"
	"strings"
)

// Header is what identifies a block and links it to its parent.
type Header struct {
	Number     Uint `json:"number"`
	Hash       Hash `json:"hash"`
	ParentHash Hash `json:"parentHash"`
	Timestamp  Uint `json:"timestamp"`
}

// Block is a block with its transactions.
type Block struct {
	Header
	Transactions     []Transaction `json:"transactions"`
	Withdrawals      []Withdrawal  `json:"withdrawals"`
	GasUsed          *Big          `json:"gasUsed"`
	LogsBloom        Data          `json:"logsBloom"`
	TransactionsRoot label         `json:"transactionsRoot"`
	WithdrawalsRoot  label         `json:"withdrawalsRoot"`
}

// Withdrawal is a validator's, which no transaction carries.
type Withdrawal struct {
	Index   Uint    `json:"index"`
	Address Address `json:"address"`
	Gwei    *Big    `json:"amount"`
}

// Transaction leaves out the signature and takes any type, so that one invented by a layer 2 reads like any other.
type Transaction struct {
	Hash      Hash    `json:"hash"`
	BlockHash Hash    `json:"blockHash"` // empty in the mempool
	From      Address `json:"from"`
	To        Address `json:"to"` // empty when it creates a contract
	Value     *Big    `json:"value"`
	GasPrice  *Big    `json:"gasPrice"`
	Mint      *Big    `json:"mint"` // an OP Stack deposit's ether from layer 1
	Type      label   `json:"type"`
	Nonce     label   `json:"nonce"`
	// NonceKey picks one of a sender's several sequences of nonces on Tempo.
	NonceKey label    `json:"nonceKey"`
	Input    callData `json:"input"`

	// FeeCurrency is the token that pays the fee on Celo, and FeePayer the account that sponsors it on Kaia.
	FeeCurrency Address `json:"feeCurrency"`
	FeePayer    Address `json:"feePayer"`
}

// nonce returns nil unless the transaction has a place in its sender's one ordinary sequence.
func (tx *Transaction) nonce() *uint64 {
	nonce, err := strconv.ParseUint(string(tx.Nonce), 0, 64)
	if err != nil || tx.NonceKey != "null" && strings.Trim(string(tx.NonceKey), "0x") != "" {
		return nil
	}
	return &nonce
}

// Receipt is a transaction's outcome.
type Receipt struct {
	TransactionHash   Hash    `json:"transactionHash"`
	BlockHash         Hash    `json:"blockHash"`
	BlockNumber       *Uint   `json:"blockNumber"`
	LogsBloom         Data    `json:"logsBloom"`
	Status            *Uint   `json:"status"`
	Root              label   `json:"root"` // in place of the status before the Byzantium fork
	ContractAddress   Address `json:"contractAddress"`
	Logs              []Log   `json:"logs"`
	GasUsed           Uint    `json:"gasUsed"`
	EffectiveGasPrice *Big    `json:"effectiveGasPrice"`
	BlobGasUsed       *Big    `json:"blobGasUsed"`
	BlobGasPrice      *Big    `json:"blobGasPrice"`

	// The OP Stack's charges beside gas.
	L1Fee                *Big `json:"l1Fee"`
	OperatorFeeScalar    *Big `json:"operatorFeeScalar"`
	OperatorFeeConstant  *Big `json:"operatorFeeConstant"`
	DAFootprintGasScalar *Big `json:"daFootprintGasScalar"` // present since the Jovian fork

	// Tempo has no coin, so a fee is always in a token, and may be a sponsor's.
	FeeToken Address `json:"feeToken"`
	FeePayer Address `json:"feePayer"`
}

// Log is an event that a contract emitted.
type Log struct {
	Address Address `json:"address"`
	Topics  []Data  `json:"topics"`
	Data    Data    `json:"data"`
	Removed bool    `json:"removed"`
}
