package address

import (
	"errors"
	"strings"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/chars"
	"github.com/chainbell/chainbell/services/internal/family"
)

// Admission decides what may be tracked, by the chains that are registered. Its zero value takes the addresses of the
// listed chains' families.
type Admission struct {
	// anyText is set by a chain of an outside indexer's family, whose addresses may look like anything.
	anyText bool
	// anyChecksum is set by a chain of the Bitcoin family that is not listed, and so has prefixes of its own.
	anyChecksum bool
}

// AddChain takes note of a registered chain.
func (a *Admission) AddChain(gid, familyName string) {
	if _, known := family.Named(familyName); !known {
		a.anyText = true
	}
	if familyName == family.Bitcoin && !family.ChainOf(gid).IsListed {
		a.anyChecksum = true
	}
}

// Check is [Check] that also refuses text which no registered chain could have as an address.
func (a Admission) Check(text string) error {
	if err := Check(text); err != nil {
		return err
	}
	form := Form(text)
	switch {
	case a.anyText || Family(form) != "" || a.anyChecksum && hasChecksum(form):
		return nil
	case len(form) == 2+canonical.EVMDigits && strings.EqualFold(form[:2], "ox"):
		return errors.New("starts with the letter O where 0x has a zero")
	}
	return errNoAddress
}

var errNoAddress = errors.New("is not an address of any registered chain's family (" + strings.Join(family.Names(), ", ") +
	"); for another family, its indexer must register its chain first")

func hasChecksum(form string) bool {
	if !chars.IsAlphanumeric(form) {
		return false
	}
	_, _, err := base58.CheckDecode(form)
	return err == nil || canonical.IsBech32(form)
}
