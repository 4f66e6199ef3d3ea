package family

import (
	"slices"
	"strings"
	"time"
)

// BitcoinMainnet is the id of Bitcoin's main network.
const BitcoinMainnet = "bip122:000000000019d6689c085ae165831e93"

var (
	btc = Chain{
		AfterBlocks: 5, CoinbaseMaturity: 100, BlockTime: 10 * time.Minute, Coin: coin(0, "BTC", "Bitcoin", 8),
	}
	ltc = Chain{
		AfterBlocks: 12, CoinbaseMaturity: 100, BlockTime: 150 * time.Second, Coin: coin(2, "LTC", "Litecoin", 8),
	}
	doge = Chain{
		AfterBlocks: 40, CoinbaseMaturity: 240, BlockTime: time.Minute, Coin: coin(3, "DOGE", "Dogecoin", 8),
	}
)

// network returns one of a currency's networks.
func (c Chain) network(gid, name, shortName string, encoding Encoding) Chain {
	c.GID, c.Name, c.ShortName, c.Encoding = gid, name, shortName, encoding
	c.IsBuiltIn = gid == BitcoinMainnet
	c.IsLocal = strings.HasSuffix(name, "regtest")
	return c
}

var bitcoinChains = []Chain{
	btc.network(BitcoinMainnet, "bitcoin", "btc", Encoding{0x00, 0x05, 0, "bc1"}),
	btc.network("bip122:000000000933ea01ad0ee984209779ba", "bitcoin testnet3", "tbtc3", Encoding{0x6f, 0xc4, 0, "tb1"}),
	btc.network("bip122:00000000da84f2bafbbc53dee25a72ae", "bitcoin testnet4", "tbtc4", Encoding{0x6f, 0xc4, 0, "tb1"}),
	btc.network("bip122:00000008819873e925422c1ff0f99f7c", "bitcoin signet", "sbtc", Encoding{0x6f, 0xc4, 0, "tb1"}),
	btc.network("bip122:0f9188f13cb7b2c71f2a335e3a4fc328", "bitcoin regtest", "rbtc", Encoding{0x6f, 0xc4, 0, "bcrt1"}),
	ltc.network("bip122:12a765e31ffd4059bada1e25190f6e98", "litecoin", "ltc", Encoding{0x30, 0x32, 0x05, "ltc1"}),
	ltc.network("bip122:4966625a4b2851d9fdee139e56211a0d", "litecoin testnet", "tltc", Encoding{0x6f, 0x3a, 0xc4, "tltc1"}),
	ltc.network("bip122:530827f38f93b43ed12af0b3ad25a288", "litecoin regtest", "rltc", Encoding{0x6f, 0x3a, 0xc4, "rltc1"}),
	doge.network("bip122:1a91e3dace36e2be3bf030a65679fe82", "dogecoin", "doge", Encoding{0x1e, 0x16, 0, ""}),
	doge.network("bip122:bb0a78264637406b6360aad926284d54", "dogecoin testnet", "tdoge", Encoding{0x71, 0xc4, 0, ""}),
}

// Bitcoin Cash and its own forks have Bitcoin's genesis block. The first block that they don't share tells them apart.
const (
	BitcoinForkHeight = 478559
	BitcoinForkHash   = "00000000000000000019f112ec0a9982926f1258cdcc558dd7c3b7e5dc7fa148"
)

// IsBitcoinVersion reports whether a byte starts the base58 addresses of a listed chain of the Bitcoin family.
func IsBitcoinVersion(version byte) bool {
	return slices.ContainsFunc(bitcoinChains, func(c Chain) bool {
		return version == c.Encoding.KeyVersion || version == c.Encoding.ScriptVersion
	})
}

// HasSegwitPrefix reports whether lower-case text starts as the bech32 addresses of such a chain do.
func HasSegwitPrefix(lower string) bool {
	for i := range bitcoinChains {
		prefix := bitcoinChains[i].Encoding.SegwitPrefix
		if prefix != "" && strings.HasPrefix(lower, prefix) {
			return true
		}
	}
	return false
}
