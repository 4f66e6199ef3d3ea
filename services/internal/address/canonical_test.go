package address

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/family"
)

// Package canonical can't import the registry, so a chain that is added there may need a line in it too.
func TestCanonicalKnowsEveryListedChain(t *testing.T) {
	for _, f := range family.All() {
		if got := canonical.Unwrap(f.Namespace + ":1:account"); got != "account" {
			t.Errorf("an account id of %s gives %q", f.Name, got)
		}
	}
	hash := make([]byte, canonical.HashBytes)
	for _, chain := range family.Chains() {
		for _, gid := range slices.Concat(chain.Aliases, []string{chain.GID}) {
			if got := canonical.Chain(gid); got != chain.GID {
				t.Errorf("%s gives %s, want %s", gid, got, chain.GID)
			}
		}
		encoding := chain.Encoding
		if got := canonical.FoldCase(strings.ToUpper(encoding.SegwitPrefix)); got != encoding.SegwitPrefix {
			t.Errorf("%s: its prefix in capitals gives %q", chain.Name, got)
		}
		hasTwo := encoding.OldScriptVersion != 0
		got := canonical.OnChain(chain.GID, base58.CheckEncode(hash, encoding.OldScriptVersion))
		if canonical.HasTwoSpellings(chain.GID) != hasTwo || hasTwo && got != base58.CheckEncode(hash, encoding.ScriptVersion) {
			t.Errorf("%s: an older script's address gives %s", chain.Name, got)
		}
	}
}

func TestCanonicalChecksumsAreBtcutils(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	mistype := func(text string) string {
		at := random.IntN(len(text))
		typo := string(rune(' ' + random.IntN(96)))
		return []string{text, "1" + text, text[:at] + typo + text[at+1:], text[:at] + text[at+1:]}[random.IntN(4)]
	}
	for range 5000 {
		hash, words := make([]byte, canonical.HashBytes), make([]byte, random.IntN(60))
		for i := range hash {
			hash[i] = byte(random.IntN(256))
		}
		for i := range words {
			words[i] = byte(random.IntN(32))
		}
		older := mistype(base58.CheckEncode(hash, 0x05))
		var want string
		payload, version, err := base58.CheckDecode(older)
		if err == nil && version == 0x05 && len(payload) == len(hash) {
			want = base58.CheckEncode(payload, 0x32)
		}
		if got, _ := canonical.NewerSpelling(older); got != want {
			t.Fatalf("%q gives %q, want %q", older, got, want)
		}
		encode := []func(string, []byte) (string, error){bech32.Encode, bech32.EncodeM}[random.IntN(2)]
		segwit, err := encode("bc", words)
		if err != nil {
			t.Fatal(err)
		}
		segwit = strings.ToLower(mistype(segwit))
		if _, _, err := bech32.DecodeNoLimit(segwit); canonical.IsBech32(segwit) != (err == nil) {
			t.Fatalf("%q is judged otherwise than by btcutil (%v)", segwit, err)
		}
	}
}
