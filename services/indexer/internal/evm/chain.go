package evm

import (
	"cmp"
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// Chain names a chain and its assets.
type Chain struct {
	GID string
	id  uint64
	// native has no symbol on a chain that we don't know: calling its coin ether could mislead a receiver.
	native ingest.Token
}

type coin struct {
	slip44       int
	symbol, name string
}

var ether = coin{60, "ETH", "Ether"}

var knownChains = map[uint64]struct {
	name, shortName string
	coin            coin
	afterBlocks     uint64 // zero leaves the policy to what the node offers
}{
	1:        {"ethereum", "eth", ether, 12},
	10:       {"optimism", "oeth", ether, 0},
	56:       {"bnb smart chain", "bnb", coin{714, "BNB", "BNB"}, 0},
	100:      {"gnosis", "gno", coin{700, "XDAI", "xDAI"}, 0},
	137:      {"polygon", "pol", coin{966, "POL", "POL"}, 0},
	324:      {"zksync era", "zksync", ether, 0},
	1337:     {"local 1337", "local1337", ether, 12},
	8453:     {"base", "base", ether, 0},
	31337:    {"local 31337", "local31337", ether, 12},
	42161:    {"arbitrum one", "arb1", ether, 0},
	42220:    {"celo", "celo", coin{ether.slip44, "CELO", "Celo"}, 0}, // the first release gave every unlisted coin ether's number
	43114:    {"avalanche c-chain", "avax", coin{9000, "AVAX", "Avalanche"}, 0},
	11155111: {"sepolia", "sep", ether, 12},
}

// NewChain returns the chain with the given eth_chainId.
func NewChain(id uint64) Chain {
	gid := fmt.Sprintf("eip155:%d", id)
	native := coin{slip44: ether.slip44}
	if known, ok := knownChains[id]; ok {
		native = known.coin
	}
	return Chain{GID: gid, id: id, native: ingest.Token{
		GID: fmt.Sprintf("%s/slip44:%d", gid, native.slip44), Symbol: native.symbol, Name: native.name, Decimals: 18,
	}}
}

// describe gives finality as the default policy where the node reports it, because a count of blocks that is safe on one
// chain is a few seconds on another.
func (c Chain) describe() source.Chain {
	known, ok := knownChains[c.id]
	if !ok {
		known.name, known.shortName = fmt.Sprintf("evm %d", c.id), fmt.Sprintf("evm%d", c.id)
	}
	return source.Chain{GID: c.GID, PrefersFinality: known.afterBlocks == 0, Registration: ingest.Blockchain{
		Name: known.name, ShortName: known.shortName, Family: family,
		Confirmation: ingest.Confirmation{AfterBlocks: new(cmp.Or(known.afterBlocks, 64))},
	}}
}

func (c Chain) tokenPrefix() string { return c.GID + "/erc20:" }

func (c Chain) tokenGID(contract Address) string { return c.tokenPrefix() + string(contract) }

// needsTraces is false for a chain whose logs show every movement.
func (Chain) needsTraces() bool { return true }
