// Package bitcoin reads nodes with Bitcoin Core's RPC, which Litecoin's and Dogecoin's have too.
package bitcoin

import (
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	family   = "bitcoin"
	decimals = 8
	// idDigits is how much of the genesis hash names a chain.
	idDigits = 32
)

// Chain names a chain and its coin.
type Chain struct {
	GID string
	network
	// coin has no symbol on a chain that we don't know.
	coin ingest.Token
	// tokens holds the coin, if it is known.
	tokens map[string]ingest.Token
}

type currency struct {
	slip44       int
	symbol, name string
	afterBlocks  uint64
}

type network struct {
	name, shortName string
	currency        currency
	// keyVersion starts the address of a public key's hash.
	keyVersion byte
}

var (
	btc  = currency{0, "BTC", "Bitcoin", 5}
	ltc  = currency{2, "LTC", "Litecoin", 12}
	doge = currency{3, "DOGE", "Dogecoin", 40}

	networks = map[string]network{
		"000000000019d6689c085ae165831e93": {"bitcoin", "btc", btc, 0x00},
		"000000000933ea01ad0ee984209779ba": {"bitcoin testnet3", "tbtc3", btc, 0x6f},
		"00000000da84f2bafbbc53dee25a72ae": {"bitcoin testnet4", "tbtc4", btc, 0x6f},
		"00000008819873e925422c1ff0f99f7c": {"bitcoin signet", "sbtc", btc, 0x6f},
		"0f9188f13cb7b2c71f2a335e3a4fc328": {"bitcoin regtest", "rbtc", btc, 0x6f},
		"12a765e31ffd4059bada1e25190f6e98": {"litecoin", "ltc", ltc, 0x30},
		"4966625a4b2851d9fdee139e56211a0d": {"litecoin testnet", "tltc", ltc, 0x6f},
		"530827f38f93b43ed12af0b3ad25a288": {"litecoin regtest", "rltc", ltc, 0x6f},
		"1a91e3dace36e2be3bf030a65679fe82": {"dogecoin", "doge", doge, 0x1e},
	}
)

// NewChain takes the first 32 digits of a genesis hash.
func NewChain(id string) Chain {
	n, known := networks[id]
	if !known {
		n = network{name: "bip122 " + id[:8], shortName: "bip122" + id[:8], currency: currency{afterBlocks: 40}}
	}
	gid := "bip122:" + id
	c := Chain{GID: gid, network: n, coin: ingest.Token{
		GID: fmt.Sprintf("%s/slip44:%d", gid, n.currency.slip44), Symbol: n.currency.symbol, Name: n.currency.name, Decimals: decimals,
	}}
	if known {
		c.tokens = map[string]ingest.Token{c.coin.GID: c.coin}
	}
	return c
}

func (c Chain) describe() source.Chain {
	return source.Chain{GID: c.GID, Registration: ingest.Blockchain{
		Name: c.name, ShortName: c.shortName, Family: family, Confirmation: ingest.Confirmation{AfterBlocks: new(c.currency.afterBlocks)},
	}}
}
