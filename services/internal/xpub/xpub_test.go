package xpub_test

import (
	"crypto/pbkdf2"
	"crypto/sha512"
	"errors"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg"

	"github.com/chainbell/chainbell/services/internal/xpub"
)

// The accounts of the mnemonic that BIP-49, 84 and 86 use for their vectors.
const (
	bip44 = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"
	bip49 = "upub5EFU65HtV5TeiSHmZZm7FUffBGy8UKeqp7vw43jYbvZPpoVsgU93oac7Wk3u6moKegAEWtGNF8DehrnHtv21XXEMYRUocHqguyjknFHYfgY"
	bip84 = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"
	bip86 = "xpub6BgBgsespWvERF3LHQu6CnqdvfEvtMcQjYrcRzx53QJjSxarj2afYWcLteoGVky7D3UKDP9QyrLprQ3VCECoY49yfdDEHGCtMMj92pReUsQ"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// private is that mnemonic's key at m/purpose'/coin'/0'.
func private(purpose, coin uint32) *hdkeychain.ExtendedKey {
	seed := must(pbkdf2.Key(sha512.New, strings.Repeat("abandon ", 11)+"about", []byte("mnemonic"), 2048, 64))
	key := must(hdkeychain.NewMaster(seed, &chaincfg.MainNetParams))
	for _, index := range []uint32{purpose, coin, 0} {
		key = must(key.Derive(hdkeychain.HardenedKeyStart + index))
	}
	return key
}

func withVersion(key *hdkeychain.ExtendedKey, version string) string {
	return must(key.CloneWithVersion([]byte(version))).String()
}

func TestPublishedVectors(t *testing.T) {
	// BIP-32's first vector goes on from m/0H/1/2H with /2/1000000000.
	leaf := must(hdkeychain.NewKeyFromString("xpub6H1LXWLaKsWFhvm6RVpEL9P4KfRZSW7abD2ttkWP3SSQvnyA8FSVqNTEcYFgJS2UaFcxupHiYkro49S8yGasTvXEYBVPamhGW6cFJodrTHy"))
	const bip32 = "xpub6D4BDPcP2GT577Vvch3R8wDkScZWzQzMMUm3PWbmWvVJrZwQY4VUNgqFJPMM3No2dFDFGTsxxpG5uJh7n7epu4trkrX7x7DogT5Uv6fcLW5"
	for _, tc := range []struct {
		key, addressType string
		branch, index    int
		want             string
	}{
		{bip32, "p2pkh", 2, 1_000_000_000, must(leaf.Address(&chaincfg.MainNetParams)).String()},
		{bip44, "p2pkh", 0, 0, "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA"},
		{bip49, "", 0, 0, "2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"},
		{withVersion(must(private(49, 0).Neuter()), "\x04\x9d\x7c\xb2"), "", 0, 0, "37VucYSaXLCAsxYyAPfbSi9eh4iEcbShgf"},
		{bip84, "", 0, 0, "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"},
		{" [73c5da0a/84h/0h/0h]" + bip84 + "\u200b\n", "p2wpkh", 0, 1, "bc1qnjg0jd8228aq7egyzacy8cys3knf9xvrerkf9g"},
		{bip84, "", 1, 0, "bc1q8c6fshw2dlwun7ekn9qwf37cu2rn755upcp6el"},
		{bip86, "p2tr", 0, 0, "bc1p5cyxnuxmeuwuvkwfem96lqzszd02n6xdcjrs20cac6yqjjwudpxqkedrcr"},
		{bip86, "p2tr", 0, 1, "bc1p4qhjn9zdvkux4e44uhx8tc55attvtyu358kutcqkudyccelu0was9fqzwh"},
		{bip86, "p2tr", 1, 0, "bc1p3qkhfews2uk44qtvauqyr2ttdsw7svhkl9nkm9s9c3x4ax5h60wqwruhk7"},
		{must(private(44, 60).Neuter()).String(), "evm", 0, 0, "0x9858EfFD232B4033E47d90003D41EC34EcaEda94"},
		{must(private(44, 195).Neuter()).String(), "tron", 0, 0, "TUEZSdKsoDHQMeZwihtdoBiN46zxhGWYdH"},
	} {
		if got := must(must(xpub.Parse(tc.key, tc.addressType)).Addresses(tc.branch, tc.index, tc.index+1)); got[0] != tc.want {
			t.Errorf("%.8s… %s %d/%d = %s; want %s", tc.key, tc.addressType, tc.branch, tc.index, got[0], tc.want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	secret := private(84, 0)
	for _, tc := range [][3]string{
		{secret.String(), "p2pkh", "private key"},
		{secret.String()[:100], "", "private key"},
		{"wpkh(" + secret.String() + "/0/*)", "", "private key"},
		{withVersion(secret, "\x04\x88\xb2\x1e"), "p2pkh", "private key"},
		{withVersion(must(secret.Neuter()), "\x02\xaa\x7e\xd3"), "", "multisig"},
		{strings.ToLower(bip84), "", "typing mistake"},
		{bip84 + "/0/*", "", "alone"},
		{strings.Repeat("abandon ", 11) + "about", "", "alone"},
		{bip44, "", "must be given"},
		{bip84, "p2tr", "must be p2wpkh for a zpub"},
	} {
		_, err := xpub.Parse(tc[0], tc[1])
		if err == nil || !strings.Contains(err.Error(), tc[2]) || strings.Contains(err.Error(), tc[0][8:30]) || errors.Is(err, xpub.ErrType) != strings.HasPrefix(tc[2], "must") {
			t.Errorf("Parse(%.8s…, %q) = %v; want %q", tc[0], tc[1], err, tc[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(bip84)
	f.Add("[73c5da0a/86h]" + bip86)
	f.Fuzz(func(t *testing.T, value string) {
		if account, err := xpub.Parse(value, "p2wpkh"); err == nil && len(must(account.Addresses(0, 0, 1))) != 1 {
			t.Errorf("%q has no first address", value)
		}
	})
}

func BenchmarkAThousandAddresses(b *testing.B) {
	account, err := xpub.Parse("xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj", xpub.P2WPKH)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := account.Addresses(0, 0, 1000); err != nil {
			b.Fatal(err)
		}
	}
}
