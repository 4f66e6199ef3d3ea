package address

import (
	"testing"

	"github.com/chainbell/chainbell/services/internal/family"
)

func TestIsOn(t *testing.T) {
	const (
		litecoin = "bip122:12a765e31ffd4059bada1e25190f6e98"
		evm      = "0xef1c6e67703c7bd7107eed8303fbe6ec2554bf6b"
		segwit   = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
		legacy   = "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA"
		script   = "3J98t1WpEZ73CNmQviecrnyiWrnqRhWNLy"
	)
	for _, tc := range []struct {
		chain, family, address string
		want                   bool
	}{
		{family.Ethereum, family.EVM, evm, true},
		{family.Ethereum, family.EVM, segwit, false},
		{family.TronMainnet, family.Tron, evm, false},
		{family.BitcoinMainnet, family.Bitcoin, segwit, true},
		{family.BitcoinMainnet, family.Bitcoin, legacy, true},
		{family.BitcoinMainnet, family.Bitcoin, evm, false},
		{litecoin, family.Bitcoin, segwit, false},
		{litecoin, family.Bitcoin, legacy, false},
		{litecoin, family.Bitcoin, script, true},
		{"xrpl:0", "xrp", "rEb8TK3gBgk5auZkwc6sHnwrGVJH8DuaLh", true},
	} {
		if got := IsOn(family.ChainOf(tc.chain), tc.family, FormOn(tc.chain, tc.address)); got != tc.want {
			t.Errorf("IsOn(%s, %s) = %t", tc.chain, tc.address, got)
		}
	}
}
