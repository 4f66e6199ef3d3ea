package canonical

import (
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/chars"
)

var tronMainnetAliases = []string{"tron:728126428", "tron:0x2b6653dc"}

// Chain returns a chain id's one form.
func Chain(gid string) string {
	if strings.HasPrefix(gid, "tron:") || strings.HasPrefix(gid, "bip122:") {
		namespace, reference, _ := strings.Cut(gid, ":")
		lower := Hash(reference)
		if lower != reference {
			gid = namespace + ":" + lower
		}
	}
	if slices.Contains(tronMainnetAliases, gid) {
		return "tron:mainnet"
	}
	return gid
}

// Hash returns the one form of a txid or a block's hash: hex in lower case, base58 as it is.
// It is part of the stored format, since notifications' ids are made from it.
func Hash(hash string) string {
	if chars.IsLowerHex(strings.TrimPrefix(hash, "0x")) {
		return hash
	}
	lower := strings.ToLower(hash)
	if lower != hash && chars.IsHex(strings.TrimPrefix(lower, "0x")) {
		return lower
	}
	return hash
}

// AssetID is a CAIP-19 id: <chain>/<namespace>:<reference>, and perhaps /<token>.
type AssetID struct{ Chain, Namespace, Reference, Token string }

// SplitAsset leaves the parts as they are spelled.
func SplitAsset(gid string) (a AssetID) {
	a.Chain, gid, _ = strings.Cut(gid, "/")
	a.Namespace, gid, _ = strings.Cut(gid, ":")
	a.Reference, a.Token, _ = strings.Cut(gid, "/")
	return a
}

// Asset returns an asset id's one form, in which its chain and its contract's address have theirs.
func Asset(gid string) string {
	given := SplitAsset(gid)
	a := AssetID{Chain(given.Chain), given.NamespaceForm(), Hash(Address(given.Reference)), Hash(given.Token)}
	if a == given {
		return gid
	}
	if a.Token != "" {
		a.Reference += "/" + a.Token
	}
	return a.Chain + "/" + a.Namespace + ":" + a.Reference
}

// AssetChain returns the one form of the chain that an asset is on.
func AssetChain(gid string) string { return Chain(SplitAsset(gid).Chain) }

// NamespaceForm returns the one form of an asset's namespace.
func (a AssetID) NamespaceForm() string {
	chainNamespace, _, _ := strings.Cut(a.Chain, ":")
	if chainNamespace == "eip155" && a.Namespace == "bep20" {
		return "erc20"
	}
	return a.Namespace
}
