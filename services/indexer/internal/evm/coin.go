package evm

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	zkSyncCoin       Address = family.ZkSyncCoin
	zkSyncBootloader Address = "0x0000000000000000000000000000000000008001"
	polygonCoin      Address = family.PolygonCoin
	eip7708Logger    Address = family.EIP7708Logger
	arcCoin          Address = family.ArcCoin
)

var (
	zkSyncMintTopic     = topic("Mint(address,uint256)")
	polygonDepositTopic = topic("Deposit(address,address,uint256,uint256,uint256)")
)

func (c Chain) mirrorsCoin(contract Address) bool { return family.MirrorsCoin(c.GID, string(contract)) }

// isZkSyncs tells the chains built on zkSync's stack, listed or not: even a fee has a log there.
func (r *Receipt) isZkSyncs() bool {
	return slices.ContainsFunc(r.Logs, func(log Log) bool { return log.Address == zkSyncCoin })
}

// coinMoves adds the transaction's own value, and returns the coin's other moves and the logs that are not about it.
// A move may show as the value, in the trace and in a log, and counts once.
func (r *record) coinMoves(tx *Executed, logs []Log) (inner []move, others []Log) {
	value := move{r.sender, cmp.Or(tx.To, tx.Receipt.ContractAddress), tx.Value.Int()}
	// On zkSync the value is only a request to the sender's account, which may be a contract that pays nothing.
	if tx.Receipt.isZkSyncs() && !slices.ContainsFunc(logs, value.isLoggedOnZkSync) {
		value.amount = new(big.Int)
	}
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

func (m move) isLoggedOnZkSync(log Log) bool {
	logged, ok := log.erc20(transferTopic)
	return ok && log.Address == zkSyncCoin && logged.from == m.from && logged.to == m.to && logged.amount.Cmp(m.amount) == 0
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
