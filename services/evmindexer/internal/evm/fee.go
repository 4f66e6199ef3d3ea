package evm

import (
	"cmp"
	"math/big"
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
