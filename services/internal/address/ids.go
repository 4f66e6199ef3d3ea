package address

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/internal/family"
)

// Chain returns a chain id's one form.
func Chain(gid string) string {
	if strings.HasPrefix(gid, "tron:") || strings.HasPrefix(gid, "bip122:") {
		namespace, reference, _ := strings.Cut(gid, ":")
		lower := Hash(reference)
		if lower != reference {
			gid = namespace + ":" + lower
		}
	}
	return family.ResolveAlias(gid)
}

// Hash returns the one form of a txid or a block's hash: hex in lower case, base58 as it is.
// It is part of the stored format, since notifications' ids are made from it.
func Hash(hash string) string {
	if isLowerHex(strings.TrimPrefix(hash, "0x")) {
		return hash
	}
	lower := strings.ToLower(hash)
	if lower != hash && isHex(strings.TrimPrefix(lower, "0x")) {
		return lower
	}
	return hash
}

// asset is a CAIP-19 id: <chain>/<namespace>:<reference>, and perhaps /<token>.
type asset struct{ chain, namespace, reference, token string }

func splitAsset(gid string) (a asset) {
	a.chain, gid, _ = strings.Cut(gid, "/")
	a.namespace, gid, _ = strings.Cut(gid, ":")
	a.reference, a.token, _ = strings.Cut(gid, "/")
	return a
}

// Asset returns an asset id's one form, in which its chain and its contract's address have theirs.
func Asset(gid string) string {
	given := splitAsset(gid)
	a := asset{Chain(given.chain), given.namespaceForm(), Hash(Form(given.reference)), Hash(given.token)}
	if a == given {
		return gid
	}
	if a.token != "" {
		a.reference += "/" + a.token
	}
	return a.chain + "/" + a.namespace + ":" + a.reference
}

// AssetChain returns the one form of the chain that an asset is on.
func AssetChain(gid string) string { return Chain(splitAsset(gid).chain) }

// namespaceForm returns the one form of an asset's namespace.
func (a asset) namespaceForm() string {
	if f, known := family.Of(a.chain); known && slices.Contains(f.TokenAliases, a.namespace) {
		return f.ContractAssets[0]
	}
	return a.namespace
}

// CheckAsset names a mistake in the address of an asset's contract.
func CheckAsset(gid string) error {
	a := splitAsset(gid)
	f, _ := family.Of(a.chain)
	if !slices.Contains(f.ContractAssets, a.namespaceForm()) {
		return nil
	}
	if err := Check(a.reference); err != nil {
		return fmt.Errorf("its contract's address %w", err)
	}
	if Family(a.reference) != f.Name {
		return fmt.Errorf("must have the contract's address after %q, as %s chains write it", a.namespace+":", f.Name)
	}
	return nil
}
