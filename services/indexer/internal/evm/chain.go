package evm

import (
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// Chain names a chain and its assets.
type Chain struct {
	GID    string
	id     uint64
	listed *family.Chain
	// native has no symbol on a chain that we don't know.
	native ingest.Token
}

// NewChain returns the chain with the given eth_chainId.
func NewChain(id uint64) Chain {
	listed := family.ChainOf(fmt.Sprintf("eip155:%d", id))
	return Chain{GID: listed.GID, id: id, listed: &listed, native: source.Token(listed.Coin)}
}

// describe prefers finality on a chain that is not listed, because a count of blocks that is safe on one chain is a few
// seconds on another.
func (c Chain) describe() source.Chain {
	chain := source.NewChain(*c.listed, fmt.Sprintf("evm %d", c.id), fmt.Sprintf("evm%d", c.id))
	chain.PrefersFinality = !c.listed.IsListed
	return chain
}

func (c Chain) tokenPrefix() string { return c.GID + "/erc20:" }

func (c Chain) tokenGID(contract Address) string { return c.tokenPrefix() + string(contract) }

// needsTraces is false for a chain whose logs show every movement.
func (c Chain) needsTraces() bool { return !c.listed.LogsShowAll }
