package record

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const (
	hexDigits     = "0123456789abcdefABCDEF"
	bech32Charset = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
)

var (
	// bech32Prefixes start addresses that are folded even when their checksum is wrong.
	bech32Prefixes = []string{"bc1", "tb1", "bcrt1", "ltc1", "tltc1", "bitcoincash:"}
	addressShape   = regexp.MustCompile(`^([a-zA-Z]+:)?[0-9a-zA-Z]{20,128}$`)
)

// NormalAddress returns the spelling by which addresses compare: hex and bech32 in lower case, base58 as it is.
func NormalAddress(address string) string {
	lower := strings.ToLower(address)
	switch {
	case lower == address:
	case has0x(lower) && isHex(lower[2:]), len(lower) >= 40 && isHex(lower), hasBech32Checksum(lower):
	case address == strings.ToUpper(address) && slices.ContainsFunc(bech32Prefixes, func(p string) bool { return strings.HasPrefix(lower, p) }):
	default:
		return address
	}
	return lower
}

// NormalHash returns the spelling by which txids and block hashes compare: hex in lower case, base58 as it is.
func NormalHash(hash string) string {
	if lower := strings.ToLower(hash); lower != hash && isHex(strings.TrimPrefix(lower, "0x")) {
		return lower
	}
	return hash
}

// NormalAsset returns the spelling by which asset ids compare: a hex reference in lower case.
func NormalAsset(gid string) string {
	if strings.ToLower(gid) == gid {
		return gid
	}
	at := strings.LastIndexByte(gid, ':') + 1
	reference, token, hasToken := strings.Cut(gid[at:], "/")
	if hasToken {
		token = "/" + NormalHash(token)
	}
	return gid[:at] + NormalHash(reference) + token
}

// CheckAddress refuses what can't be an address on any family of chain, which is mostly a typing or pasting error.
func CheckAddress(address string) error {
	switch {
	case address == "":
		return errors.New("is empty")
	case has0x(strings.ToLower(address)):
		if len(address) != 42 || !isHex(address[2:]) {
			return errors.New("must have 40 hex digits after 0x")
		}
	case !addressShape.MatchString(address):
		return errors.New("must be a hex, bech32 or base58 address")
	}
	return nil
}

// IsChainGID reports whether gid is a CAIP-2 chain id.
func IsChainGID(gid string) bool { return isPair(gid, 32, "-_") }

// IsAssetGID reports whether gid is a CAIP-19 asset id.
func IsAssetGID(gid string) bool {
	chain, asset, _ := strings.Cut(gid, "/")
	return IsChainGID(chain) && isPair(asset, 128+79, "-_.%/")
}

// isPair reports whether text is a CAIP namespace, a colon and a reference.
func isPair(text string, maxReference int, punctuation string) bool {
	namespace, reference, _ := strings.Cut(text, ":")
	if len(namespace) < 3 || len(namespace) > 8 || len(reference) == 0 || len(reference) > maxReference {
		return false
	}
	for _, c := range []byte(namespace) {
		if !isLowerOrDigit(c) && c != '-' {
			return false
		}
	}
	for _, c := range []byte(reference) {
		if !isLowerOrDigit(c) && (c < 'A' || c > 'Z') && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return true
}

func isLowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

func has0x(lower string) bool { return strings.HasPrefix(lower, "0x") }

func isHex(text string) bool { return text != "" && strings.Trim(text, hexDigits) == "" }

// hasBech32Checksum applies the check of BIP 173 and BIP 350. A base58 address passes it about once in a billion.
func hasBech32Checksum(lower string) bool {
	at := strings.LastIndexByte(lower, '1')
	if at < 1 || len(lower)-at <= 6 {
		return false
	}
	sum := uint32(1)
	feed := func(value byte) {
		top := sum >> 25
		sum = sum&0x1ffffff<<5 ^ uint32(value)
		for i, generator := range [...]uint32{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			sum ^= generator * (top >> i & 1)
		}
	}
	for _, c := range []byte(lower[:at]) {
		feed(c >> 5)
	}
	feed(0)
	for _, c := range []byte(lower[:at]) {
		feed(c & 31)
	}
	for _, c := range []byte(lower[at+1:]) {
		value := strings.IndexByte(bech32Charset, c)
		if value < 0 {
			return false
		}
		feed(byte(value))
	}
	return sum == 1 || sum == 0x2bc830a3
}
