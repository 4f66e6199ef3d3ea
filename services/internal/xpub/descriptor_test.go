package xpub_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil"
	"github.com/btcsuite/btcd/chaincfg"

	"github.com/chainbell/chainbell/services/internal/xpub"
)

// The keys of the vectors in BIP-382, 383 and 389.
const (
	keyA = "xpub6ERApfZwUNrhLCkDtcHTcxd75RbzS1ed54G1LkBUHQVHQKqhMkhgbmJbZRkrgZw4koxb5JaHWkY4ALHY2grBGRjaDMzQLcgJvLJuZZvRcEL"
	keyB = "xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9fq9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y"
	keyC = "xpub69H7F5d8KSRgmmdJg2KhpAK8SR3DjMwAdkxj3ZuxV27CprR9LgpeyGmXUbC6wb7ERfvrnKZjXoUmmDznezpbZb7ap6r1D3tgFxHmwMkQTPH"
)

func TestDescriptorVectors(t *testing.T) {
	mainnet := &chaincfg.MainNetParams
	ofKeyHash := func(hash string) string {
		return must(btcutil.NewAddressWitnessPubKeyHash(must(hex.DecodeString(hash)), mainnet)).String()
	}
	// BIP-383 publishes the bare script.
	script := sha256.Sum256(must(hex.DecodeString("5221025d5fc65ebb8d44a5274b53bac21ff8307fec2334a32df05553459f8b1f7fe1b6" +
		"2102fbd47cc8034098f0e6a94c6aeee8528abf0a2153a5d8e46d325b7284c046784652ae")))
	multisig := must(btcutil.NewAddressWitnessScriptHash(script[:], mainnet)).String()
	for _, tc := range []struct {
		descriptor    string
		branch, index int
		want          string
	}{
		{"wpkh([ffffffff/13']" + keyC + "/1/2/*)", 0, 0, ofKeyHash("326b2249e3a25d5dc60935f044ee835d090ba859")},
		{"wpkh([ffffffff/13h]" + keyC + "/<1;3>/2/*)", 0, 2, ofKeyHash("1fa798efd1cbf95cebf912c031b8a4a6e9fb9f27")},
		{"wpkh(" + keyC + "/<3;1>/2/*)", 1, 1, ofKeyHash("af0bd98abc2f2cae66e36896a39ffe2d32984fb7")},
		{"wsh(sortedmulti(2," + keyA + "/*," + keyB + "/0/0/*))", 0, 0, multisig},
		{"wsh(sortedmulti(2, " + keyB + "/0/<7;0>/*,\n  " + keyA + "/*))", 1, 0, multisig},
		{"pkh(" + bip44 + "/0/*)", 0, 0, "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA"},
		{"sh(wpkh(" + bip49 + "/0/*))", 0, 0, "2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"},
		{"wpkh(" + bip84 + "/1/*)", 1, 0, "bc1q8c6fshw2dlwun7ekn9qwf37cu2rn755upcp6el"},
		{`"tr([73c5da0a/86'/0'/0']` + bip86 + `/<0;1>/*)"`, 1, 0, "bc1p3qkhfews2uk44qtvauqyr2ttdsw7svhkl9nkm9s9c3x4ax5h60wqwruhk7"},
	} {
		// What is stored has a checksum, and must read the same.
		stored := must(xpub.Parse(tc.descriptor, "", "")).Value
		if got := must(must(xpub.Parse(stored, "", "")).Address(tc.branch, tc.index)); got != tc.want {
			t.Errorf("%s at %d/%d = %s; want %s", stored, tc.branch, tc.index, got, tc.want)
		}
	}
}

func TestADescriptorHasTheBranchesThatItNames(t *testing.T) {
	for path, want := range map[string][]int{"/0/*": {0}, "/*": {0}, "/1/*": {1}, "/1/1/*": {0}, "/<0;1>/*": {0, 1}} {
		if got := must(xpub.Parse("wpkh("+keyA+path+")", "", "")).Branches(); !slices.Equal(got, want) {
			t.Errorf("%s has the branches %v; want %v", path, got, want)
		}
	}
}

