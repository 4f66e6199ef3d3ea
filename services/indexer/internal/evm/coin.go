package evm

import (
	"cmp"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// Nobody can deploy a contract at these addresses, so they mean the same on every chain.
const (
	zkSyncCoin       Address = "0x000000000000000000000000000000000000800a"
	zkSyncBootloader Address = "0x0000000000000000000000000000000000008001"
	polygonCoin      Address = "0x0000000000000000000000000000000000001010"
	eip7708Logger    Address = "0xfffffffffffffffffffffffffffffffffffffffe"
	simulatedCoin    Address = "0xeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee"
	// arcCoin shows the coin in 6 decimals, beside the same transfer from eip7708Logger in 18.
	arcCoin Address = "0x3600000000000000000000000000000000000000"
)

// coinAsToken holds, by chain id, the contract whose ERC-20 balances are the coin's own.
var coinAsToken = map[uint64]Address{
	42220:    "0x471ece3750da237f93b8e339c536989b8978a438", // Celo
	44787:    "0xf194afdf50b03e69bd7d057c1aa9e10c9954e4c9",
	11142220: "0x471ece3750da237f93b8e339c536989b8978a438",
	1284:     "0x0000000000000000000000000000000000000802", // Moonbeam
	1285:     "0x0000000000000000000000000000000000000802",
	1287:     "0x0000000000000000000000000000000000000802",
	1088:     "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Metis
	5000:     "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Mantle
	10:       "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Optimism and Boba, before Bedrock
	288:      "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000",
}

var (
	zkSyncMintTopic     = topic("Mint(address,uint256)")
	polygonDepositTopic = topic("Deposit(address,address,uint256,uint256,uint256)")
)

// mirrorsCoin reports whether a contract's Transfer logs are about the chain's coin, and so name no token.
func (c Chain) mirrorsCoin(contract Address) bool {
	switch contract {
	case zkSyncCoin, polygonCoin, eip7708Logger, simulatedCoin, arcCoin:
		return true
	}
	return contract == coinAsToken[c.id]
}

// isZkSyncs tells the chains built on zkSync's stack, listed or not: even a fee has a log there.
func (r *Receipt) isZkSyncs() bool {
	return slices.ContainsFunc(r.Logs, func(log Log) bool { return log.Address == zkSyncCoin })
}

// coinMoves adds the transaction's own value, and returns the coin's other moves and the logs that are not about it.
// A move may show as the value, in the trace and in a log, and counts once.
func (r *record) coinMoves(tx *Executed, logs []Log) (inner []move, others []Log) {
	value := move{r.sender, cmp.Or(tx.To, tx.Receipt.ContractAddress), tx.Value.Int()}
	r.coin(source.NativeTransfer, value)
	if value.to == "" && value.amount.Sign() > 0 { // the node names no receiver
		r.unclassified++
	}
	// zkSync logs every move, while its traces pass value through system contracts that never hold it.
	if tx.Trace != nil && !tx.Receipt.isZkSyncs() {
		inner = slices.Clone(tx.Trace.moves)
		r.unclassified += tx.Trace.unclassified
	}
	if !slices.ContainsFunc(logs, func(log Log) bool { return r.chain.mirrorsCoin(log.Address) }) {
		return inner, logs
	}

	type key struct {
		from, to Address
		amount   string
	}
	counted := map[key]int{{value.from, value.to, value.amount.String()}: 1}
	for _, m := range inner {
		counted[key{m.from, m.to, m.amount.String()}]++
	}
	if tx.Mint != nil {
		counted[key{zeroAddress, r.sender, tx.Mint.Int().String()}]++
	}
	// Where the chain itself logs every move, a contract that shows the coin as a token only repeats it.
	complete := slices.ContainsFunc(logs, func(log Log) bool { return log.Address == eip7708Logger })
	for _, log := range logs {
		if !r.chain.mirrorsCoin(log.Address) {
			others = append(others, log)
			continue
		}
		m, ok := loggedCoin(log)
		if !ok || complete && log.Address != eip7708Logger {
			continue
		}
		k := (key{m.from, m.to, m.amount.String()})
		switch {
		case counted[k] > 0:
			counted[k]--
		case log.Address == arcCoin:
			r.unclassified++
		case log.Address == polygonCoin && log.is(transferTopic):
			// Its transfer() is paid by the transaction's value and pays out by an inner call, which a trace shows.
			if tx.Trace == nil && tx.To == polygonCoin {
				inner = append(inner, move{polygonCoin, m.to, m.amount})
			}
		default:
			inner = append(inner, m)
		}
	}
	return inner, others
}

func loggedCoin(log Log) (move, bool) {
	switch {
	case len(log.Data) < wordBytes:
		return move{}, false
	case log.Address == zkSyncCoin && log.is(zkSyncMintTopic) && len(log.Topics) == 2 && log.Topics[1].isAddress():
		return move{zeroAddress, log.Topics[1].address(), log.Data.word(0).number()}, true
	case log.Address == polygonCoin && log.is(polygonDepositTopic) && len(log.Topics) == 3 && log.Topics[2].isAddress():
		return move{polygonCoin, log.Topics[2].address(), log.Data.word(0).number()}, true
	}
	return log.erc20(transferTopic)
}
