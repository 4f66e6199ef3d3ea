package address

import (
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/chars"
)

// The words that block explorers put before an address and before a txid. A token's page is no wallet's, so it is not here.
var (
	addressPages     = []string{"address", "addresses", "account", "accounts"}
	transactionPages = []string{"tx", "txs", "transaction", "transactions"}
)

// InLink returns the address or the txid whose page on a block explorer a link is. Both are empty for any other text.
func InLink(text string) (address, txid string) {
	link, err := url.Parse(chars.Trim(text))
	if err != nil || link.Scheme != "https" && link.Scheme != "http" {
		return "", ""
	}
	// Tronscan keeps its path after the #.
	fragment, _, _ := strings.Cut(link.Fragment, "?")
	var page string
	for part := range strings.SplitSeq(link.Path+"/"+fragment, "/") {
		switch {
		case slices.Contains(addressPages, part) || slices.Contains(transactionPages, part):
			page = part
		// A chain's short name may stand between.
		case page == "" || len(part) < minInLink:
		case slices.Contains(addressPages, page):
			return part, ""
		default:
			return "", part
		}
	}
	return "", ""
}

// minInLink is longer than a chain's name, and shorter than any address.
const minInLink = 24
