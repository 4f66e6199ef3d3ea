package canonical

import (
	"github.com/chainbell/chainbell/internal/chars"
)

// Litecoin first wrote a script's address as Bitcoin does, 3…, and later as M…. The two are one address on Litecoin alone:
// on Bitcoin, 3… holds other coins, which a project that tracks M… never asked about.

// scriptVersions holds, for Litecoin's networks, the bytes that start a script's older and newer address.
var scriptVersions = map[string]struct{ older, newer byte }{
	"bip122:12a765e31ffd4059bada1e25190f6e98": {0x05, 0x32},
	"bip122:4966625a4b2851d9fdee139e56211a0d": {0xc4, 0x3a},
	"bip122:530827f38f93b43ed12af0b3ad25a288": {0xc4, 0x3a},
}

// HasTwoSpellings reports whether OnChain may change an address on a chain.
func HasTwoSpellings(chainGID string) bool {
	_, has := scriptVersions[Chain(chainGID)]
	return has
}

// OnChain takes an address's one form, and returns its one form on a chain.
func OnChain(chainGID, form string) string {
	versions, has := scriptVersions[Chain(chainGID)]
	if !has {
		return form
	}
	if newer, ok := changeVersion(form, versions.older, versions.newer); ok {
		return newer
	}
	return form
}

// OlderSpelling returns the other form under which a project may track the address that OnChain gave.
func OlderSpelling(form string) (string, bool) {
	// Every entry of every block comes here, so most are turned away before any decoding.
	if len(form) != 34 || form[0] != 'M' && form[0] != 'Q' {
		return "", false
	}
	for _, versions := range scriptVersions {
		if older, ok := changeVersion(form, versions.newer, versions.older); ok {
			return older, true
		}
	}
	return "", false
}

// NewerSpelling returns the form that OnChain gives an address on some chain, if that is another.
func NewerSpelling(form string) (string, bool) {
	for _, versions := range scriptVersions {
		if newer, ok := changeVersion(form, versions.older, versions.newer); ok {
			return newer, true
		}
	}
	return "", false
}

func changeVersion(form string, from, to byte) (string, bool) {
	if len(form) > 35 || !chars.IsAlphanumeric(form) {
		return "", false
	}
	hash, ok := decodeBase58(from, form)
	if !ok {
		return "", false
	}
	return encodeBase58(to, hash), true
}
