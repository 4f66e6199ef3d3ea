package address

import (
	"strings"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/services/internal/family"
)

// IsOn reports whether a chain may have an address, given in its one form on that chain. Nothing is known of an outside
// indexer's family, so its chains may have any.
func IsOn(chain family.Chain, familyName, form string) bool {
	if _, isKnown := family.Named(familyName); !isKnown {
		return true
	}
	of := Family(form)
	switch {
	case familyName != family.Bitcoin:
		return of == familyName
	case !chain.IsListed:
		return of == family.Bitcoin || of == "" && hasChecksum(form)
	case of != family.Bitcoin:
		return false
	case isScriptName(form):
		return true
	case isSegwit(form):
		return chain.Encoding.SegwitPrefix != "" && strings.HasPrefix(form, chain.Encoding.SegwitPrefix)
	}
	_, version, _ := base58.CheckDecode(form) // Family has checked it.
	return version == chain.Encoding.KeyVersion || version == chain.Encoding.ScriptVersion
}
