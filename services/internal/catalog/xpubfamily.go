package catalog

import (
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/internal/family"
)

// HasXpubs reports whether any project has an extended key whose addresses are for a family of chains.
func (c *Catalog) HasXpubs(name string) bool {
	return slices.ContainsFunc(c.Xpubs.All(), func(x *Xpub) bool {
		// Every type of address but these two, which are named for their families, is Bitcoin's.
		return x.AddressType == name || name == family.Bitcoin && x.AddressType != family.EVM && x.AddressType != family.Tron
	})
}

// IsChange reports whether a project's address is on the change branch of an extended key.
func (c *Catalog) IsChange(projectID, address string) bool {
	tracked, _ := c.Addresses.Matching(projectID, address)
	return strings.HasPrefix(tracked.Path, "1/")
}
