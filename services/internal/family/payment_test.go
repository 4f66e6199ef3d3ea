package family

import "testing"

func TestPaymentLink(t *testing.T) {
	const usdcMint = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"
	for asset, want := range map[string]string{
		BitcoinMainnet + "/slip44:0":                       "bitcoin:payee?amount=1.5",
		"bip122:12a765e31ffd4059bada1e25190f6e98/slip44:2": "litecoin:payee?amount=1.5",
		"bip122:1a91e3dace36e2be3bf030a65679fe82/slip44:3": "dogecoin:payee?amount=1.5",
		"bip122:00000000000000000000000000000001/slip44:0": "payee",
		"eip155:1/slip44:60":                               "ethereum:payee@1?value=150",
		"eip155:8453/erc20:0xtoken":                        "ethereum:0xtoken@8453/transfer?address=payee&uint256=150",
		"eip155:1/erc721:0xtoken/7":                        "payee",
		SolanaMainnet + "/slip44:501":                      "solana:payee?amount=1.5&memo=a%20%26%20b%2B",
		SolanaMainnet + "/token:" + usdcMint:               "solana:payee?amount=1.5&memo=a%20%26%20b%2B&spl-token=" + usdcMint,
		TronMainnet + "/slip44:195":                        "payee",
		TronMainnet + "/trc20:Ttoken":                      "payee",
		"cosmos:hub/slip44:118":                            "payee",
	} {
		request := PaymentRequest{Address: "payee", AssetGID: asset, Memo: "a & b+", Base: "150", Whole: "1.5"}
		if got := request.Scannable(); got != want {
			t.Errorf("%s: got %s, want %s", asset, got, want)
		}
	}
}
