package record

import (
	"fmt"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
)

// Doubts calls doubt for each thing in a valid record that looks like a mistake, with an *Error that names its field.
// The family is that of the record's chain.
func (tx *Transaction) Doubts(family string, doubt func(error)) {
	if tx.misplacedBlock != "" && tx.Block.Hash == "" {
		doubt(Invalid(tx.misplacedBlock, "is ignored, so the transaction counts as in the mempool; its block goes in item.details.block"))
	}
	if tx.Family != family {
		doubt(Invalid("item.details.family", "is %s, but %s is a chain of the %s family", tx.Family, tx.ChainGID, family))
	}
	chain := canonical.Chain(tx.ChainGID)
	checkedAsset := ""
	for i := range tx.Activity {
		entry := &tx.Activity[i]
		if err := address.Check(entry.Spelling); err != nil {
			doubt(Invalid(fmt.Sprintf("item.activity[%d].address", i), "%v", err))
		}
		if entry.AssetGID == checkedAsset {
			continue
		}
		checkedAsset = entry.AssetGID
		err := address.CheckAsset(entry.AssetGID)
		other := canonical.AssetChain(entry.AssetGID)
		if other != chain {
			err = fmt.Errorf("is an asset of %s, but the transaction is on %s", other, chain)
		}
		if err != nil {
			doubt(Invalid(fmt.Sprintf("item.activity[%d].asset_gid", i), "%v", err))
		}
	}
}
