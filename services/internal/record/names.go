package record

import (
	"strings"

	"github.com/chainbell/chainbell/internal/chars"
)

// The characters of CAIP ids.
var (
	namespaceChars = chars.Of(chars.Digits + chars.Lower + "-")
	chainChars     = chars.Of(chars.Digits + chars.Lower + chars.Upper + "-_")
	assetChars     = chars.Of(chars.Digits + chars.Lower + chars.Upper + "-_.%/")
)

// IsChainGID reports whether gid is a CAIP-2 chain id.
func IsChainGID(gid string) bool { return isPair(gid, 32, chainChars) }

// IsAssetGID reports whether gid is a CAIP-19 asset id.
func IsAssetGID(gid string) bool {
	chain, asset, _ := strings.Cut(gid, "/")
	return IsChainGID(chain) && isPair(asset, 128+79, assetChars)
}

// isPair reports whether text is a CAIP namespace, a colon and a reference.
func isPair(text string, maxReference int, referenceChars *chars.Set) bool {
	namespace, reference, _ := strings.Cut(text, ":")
	return 3 <= len(namespace) && len(namespace) <= 8 && len(reference) <= maxReference &&
		namespaceChars.Spell(namespace) && referenceChars.Spell(reference)
}
