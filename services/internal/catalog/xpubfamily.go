package catalog

import (
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/internal/xpub"
)

// HasXpubs reports whether any project has an extended key whose addresses are for a family of chains.
func (c *Catalog) HasXpubs(name string) bool {
	return slices.ContainsFunc(c.Xpubs.All(), func(x *Xpub) bool { return xpub.FamilyOf(x.AddressType) == name })
}

// IsChange reports whether a project's address is on the change branch of an extended key.
func (c *Catalog) IsChange(projectID, address string) bool {
	return strings.HasPrefix(c.Addresses.LatelyMatching(projectID, address).Path, "1/")
}
