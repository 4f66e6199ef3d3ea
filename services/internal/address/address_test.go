package address

import (
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	evm    = "0xdac17f958d2ee523a2206206994597c13d831ec7"
	tron   = "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"
	segwit = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
	legacy = "1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2"
	solana = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"
)

var spellings = []struct {
	form, family string
	given        []string
}{
	{evm, family.EVM, []string{
		"0XdAC17F958D2ee523a2206206994597C13D831ec7", evm[2:], strings.ToUpper(evm[2:]), " \u200b" + evm + "\u00a0\n", "ethereum:" + evm + "@1", "eth:" + evm, "ethereum:" + evm + " @1",
		"eip155:1:" + evm, "arb1:" + evm, "ethereum:pay-" + evm + "?value=1", "ethereum:0x" + strings.Repeat("1", 40) + "@1/transfer?address=" + evm + "&uint256=1",
	}},
	{tron, family.Tron, []string{"41A614F803B6FD780986A42C78EC9C7F77E6DED13C", "41a614f803b6fd780986a42c78ec9c7f77e6ded13c", "tron:" + tron}},
	{segwit, family.Bitcoin, []string{strings.ToUpper(segwit), "B" + segwit[1:], "bitcoin:" + segwit + "?amount=1", "BITCOIN:" + strings.ToUpper(segwit)}},
	{legacy, family.Bitcoin, []string{"bitcoin:" + legacy}},
	{solana, family.Solana, []string{"solana:" + solana + "?amount=1"}},
	{"rEb8TK3gBgk5auZkwc6sHnwrGVJH8DuaLh", "", nil},
	{"alice.near", "", []string{" alice.near "}},
	{"0x" + strings.Repeat("ab", 32), "", []string{"0x" + strings.Repeat("AB", 32)}},
}

func TestEverySpellingHasOneForm(t *testing.T) {
	for _, tc := range spellings {
		for _, given := range append(tc.given, tc.form) {
			if Form(given) != tc.form || Family(given) != tc.family || Check(given) != nil {
				t.Errorf("%q is %q of the family %q (%v), want %q of %q", given, Form(given), Family(given), Check(given), tc.form, tc.family)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for given, want := range map[string]string{
		evm[:40]: "38 hex digits", evm[:41]: "39 hex digits", evm + "0": "41 hex digits", evm + "00": "42 hex digits", evm[:41] + "g": "not a hex digit",
		tron[:33] + "u": "checksum", strings.ToLower(tron): "lower-cased", legacy[:33] + "3": "checksum", strings.ToLower(legacy): "lower-cased",
		segwit[:41] + "5": "checksum", "1.2E+47": "spreadsheet", "vitalik.eth": "ENS", "xpub" + strings.Repeat("6C", 53): "extended key",
		"0xdac1…1ec7": "shortened", evm[:20] + " " + evm[20:]: "space", "\u200b": "empty", "ethereum:" + evm[:41] + "@1": "39 hex digits",
	} {
		if err := Check(given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", given, err, want)
		}
	}
}

func TestIDs(t *testing.T) {
	for given, want := range map[string]string{
		"eip155:1/erc20:" + strings.ToUpper(evm[2:]):                      "eip155:1/erc20:" + evm,
		"eip155:1/erc721:0xdAC17F958D2ee523a2206206994597C13D831ec7/12":   "eip155:1/erc721:" + evm + "/12",
		"tron:728126428/trc20:41a614f803b6fd780986a42c78ec9c7f77e6ded13c": "tron:mainnet/trc20:" + tron,
		"eip155:56/bep20:" + strings.ToUpper(evm[2:]):                     "eip155:56/erc20:" + evm,
		"tron:0x2b6653dc/slip44:195":                                      "tron:mainnet/slip44:195",
		"solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp/token:" + solana:         "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp/token:" + solana,
	} {
		if got := canonical.Asset(given); got != want || CheckAsset(given) != nil {
			t.Errorf("%s became %s (%v)", given, got, CheckAsset(given))
		}
	}
	for _, given := range []string{"eip155:1/erc20:" + evm[:41], "eip155:1/erc20:USDT", "eip155:56/bep20:USDT", "tron:mainnet/trc20:" + strings.ToLower(tron)} {
		if CheckAsset(given) == nil {
			t.Errorf("%s passed", given)
		}
	}
	if canonical.Hash("0xAB") != "0xab" || canonical.Hash(solana) != solana {
		t.Error("want hex hashes in lower case, and base58 as it is")
	}
}

func TestLitecoinHasTwoSpellings(t *testing.T) {
	const litecoin, regtest = "bip122:12a765e31ffd4059bada1e25190f6e98", "bip122:530827f38f93b43ed12af0b3ad25a288"
	spell := func(version byte) string { return base58.CheckEncode([]byte("a hash of twenty b.."), version) }
	for _, tc := range []struct{ chain, given, want string }{
		{litecoin, spell(0x05), spell(0x32)},
		{litecoin, " litecoin:" + spell(0x05), spell(0x32)},
		{litecoin, spell(0x32), spell(0x32)},
		{litecoin, spell(0x00), spell(0x00)},
		{litecoin, spell(0xc4), spell(0xc4)},
		{regtest, spell(0xc4), spell(0x3a)},
		{family.BitcoinMainnet, spell(0x05), spell(0x05)},
	} {
		if got := FormOn(tc.chain, tc.given); got != tc.want {
			t.Errorf("%s on %s is %s; want %s", tc.given, tc.chain, got, tc.want)
		}
	}
	for form, want := range map[string]string{spell(0x32): spell(0x05), spell(0x3a): spell(0xc4), spell(0x05): "", spell(0x30): ""} {
		if got, _ := canonical.OlderSpelling(form); got != want {
			t.Errorf("the older spelling of %s is %q; want %q", form, got, want)
		}
	}
}

func TestAdmission(t *testing.T) {
	var listed, withDash, withXRP Admission
	listed.AddChain(family.BitcoinMainnet, family.Bitcoin)
	listed.AddChain("eip155:999999", family.EVM)
	withDash.AddChain("bip122:00000ffd590b1485b3caadc19b22e637", family.Bitcoin)
	withXRP.AddChain("xrpl:0", "xrp")
	for given, want := range map[string][3]bool{
		evm: {true, true, true}, solana: {true, true, true}, "script-" + strings.Repeat("ab", 32): {true, true, true},
		base58.CheckEncode(make([]byte, 20), 0x4c): {false, true, true},
		"rEb8TK3gBgk5auZkwc6sHnwrGVJH8DuaLh":       {false, false, true},
		"#N/A":                                     {false, false, true}, "Total": {false, false, true}, "Ox" + evm[2:]: {false, false, true},
		"0x" + strings.Repeat("ab", 32): {false, false, true}, "über": {false, false, true},
		evm[:41]: {}, "1.2E+47": {},
	} {
		got := [3]bool{listed.Check(given) == nil, withDash.Check(given) == nil, withXRP.Check(given) == nil}
		if got != want {
			t.Errorf("%s is taken %v; want %v", given, got, want)
		}
	}
}

// FuzzForm checks that an address that is taken can be found again by what was stored of it.
func FuzzForm(f *testing.F) {
	for _, tc := range spellings {
		for _, given := range tc.given {
			f.Add(given)
		}
	}
	f.Fuzz(func(t *testing.T, given string) {
		if stored := Bare(given); Check(stored) == nil && Form(stored) != Form(given) {
			t.Errorf("%q is stored as %q, which has the form %q and not %q", given, stored, Form(stored), Form(given))
		}
	})
}