func TestAnyOneTypingMistakeIsCaught(t *testing.T) {
	sound := must(xpub.Parse("wsh(multi(1,[deadbeef/48h]"+keyA+"/0/*,"+keyB+"/0/*))", "", "")).Value
	for i := range len(sound) {
		for _, typed := range []string{"2", "q", ""} {
			if mistyped := sound[:i] + typed + sound[i+1:]; mistyped != sound {
				if _, err := xpub.Parse(mistyped, "", ""); err == nil {
					t.Errorf("%s was accepted", mistyped)
				}
			}
		}
	}
}

func TestDescriptorRefusals(t *testing.T) {
	const wif = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1" // BIP-380's
	keys := strings.NewReplacer("@A", keyA, "@B", keyB, "@T", bip49)
	for descriptor, want := range map[string]string{
		"wpkh(@A/0/*)#":                          "checksum",
		"wpkh(@A/0/*)#89f8spxm":                  "checksum",
		"wpkh(@A/0/*)#89f8spxm wpkh(@A/1/*)":     "one descriptor",
		"wpkh([deadbeef/84’]@A/0/*)":             "character",
		"wpkh(" + wif + ")":                      "private key",
		"wsh(multi(1,@A/0/*," + wif + "))":       "private key",
		"wpkh(@A/0h/*)":                          "hardened",
		"wpkh(@A/0/*')":                          "hardened",
		"wpkh(@A)":                               "path to its addresses",
		"wpkh(@A/0/5)":                           "path to its addresses",
		"wpkh(@A/2147483648/*)":                  "path to its addresses",
		"wpkh(@A/1aa/*)":                         "path to its addresses",
		"wpkh(@A/0>/*)":                          "path to its addresses",
		"wpkh(@A/<0/*)":                          "path to its addresses",
		"wpkh(@A/0/0/0/0/0/0/0/0/0/*)":           "8 steps",
		"wpkh(@A/<>/*)":                          "two different",
		"wpkh(@A/<0;>/*)":                        "two different",
		"wpkh(@A/<0;0>/*)":                       "two different",
		"wpkh(@A/<0;1;2>/*)":                     "two different",
		"wpkh(@A/<0;1>/<2;3>/*)":                 "one step",
		"wpkh([deadbef/0h]@A/0/*)":               "origin",
		"wpkh([deadbeef/0H]@A/0/*)":              "origin",
		"wpkh([deadbeef/<0;1>]@A/0/*)":           "origin",
		"wpkh([aaaaaaaa][aaaaaaaa]@A/0/*)":       "origin",
		"wpkh(" + strings.Repeat("02", 33) + ")": "single key",
		"wpkh(@A/0/*":                            "of the form",
		"wpkh(@A/0/*,@B/0/*)":                    "of the form",
		"wsh(wpkh(@A/0/*))":                      "of the form",
		"sh(multi(1,@A/0/*))":                    "of the form",
		"combo(@A/0/*)":                          "of the form",
		"tr(@A/0/*,pk(@B/0/*))":                  "no scripts",
		"wsh(multi(0,@A/0/*))":                   "threshold",
		"wsh(multi(3,@A/0/*,@B/0/*))":            "threshold",
		"wsh(multi(@A/0/*,@B/0/*))":              "threshold",
		"wsh(multi(1,@A/0/*,@T/0/*))":            "different networks",
		fmt.Sprintf("wsh(multi(1%s))", strings.Repeat(",@A/0/*", 21)): "20 keys",
	} {
		_, err := xpub.Parse(keys.Replace(descriptor), "", "")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", descriptor, err, want)
		}
	}
}

// A descriptor is refused without being quoted, or has addresses and is stored in a form that reads the same.
func FuzzDescriptor(f *testing.F) {
	f.Add("wpkh([73c5da0a/84h/0h/0h]@/<0;1>/*)")
	f.Add("sh(wsh(sortedmulti(2,@/0/*,@/1/2/*)))")
	f.Add("tr(@/1/*)#89f8spxm")
	f.Fuzz(func(t *testing.T, text string) {
		// No mutation would keep a key's own checksum.
		account, err := xpub.Parse(strings.ReplaceAll(text, "@", keyA), "", "")
		if err != nil {
			if strings.Contains(err.Error(), keyA[4:20]) {
				t.Errorf("the error quotes the key: %v", err)
			}
			return
		}
		again, err := xpub.Parse(account.Value, account.Type, account.ChainGID)
		if err != nil || again.Value != account.Value || must(again.First()) != must(account.First()) {
			t.Errorf("%s is stored as %s: %v", text, account.Value, err)
		}
	})
}
