// Package canonical gives each address, asset, chain and hash its one form, in which two spellings of the same thing are
// equal. Chainbell and its receivers both make a deposit's key from these, so it keeps to the standard library.
package canonical

import (
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/chars"
)

// EVMDigits is the length of an EVM address in hex. Tron's hex form has its version in front.
const EVMDigits = 40

// TronVersion starts every Tron address.
const TronVersion = 0x41

var (
	// linkSchemes start the families' payment links and account ids.
	linkSchemes = []string{"ethereum", "eth", "eip155", "bitcoin", "bip122", "litecoin", "dogecoin", "solana", "tron"}
	// caselessPrefixes start addresses that may be written all in capitals.
	caselessPrefixes = []string{"bc1", "tb1", "bcrt1", "ltc1", "tltc1", "rltc1", "bitcoincash:"}
)

// Address returns an address's one form: bare, with hex and bech32 in lower case and base58 as it is.
// Text that it doesn't recognise is only trimmed.
func Address(text string) string {
	if len(text) == 2+EVMDigits && strings.HasPrefix(text, "0x") && chars.IsLowerHex(text[2:]) {
		return text
	}
	// A full Bitcoin or Tron block names thousands of these, which are base58 and so stay as they are.
	if (len(text) == 33 || len(text) == 34) && strings.IndexByte("13T", text[0]) >= 0 && chars.IsAlphanumeric(text) {
		return text
	}
	return FoldCase(Respell(Unwrap(text)))
}

// FoldCase is the last step of Address: it lowers the case where that means nothing.
func FoldCase(bare string) string {
	lower := strings.ToLower(bare)
	if lower == bare || isHexName(lower) || IsBech32(lower) ||
		hasCaselessPrefix(lower) && bare == strings.ToUpper(bare) {
		return lower
	}
	return bare
}

// Respell gives an EVM address its 0x, and writes a Tron address in base58.
func Respell(bare string) string {
	switch {
	case len(bare) == EVMDigits && chars.IsHex(bare):
		return "0x" + bare
	case len(bare) == 2+EVMDigits && strings.HasPrefix(bare, "41") && chars.IsHex(bare):
		account, _ := hex.DecodeString(bare[2:]) // It is hex.
		return encodeBase58(TronVersion, account)
	}
	return bare
}

// Unwrap trims an address, and takes it out of a payment link or an account id.
func Unwrap(text string) string {
	text = chars.Trim(text)
	if strings.IndexByte(text, ':') < 0 {
		return text
	}
	path, query, _ := strings.Cut(text, "?")
	scheme, _, _ := strings.Cut(path, ":")
	target := strings.TrimPrefix(chars.Trim(path[strings.LastIndexByte(path, ':')+1:]), "//")
	// Other schemes stay, since some addresses hold a colon.
	if !slices.Contains(linkSchemes, strings.ToLower(scheme)) {
		// Safe and other wallets put a short name of the chain in front (EIP-3770).
		if IsEVM(target) && query == "" && strings.Count(path, ":") == 1 {
			return target
		}
		return text
	}
	target, function, _ := strings.Cut(target, "/")
	if function != "" {
		// A link that calls a token's contract names the contract first, and the payee as a parameter (EIP-681).
		parameters, _ := url.ParseQuery(query) // What can't be read is left out, and so is refused as empty.
		payee := chars.Trim(parameters.Get("address"))
		if strings.Contains(payee, ":") {
			return ""
		}
		return payee
	}
	target, _, _ = strings.Cut(strings.TrimPrefix(target, "pay-"), "@")
	return chars.Trim(target)
}

// IsEVM is true of an EVM address with its 0x.
func IsEVM(text string) bool {
	return len(text) == 2+EVMDigits && chars.Has0x(text) && chars.IsHex(text[2:])
}

// isHexName leaves out short text with no 0x, which may be base58 that happens to use no other letters.
func isHexName(text string) bool {
	return chars.Has0x(text) && chars.IsHex(text[2:]) || len(text) >= EVMDigits && chars.IsHex(text)
}

func hasCaselessPrefix(lower string) bool {
	return slices.ContainsFunc(caselessPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) })
}
