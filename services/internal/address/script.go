package address

import (
	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/services/internal/family"
)

// Litecoin first wrote a script's address as Bitcoin does, 3…, and later as M…. The two are one address on Litecoin alone:
// on Bitcoin, 3… holds other coins, which a project that tracks M… never asked about.

// hashBytes is the length of the hash in a base58 address.
const hashBytes = 20

// respelt holds the encodings of the chains with two spellings, by chain id.
var respelt = func() map[string]family.Encoding {
	encodings := map[string]family.Encoding{}
	for _, chain := range family.Chains() {
		if chain.Encoding.OldScriptVersion != 0 {
			encodings[chain.GID] = chain.Encoding
		}
	}
	return encodings
}()

// HasTwoSpellings reports whether FormOn and Form may differ on a chain.
func HasTwoSpellings(chainGID string) bool {
	_, has := respelt[Chain(chainGID)]
	return has
}

// FormOn returns an address's one form on a chain.
func FormOn(chainGID, text string) string {
	form := Form(text)
	encoding, has := respelt[Chain(chainGID)]
	if !has {
		return form
	}
	if newer, ok := changeVersion(form, encoding.OldScriptVersion, encoding.ScriptVersion); ok {
		return newer
	}
	return form
}

// Spellings returns an address's one form, and then any other that is the same address on some chain.
func Spellings(text string) []string {
	form := Form(text)
	if older, has := OlderSpelling(form); has {
		return []string{form, older}
	}
	for gid := range respelt {
		newer := FormOn(gid, form)
		if newer != form {
			return []string{form, newer}
		}
	}
	return []string{form}
}

// OlderSpelling returns the other form under which a project may track the address that FormOn gave.
func OlderSpelling(form string) (string, bool) {
	// Every entry of every block comes here, so most are turned away before any decoding.
	if len(form) != 34 || form[0] != 'M' && form[0] != 'Q' {
		return "", false
	}
	for _, encoding := range respelt {
		if older, ok := changeVersion(form, encoding.ScriptVersion, encoding.OldScriptVersion); ok {
			return older, true
		}
	}
	return "", false
}

func changeVersion(form string, from, to byte) (string, bool) {
	if len(form) > 35 || !isAlphanumeric(form) {
		return "", false
	}
	hash, version, err := base58.CheckDecode(form)
	if err != nil || version != from || len(hash) != hashBytes {
		return "", false
	}
	return base58.CheckEncode(hash, to), true
}
