package source

import (
	"cmp"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/internal/family"
)

// NewChain describes a chain by the registry. name and shortName are for one that is not listed.
func NewChain(c family.Chain, name, shortName string) Chain {
	chain := Chain{GID: c.GID, Registration: ingest.Blockchain{
		Name: cmp.Or(c.Name, name), ShortName: cmp.Or(c.ShortName, shortName), Family: c.Family,
		Confirmation: ingest.Confirmation{Finalized: c.Finalized},
	}}
	if !c.Finalized {
		chain.Registration.Confirmation.AfterBlocks = new(c.AfterBlocks)
	}
	if c.IsListed && !c.IsLocal {
		chain.BlockTime = c.BlockTime
	}
	return chain
}

// Token is one of the registry's tokens as a record's references have it.
func Token(t family.Token) ingest.Token {
	return ingest.Token{GID: t.GID, Symbol: t.Symbol, Name: t.Name, Decimals: t.Decimals}
}

// BlockTime returns a header's time. Zero seconds are a time that the node left out.
func BlockTime(unixSeconds uint64) time.Time {
	if unixSeconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(min(unixSeconds, lastSecond)), 0).UTC()
}
