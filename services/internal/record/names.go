package record

import "strings"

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
