package address

import (
	"strings"
	"testing"
)

func TestAnExplorersLinkGivesItsAddressOrTxid(t *testing.T) {
	const evm, tron = "0xAe2Fc483527B8EF99EB5D9B44875F005ba1FaE13", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"
	const bitcoin, solana = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"
	hash := strings.Repeat("ab", 32)
	for link, want := range map[string][2]string{
		" https://etherscan.io/address/" + evm + "#tokentxns":          {evm, ""},
		"https://tronscan.org/#/address/" + tron + "/transfers":        {tron, ""},
		"https://mempool.space/testnet/address/" + bitcoin + "/":       {bitcoin, ""},
		"https://www.blockchain.com/explorer/addresses/btc/" + bitcoin: {bitcoin, ""},
		"https://solscan.io/account/" + solana + "?cluster=devnet":     {solana, ""},
		"https://etherscan.io/tx/0x" + hash + "#eventlog":              {"", "0x" + hash},
		"https://tronscan.org/#/transaction/" + hash + "?lang=en":      {"", hash},
		"https://etherscan.io/token/" + evm:                            {},
		"https://etherscan.io/address/":                                {},
	} {
		if address, txid := InLink(link); [2]string{address, txid} != want {
			t.Errorf("InLink(%s) = %q, %q; want %q", link, address, txid, want)
		}
		// Even where any text may be an address, a link is none.
		err := Admission{anyText: true}.Check(link)
		if (err == nil) != (want[0] != "") || err == nil && Bare(link) != want[0] {
			t.Errorf("%s is tracked as %q, with the error %v", link, Bare(link), err)
		}
	}
}
