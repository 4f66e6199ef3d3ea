package catalog

import (
	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/family"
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
	var chains []Blockchain
	for _, c := range family.Chains() {
		if c.IsBuiltIn {
			chains = append(chains, Blockchain{
				GID: c.GID, Name: c.Name, ShortName: c.ShortName, Family: c.Family,
				Confirmation: Confirmation{AfterBlocks: c.AfterBlocks, Finalized: c.Finalized},
			})
		}
	}
	return chains
}

// Admission says what may be tracked, given the chains that are registered now.
func (c *Catalog) Admission() address.Admission {
	var admission address.Admission
	for _, chain := range c.Blockchains.All() {
		admission.AddChain(chain.GID, chain.Family)
	}
	return admission
}

// Chain finds a chain by any spelling of its id, or returns nil. One that an operator stored under an alias stays a chain
// of its own, since its notifications' ids are made from that id.
func (c *Catalog) Chain(gid string) *Blockchain {
	chain := c.Blockchains.Get(gid)
	if chain != nil {
		return chain
	}
	return c.Blockchains.Get(canonical.Chain(gid))
}

// Reference is the chain as a payload's references show it.
func (b *Blockchain) Reference() record.Blockchain {
	return record.Blockchain{GID: b.GID, Name: b.Name, ShortName: b.ShortName, ImageURL: b.ImageURL}
}
