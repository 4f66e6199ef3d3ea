package form

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
)

// formWords gives the forms' own words for the API's names that its messages mention.
var formWords = map[string]string{
	"filter.chain_gids": "“Chains”", "filter.asset_gids": "“Assets”", "filter.addresses": "“Addresses”",
	"filter.entry_kinds": "“Kinds of movement”", "filter.direction": "“Direction”", "filter.event_types": "“Event types”",
	"filter.min_amount": "“Least amount”", "filter.min_amounts": "“Least amount”", "after_blocks": "“Blocks on top of its own”",
	"client_certificate": "“Client certificate”", "client_key": "“Client key”", "token_url": "“Token URL”",
	"from_height": "“First block”", "to_height": "“Last block”", "address_type": "“Type of address”", "gap_limit": "“Gap limit”",
	"native_transfer": "“Coin transfers”", "internal_transfer": "“Coins sent by a contract”",
	"token_transfer": "“Token transfers”", "nft_transfer": "“NFT transfers”",
}

var (
	apiName = regexp.MustCompile(`\b[a-z]+(?:[._][a-z]+)+\b`)
	// warnedField is the field that starts a warning, with the place in it.
	warnedField = regexp.MustCompile(`^(filter\.[a-z_]+)\S*: `)
)

func inFormWords(text string) string {
	return apiName.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(formWords[name], name) })
}

// Sentence turns the API's "must be …" or "is not …" into something that stands alone under a field.
func Sentence(reason string) string {
	for _, verb := range []string{"is ", "has ", "needs ", "holds ", "starts ", "looks "} {
		if strings.HasPrefix(reason, verb) {
			reason = "this " + reason
		}
	}
	return format.Capital(strings.TrimSuffix(inFormWords(reason), ".")) + "."
}

// DescribeWarning words one of a subscription's warnings for people.
func DescribeWarning(warning string) string {
	return strings.TrimSuffix(inFormWords(warnedField.ReplaceAllString(warning, "$1: ")), ".") + "."
}
