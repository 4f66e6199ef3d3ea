package family

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Chain is what is known of a chain without asking a node.
type Chain struct {
	GID, Name, ShortName, Family string
	// Aliases are other CAIP-2 ids that are in use for it.
	Aliases []string
	// IsListed is false for a chain that has only its family's defaults, and no name.
	IsListed bool
	// IsBuiltIn says that an installation has it before any indexer registers it.
	IsBuiltIn bool
	// IsLocal marks a development chain, which makes a block when it is told to.
	IsLocal bool

	// Its default policy is finality if Finalized is set, and otherwise AfterBlocks.
	AfterBlocks uint64
	Finalized   bool
	// AlsoNeedsFinality says that once its heads carry finality, depth confirms only together with that.
	AlsoNeedsFinality bool
	// CoinbaseMaturity is the depth at which a miner's reward can be spent.
	CoinbaseMaturity uint64
	// BlockTime is the usual time between blocks. For a chain that is not listed it is only a first guess.
	BlockTime time.Duration
	// LogsShowAll says that every movement of value has a log, so no traces are needed.
	LogsShowAll bool

	// Coin has no symbol where it is not known: calling it ether could mislead a receiver.
	Coin Token
	// HasNoCoin says that balances and fees are all in tokens.
	HasNoCoin bool
	// Wrapped is the token that stands for the coin, one for one. It has no GID where none is listed.
	Wrapped Token
	// Tokens are its other well-known tokens.
	Tokens []Token

	// Encoding is set on the Bitcoin family's listed chains.
	Encoding Encoding
}

// Encoding is how a chain of the Bitcoin family writes addresses.
type Encoding struct {
	// KeyVersion and ScriptVersion start the base58 addresses of a key's hash and of a script's.
	KeyVersion, ScriptVersion byte
	// OldScriptVersion, if it is not zero, starts an older spelling of the same script's address.
	OldScriptVersion byte
	// SegwitPrefix starts its bech32 addresses, if it has any.
	SegwitPrefix string
}

// Token is a chain's coin or one of its listed tokens. The list is fixed, because anyone can deploy a token called USDC.
type Token struct {
	// GID is its CAIP-19 id, in its one form.
	GID string
	// Contract is empty for a coin.
	Contract     string
	Symbol, Name string
	Decimals     int

	slip44 int
}

func coin(slip44 int, symbol, name string, decimals int) Token {
	return Token{slip44: slip44, Symbol: symbol, Name: name, Decimals: decimals}
}

func token(contract, symbol, name string, decimals int) Token {
	return Token{Contract: contract, Symbol: symbol, Name: name, Decimals: decimals}
}

// Assets returns the chain's coin, if that is known, and its listed tokens.
func (c Chain) Assets() []Token {
	assets := slices.Concat([]Token{c.Coin}, c.Tokens, []Token{c.Wrapped})
	return slices.DeleteFunc(assets, func(t Token) bool { return t.Symbol == "" })
}

// complete fills in what follows from the chain's id.
func (c Chain) complete() Chain {
	f, _ := Of(c.GID)
	c.Family = f.Name
	c.Coin.GID = c.GID + "/slip44:" + strconv.Itoa(c.Coin.slip44)
	name := func(t *Token) {
		if t.Contract != "" {
			t.GID = c.GID + "/" + f.ContractAssets[0] + ":" + t.Contract
		}
	}
	name(&c.Wrapped)
	for i := range c.Tokens {
		name(&c.Tokens[i])
	}
	return c
}

var listed, chainByGID, tokenByGID = index(slices.Concat(evmChains, bitcoinChains, solanaChains, tronChains))

func index(chains []Chain) ([]Chain, map[string]*Chain, map[string]Token) {
	byGID, tokens := map[string]*Chain{}, map[string]Token{}
	for i := range chains {
		c := &chains[i]
		*c = c.complete()
		c.IsListed = true
		byGID[c.GID] = c
		for _, alias := range c.Aliases {
			byGID[alias] = c
		}
		for _, t := range c.Assets() {
			tokens[t.GID] = t
		}
	}
	return chains, byGID, tokens
}

// Chains returns the listed chains.
func Chains() []Chain { return slices.Clone(listed) }

// ChainOf returns a listed chain by its id or an alias. Any other id gives its family's defaults, or nothing but the id.
func ChainOf(gid string) Chain {
	listed := chainByGID[gid]
	if listed != nil {
		return *listed
	}
	f, known := Of(gid)
	if !known {
		return Chain{GID: gid}
	}
	c := f.unlisted
	c.GID = gid
	return c.complete()
}

// TokenOf returns a listed chain's coin or listed token, by the one form of its asset id.
func TokenOf(assetGID string) (Token, bool) {
	t, ok := tokenByGID[assetGID]
	return t, ok
}

// IsListedAsset reports whether an asset id, in its one form, names a chain's coin or a listed token.
func IsListedAsset(assetGID string) bool {
	if _, ok := tokenByGID[assetGID]; ok {
		return true
	}
	chainGID, asset, _ := strings.Cut(assetGID, "/")
	return chainByGID[chainGID] == nil && strings.HasPrefix(asset, "slip44:")
}
