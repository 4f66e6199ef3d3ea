package catalog

import (
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Blockchain is a chain that indexers may publish.
type Blockchain struct {
	GID          string       `json:"gid"`
	Name         string       `json:"name"`
	ShortName    string       `json:"short_name"`
	Family       string       `json:"family"`
	ImageURL     string       `json:"image_url"`
	Confirmation Confirmation `json:"confirmation"`
}

// Confirmation is a chain's policy for the network trigger: finality, or else a number of blocks.
type Confirmation struct {
	AfterBlocks uint64 `json:"after_blocks,omitzero"`
	Finalized   bool   `json:"finalized,omitzero"`
}

// builtInBlockchains stand until the operator stores others under their ids.
func builtInBlockchains() []Blockchain {
	return []Blockchain{
		{GID: "eip155:1", Name: "ethereum", ShortName: "eth", Family: address.EVM, Confirmation: Confirmation{AfterBlocks: 12}},
		{GID: "bip122:000000000019d6689c085ae165831e93", Name: "bitcoin", ShortName: "btc", Family: address.Bitcoin, Confirmation: Confirmation{AfterBlocks: 5}},
		{GID: "tron:mainnet", Name: "tron", ShortName: "trx", Family: address.Tron, Confirmation: Confirmation{AfterBlocks: 19}},
		{GID: "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", Name: "solana", ShortName: "sol", Family: address.Solana, Confirmation: Confirmation{Finalized: true}},
	}
}

// Chain finds a chain by any spelling of its id, or returns nil. One that an operator stored under an alias stays a chain
// of its own, since its notifications' ids are made from that id.
func (c *Catalog) Chain(gid string) *Blockchain {
	if chain := c.Blockchains.Get(gid); chain != nil {
		return chain
	}
	return c.Blockchains.Get(address.Chain(gid))
}

// Reference is the chain as a payload's references show it.
func (b *Blockchain) Reference() record.Blockchain {
	return record.Blockchain{GID: b.GID, Name: b.Name, ShortName: b.ShortName, ImageURL: b.ImageURL}
}
