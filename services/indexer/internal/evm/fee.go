package evm

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// fee is all that the sender paid. Arbitrum's layer 1 cost needs no term, as it is counted in the gas used.
func fee(tx Transaction, r Receipt) *big.Int {
	gas := new(big.Int).SetUint64(uint64(r.GasUsed))
	// A node too old for effectiveGasPrice gives the price paid as the mined transaction's gasPrice.
	total := new(big.Int).Mul(gas, cmp.Or(r.EffectiveGasPrice, tx.GasPrice).Int())
	total.Add(total, new(big.Int).Mul(r.BlobGasUsed.Int(), r.BlobGasPrice.Int()))
	total.Add(total, r.L1Fee.Int())

	operator := new(big.Int).Mul(gas, r.OperatorFeeScalar.Int())
	if r.DAFootprintGasScalar != nil {
		operator.Mul(operator, big.NewInt(100))
	} else {
		operator.Quo(operator, big.NewInt(1_000_000))
	}
	return total.Add(total, operator.Add(operator, r.OperatorFeeConstant.Int()))
}

// celoAdapters stand in for tokens of 6 decimals as a fee currency, and count in 18.
var celoAdapters = map[Address]Address{
	"0x2f25deb3848c207fc8e0c34035b3ba7fc157602b": "0xceba9300f2b948710d2653dd7b07f33a8b32118c", // USDC
	"0x0e2a3e05bc9a16f5292a6170456a710cb89c6f72": "0x48065fbbe25f71c9282ddf5e1cd6d6a887483d5e", // USDT
}

// maxFeeLogs covers the base fee, the tip and the former gateway fee.
const maxFeeLogs = 3

// payFee adds the fee's entry, less a rebate, and returns the logs that are not the fee told again.
func (r *record) payFee(tx *Executed, rebate *big.Int) []Log {
	receipt := &tx.Receipt
	paid := fee(tx.Transaction, tx.Receipt)
	payer := cmp.Or(receipt.FeePayer, tx.FeePayer, r.sender)
	asset := r.chain.native.GID
	if receipt.GasUsed > 0 && receipt.EffectiveGasPrice == nil && tx.GasPrice == nil {
		r.unclassified++
	}
	logs := r.keptLogs(receipt)
	var token Address
	switch {
	case r.chain.listed.HasNoCoin || receipt.FeeToken != "" && endsWithTempoFee(logs):
		token, payer, paid, logs = feeOnTempo(receipt.FeeToken, payer, paid, logs)
		if token == "" { // it was free, or the node doesn't say in what it was paid
			r.unclassified += paid.Sign()
			return logs
		}
	case tx.FeeCurrency != "" && tx.FeeCurrency != zeroAddress && !r.chain.mirrorsCoin(tx.FeeCurrency):
		token, paid, logs = feeInToken(tx.FeeCurrency, r.sender, paid, logs)
	case receipt.isZkSyncs():
		payer, paid, logs = feeOnZkSync(tx.Transaction, payer, paid, logs)
	case tx.hasPrepaidGas():
		paid = new(big.Int)
	case rebate.Cmp(paid) <= 0:
		paid.Sub(paid, rebate)
	default:
		r.unclassified++
	}
	if token != "" {
		asset = r.chain.tokenGID(token)
		r.Item.Details.FeeAssetGID = asset
	}
	r.Item.Details.Fee.Base = paid.String()
	r.Out(source.Fee, asset, string(payer), paid.String())
	return logs
}

// keptLogs leaves out the logs that were taken back, and those that name no contract.
func (r *record) keptLogs(receipt *Receipt) []Log {
	logs := make([]Log, 0, len(receipt.Logs))
	for _, log := range receipt.Logs {
		switch {
		case log.Removed:
		case log.Address != "":
			logs = append(logs, log)
		case log.is(transferTopic):
			r.unclassified++
		}
	}
	return logs
}

// tempoFeeManager is paid every fee on Tempo.
const tempoFeeManager Address = "0xfeec000000000000000000000000000000000000"

func endsWithTempoFee(logs []Log) bool {
	if len(logs) == 0 {
		return false
	}
	m, ok := logs[len(logs)-1].erc20(transferTopic)
	return ok && m.to == tempoFeeManager
}

// feeOnTempo takes out the last log, which is the fee of any transaction that has one, even of a failure.
func feeOnTempo(token, payer Address, paid *big.Int, logs []Log) (_, _ Address, _ *big.Int, _ []Log) {
	last := len(logs) - 1
	if !endsWithTempoFee(logs) || token != logs[last].Address && (token != "" || paid.Sign() == 0) {
		return token, payer, inSixDecimals(paid), logs
	}
	m, _ := logs[last].erc20(transferTopic)
	return logs[last].Address, m.from, m.amount, logs[:last]
}

// inSixDecimals rounds up an amount that has 18.
func inSixDecimals(amount *big.Int) *big.Int {
	scaled := new(big.Int).Add(amount, big.NewInt(1e12-1))
	return scaled.Quo(scaled, big.NewInt(1e12))
}

// feeInToken takes out the last logs if they are the token paying the fee on Celo, where they also give the exact amount.
func feeInToken(currency, sender Address, paid *big.Int, logs []Log) (Address, *big.Int, []Log) {
	scaled := inSixDecimals(paid)
	total := new(big.Int)
	for i := len(logs) - 1; i >= max(len(logs)-maxFeeLogs, 0); i-- {
		m, ok := logs[i].erc20(transferTopic)
		if !ok || m.from != sender || logs[i].Address != logs[len(logs)-1].Address {
			break
		}
		total.Add(total, m.amount)
		direct := logs[i].Address == currency
		// An adapter rounds each share.
		if direct && total.Cmp(paid) == 0 || !direct && new(big.Int).Sub(total, scaled).CmpAbs(big.NewInt(2)) <= 0 {
			return logs[i].Address, total, logs[:i]
		}
	}
	if token, ok := celoAdapters[currency]; ok {
		return token, scaled, logs
	}
	return currency, paid, logs
}

// feeOnZkSync takes out the payment to the bootloader and its refunds. They also show whether a paymaster paid.
func feeOnZkSync(tx Transaction, payer Address, paid *big.Int, logs []Log) (Address, *big.Int, []Log) {
	prepaid := false
	logs = slices.DeleteFunc(logs, func(log Log) bool {
		m, ok := log.erc20(transferTopic)
		if !ok || log.Address != zkSyncCoin {
			return false
		}
		if !prepaid && m.to == zkSyncBootloader {
			payer, prepaid = m.from, true
			return true
		}
		return prepaid && m.from == zkSyncBootloader && m.to == payer
	})
	if !prepaid && tx.Type == zkSyncFromLayer1 { // it paid there
		paid = new(big.Int)
	}
	return payer, paid, logs
}
