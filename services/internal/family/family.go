// Package family is the one registry of the kinds of chain that Chainbell reads: their names, how they write addresses,
// their listed chains and those chains' listed tokens. It holds data and pure rules, so every service may import it.
package family

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// The names of the families that have an indexer here. An outside indexer may register a chain with any other.
const (
	EVM     = "evm"
	Bitcoin = "bitcoin"
	Solana  = "solana"
	Tron    = "tron"
)

// Family is what all chains of one kind have in common.
type Family struct {
	Name string
	// Namespace starts its chains' CAIP-2 ids.
	Namespace string
	// Reads says in a few words which chains its indexer follows, and how.
	Reads string
	// ContractAssets are the CAIP-19 namespaces whose reference is a contract's address. The first is for fungible tokens.
	ContractAssets []string

	// HasMempool says that its indexer can report pending transactions.
	HasMempool bool
	// HasTraces says that what contracts pay out is shown only by nodes that are set up for it.
	HasTraces bool
	// HasSlots says that a node is asked for a block by a number that is not its height.
	HasSlots bool
	// HasCookie says that a node may keep its credentials in a file.
	HasCookie bool

	// unlisted is what is assumed of a chain that is not listed.
	unlisted Chain
}

var families = []Family{
	{
		Name: EVM, Namespace: "eip155", Reads: "an EVM chain by JSON-RPC",
		ContractAssets: []string{"erc20", "erc721", "erc1155"},
		HasMempool:     true, HasTraces: true,
		unlisted: Chain{AfterBlocks: 64, BlockTime: 12 * time.Second, Coin: coin(60, "", "", 18)},
	},
	{
		Name: Bitcoin, Namespace: "bip122", Reads: "Bitcoin, Litecoin or Dogecoin by Bitcoin Core's RPC",
		HasMempool: true, HasCookie: true,
		unlisted: Chain{AfterBlocks: 40, BlockTime: 10 * time.Minute, CoinbaseMaturity: 100, Coin: coin(0, "", "", 8)},
	},
	{
		Name: Solana, Namespace: "solana", Reads: "Solana by JSON-RPC",
		ContractAssets: []string{"token"},
		HasSlots:       true,
		unlisted:       Chain{Finalized: true, BlockTime: solanaSlot, Coin: sol},
	},
	{
		Name: Tron, Namespace: "tron", Reads: "Tron by java-tron's HTTP API",
		ContractAssets: []string{"trc20"},
		HasTraces:      true,
		unlisted:       Chain{AfterBlocks: 19, BlockTime: tronSlot, Coin: trx},
	},
}

// All returns the families that have an indexer here.
func All() []Family { return slices.Clone(families) }

// Names returns their names.
func Names() []string {
	names := make([]string, len(families))
	for i, f := range families {
		names[i] = f.Name
	}
	return names
}

// Named returns a family. It is false for an outside indexer's, of which nothing is known.
func Named(name string) (Family, bool) {
	return find(func(f Family) bool { return f.Name == name })
}

// Of returns the family whose namespace a chain's or an asset's id has.
func Of(gid string) (Family, bool) {
	namespace, _, _ := strings.Cut(gid, ":")
	return find(func(f Family) bool { return f.Namespace == namespace })
}

func find(matches func(Family) bool) (Family, bool) {
	i := slices.IndexFunc(families, matches)
	if i < 0 {
		return Family{}, false
	}
	return families[i], true
}

// NamePattern is what any family's name looks like, an outside indexer's too.
const NamePattern = `^[a-z][a-z0-9_-]{0,31}$`

var namePattern = regexp.MustCompile(NamePattern)

// IsName reports whether text can name a family.
func IsName(text string) bool {
	_, known := Named(text)
	return known || namePattern.MatchString(text)
}
