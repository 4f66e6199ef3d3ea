// Package address gives each address, asset, chain and hash its one form, in which two spellings of the same thing are
// equal, and names the mistakes that people make in them. Matching, the API and the console all use it.
package address

import (
	"encoding/hex"
	"net/url"
	"strings"
	"unicode"

	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/chainbell/chainbell/services/internal/family"
)

// evmDigits is the length of an EVM address in hex. Tron's hex form has its version in front.
const evmDigits = 40

// Form returns an address's one form: bare, with hex and bech32 in lower case and base58 as it is.
// Text that it doesn't recognise is only trimmed.
func Form(text string) string {
	if len(text) == 2+evmDigits && strings.HasPrefix(text, "0x") && isLowerHex(text[2:]) {
		return text
	}
	// A full Bitcoin or Tron block names thousands of these, which are base58 and so stay as they are.
	if (len(text) == 33 || len(text) == 34) && strings.IndexByte("13T", text[0]) >= 0 && isAlphanumeric(text) {
		return text
	}
	bare := Bare(text)
	lower := strings.ToLower(bare)
	if lower == bare || isHexName(lower) || isBech32(lower) ||
		(family.HasSegwitPrefix(lower) || strings.HasPrefix(lower, "bitcoincash:")) && bare == strings.ToUpper(bare) {
		return lower
	}
	return bare
}

// Bare returns the address as wallets show it, in the letter case that it was given: with no link or invisible
// characters around it, with an EVM address's 0x, and with a Tron address in base58.
func Bare(text string) string {
	bare := trim(text)
	if strings.IndexByte(bare, ':') >= 0 {
		bare = unwrap(bare)
	}
	switch {
	case len(bare) == evmDigits && isHex(bare):
		return "0x" + bare
	case len(bare) == 2+evmDigits && strings.HasPrefix(bare, "41") && isHex(bare):
		account, _ := hex.DecodeString(bare[2:]) // It is hex.
		return base58.CheckEncode(account, family.TronVersion)
	}
	return bare
}

// trim also takes off the invisible characters that come along when text is copied from a page.
func trim(text string) string { return strings.TrimFunc(text, isInvisible) }

func isInvisible(r rune) bool {
	return r <= ' ' ||
		r > '~' &&
			unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// unwrap takes the address out of a payment link, an account id or a block explorer's link.
func unwrap(text string) string {
	linked, _ := InLink(text)
	if linked != "" {
		return linked
	}
	path, query, _ := strings.Cut(text, "?")
	scheme, _, _ := strings.Cut(path, ":")
	target := strings.TrimPrefix(trim(path[strings.LastIndexByte(path, ':')+1:]), "//")
	// Other schemes stay, since some addresses hold a colon.
	if !family.IsLinkScheme(strings.ToLower(scheme)) {
		// Safe and other wallets put a short name of the chain in front (EIP-3770).
		if isEVM(target) && query == "" && strings.Count(path, ":") == 1 {
			return target
		}
		return text
	}
	target, function, _ := strings.Cut(target, "/")
	if function != "" {
		// A link that calls a token's contract names the contract first, and the payee as a parameter (EIP-681).
		parameters, _ := url.ParseQuery(query) // What can't be read is left out, and so is refused as empty.
		return parameters.Get("address")
	}
	target, _, _ = strings.Cut(strings.TrimPrefix(target, "pay-"), "@")
	return target
}

func isEVM(text string) bool { return len(text) == 2+evmDigits && has0x(text) && isHex(text[2:]) }

// isHexName leaves out short text with no 0x, which may be base58 that happens to use no other letters.
func isHexName(text string) bool {
	return has0x(text) && isHex(text[2:]) || len(text) >= evmDigits && isHex(text)
}

// isBech32 goes by the checksum, which a base58 address passes about once in a billion.
func isBech32(lower string) bool {
	// Nearly all base58 fails this, far sooner than it would fail the checksum.
	at := strings.LastIndexByte(lower, '1')
	if at < 1 || strings.ContainsAny(lower[at:], "bio") {
		return false
	}
	_, _, err := bech32.DecodeNoLimit(lower)
	return err == nil
}

func has0x(text string) bool { return strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") }
