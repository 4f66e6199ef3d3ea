package family_test

import (
	"testing"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/family"
)

func TestListedChainsAreSound(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range family.Chains() {
		if seen[c.GID] || seen[c.ShortName] || c.Family == "" || c.BlockTime <= 0 || c.Finalized == (c.AfterBlocks > 0) {
			t.Errorf("%s is listed twice, or lacks a family, a block time or one policy: %+v", c.GID, c)
		}
		seen[c.GID], seen[c.ShortName] = true, true
		for _, token := range c.Assets() {
			if err := address.CheckAsset(token.GID); err != nil || canonical.Asset(token.GID) != token.GID {
				t.Errorf("%s is not an asset id in its one form: %v", token.GID, err)
			}
		}
	}
}

func TestChainOf(t *testing.T) {
	for gid, want := range map[string]struct {
		gid, family, coin string
		maturity          uint64
		isListed          bool
	}{
		"tron:0x2b6653dc":                         {"tron:mainnet", "tron", "TRX", 0, true},
		"bip122:1a91e3dace36e2be3bf030a65679fe82": {"bip122:1a91e3dace36e2be3bf030a65679fe82", "bitcoin", "DOGE", 240, true},
		"bip122:00":                               {"bip122:00", "bitcoin", "", 100, false},
		"eip155:999999":                           {"eip155:999999", "evm", "", 0, false},
		"xrpl:0":                                  {"xrpl:0", "", "", 0, false},
	} {
		c := family.ChainOf(gid)
		if c.GID != want.gid || c.Family != want.family || c.Coin.Symbol != want.coin ||
			c.CoinbaseMaturity != want.maturity || c.IsListed != want.isListed {
			t.Errorf("ChainOf(%s) = %+v; want %+v", gid, c, want)
		}
	}
}

func TestIsListedAsset(t *testing.T) {
	for gid, want := range map[string]bool{
		"eip155:1/slip44:60": true,
		"eip155:1/slip44:0":  false,
		"xrpl:0/slip44:144":  true,
		"eip155:1/erc20:0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48":  true,
		"eip155:10/erc20:0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48": false,
	} {
		if got := family.IsListedAsset(gid); got != want {
			t.Errorf("IsListedAsset(%s) = %t", gid, got)
		}
	}
}
