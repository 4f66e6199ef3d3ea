package xpub_test

import (
	"crypto/pbkdf2"
	"crypto/sha512"
	"errors"
	"fmt"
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
		{"pkh(" + bip32 + "/2/*)", "p2pkh", 0, 1_000_000_000, must(leaf.Address(&chaincfg.MainNetParams)).String()},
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
		if got := must(must(xpub.Parse(tc.key, tc.addressType, "")).Address(tc.branch, tc.index)); got != tc.want {
			t.Errorf("%.8s… %s %d/%d = %s; want %s", tc.key, tc.addressType, tc.branch, tc.index, got, tc.want)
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
		{bip84, "p2tr", "must be p2wpkh for this key"},
		{bip44, "p2wsh", "must be one for a single key"},
		{secret.String()[:40] + "\n" + secret.String()[40:], "", "private key"},
		{withVersion(secret, "\x01\x9d\x9c\xfe"), "", "private key"},
		// BIP-32's fifth vector: a point that is not on the curve, a parent at depth 0, and an unknown version.
		{"xpub661MyMwAqRbcEYS8w7XLSVeEsBXy79zSzH1J8vCdxAZningWLdN3zgtU6Q5JXayek4PRsn35jii4veMimro1xefsM58PgBMrvdYre8QyULY", "p2pkh", "not a valid"},
		{"xpub661no6RGEX3uJkY4bNnPcw4URcQTrSibUZ4NqJEw5eBkv7ovTwgiT91XX27VbEXGENhYRCf7hyEbWrR3FewATdCEebj6znwMfQkhRYHRLpJ", "p2pkh", "depth of 0"},
		{"DMwo58pR1QLEFihHiXPVykYB6fJmsTeHvyTp7hRThAtCX8CvYzgPcn8XnmdfHPmHJiEDXkTiJTVV9rHEBUem2mwVbbNfvT2MTcAqj3nesx8uBf9", "p2pkh", "a key of Bitcoin"},
	} {
		_, err := xpub.Parse(tc[0], tc[1], "")
		if err == nil || !strings.Contains(err.Error(), tc[2]) || strings.Contains(err.Error(), tc[0][8:30]) || errors.Is(err, xpub.ErrType) != strings.HasPrefix(tc[2], "must") {
			t.Errorf("Parse(%.8s…, %q) = %v; want %q", tc[0], tc[1], err, tc[2])
		}
	}
}

func TestChains(t *testing.T) {
	const (
		bitcoin, litecoin = "bip122:000000000019d6689c085ae165831e93", "bip122:12a765e31ffd4059bada1e25190f6e98"
		regtest, dogecoin = "bip122:0f9188f13cb7b2c71f2a335e3a4fc328", "bip122:1a91e3dace36e2be3bf030a65679fe82"
	)
	public := func(purpose, coin uint32, version, prefix string) string {
		key := withVersion(must(private(purpose, coin).Neuter()), version)
		if !strings.HasPrefix(key, prefix) {
			t.Errorf("the version %x gives %.4s; want %s", version, key, prefix)
		}
		return key
	}
	ltub := public(44, 2, "\x01\x9d\xa4\x62", "Ltub")
	// A want is the start of the first address, or of the chain's error.
	for _, tc := range []struct{ key, addressType, chainGID, want string }{
		{ltub, "p2pkh", "", "L"},
		{ltub, "p2wpkh", litecoin, "ltc1q"},
		{public(49, 2, "\x01\xb2\x6e\xf6", "Mtub"), "", "", "M"},
		{public(44, 1, "\x04\x36\xf6\xe1", "ttub"), "p2wpkh", "", "tltc1q"},
		{public(44, 3, "\x02\xfa\xca\xfd", "dgub"), "", "", "D"},
		{public(44, 1, "\x04\x32\xa9\xa8", "tgub"), "", "", "n"},
		{bip84, "", " bip122:12A765E31FFD4059BADA1E25190F6E98", "ltc1qcr8te4kr609gcawutmrza0j4xv80jy8z"},
		{bip84, "", regtest, "bcrt1qcr8te4kr609gcawutmrza0j4xv80jy8z"},
		{bip44, "", dogecoin, "D"},
		{bip44, "", "eip155:8453", "0x"},
		{bip44, "", "tron:mainnet", "T"},
		{ltub, "p2pkh", bitcoin, "must be a network of Litecoin"},
		{bip49, "", litecoin, "must be a test network"},
		{bip84, "", dogecoin, "must be a chain that has p2wpkh"},
		{bip84, "", "eip155:1", "must be the CAIP-2 id of a chain of the bitcoin family"},
		{bip44, "evm", bitcoin, "must be the CAIP-2 id of a chain of the evm family"},
		{bip84, "", "bip122:" + strings.Repeat("0", 32), "must be a network of Bitcoin, Litecoin or Dogecoin"},
	} {
		account, err := xpub.Parse(tc.key, tc.addressType, tc.chainGID)
		got := fmt.Sprint(err)
		if err == nil {
			got = must(account.First())
		}
		if !strings.HasPrefix(got, tc.want) || err != nil && !errors.Is(err, xpub.ErrChain) {
			t.Errorf("%.4s as %q on %q: %s; want %s", tc.key, tc.addressType, tc.chainGID, got, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(bip84)
	f.Add("[73c5da0a/86h]" + bip86)
	f.Fuzz(func(t *testing.T, value string) {
		if account, err := xpub.Parse(value, "p2wpkh", ""); err == nil && must(account.First()) == "" {
			t.Errorf("%q has no first address", value)
		}
	})
}

func BenchmarkAddress(b *testing.B) {
	account := must(xpub.Parse(bip84, "", ""))
	for index := 0; b.Loop(); index++ {
		must(account.Address(xpub.Receive, index))
	}
}
