// Package address reads an address as people give it, a block explorer's link included, and names their mistakes.
// Matching, the API and the console all use it. The rules that receivers share are in package canonical.
package address

import (
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
)

// Form is [canonical.Address] that also takes a block explorer's link.
func Form(text string) string {
	linked := addressInLink(text)
	if linked != "" {
		return canonical.FoldCase(canonical.Respell(linked))
	}
	return canonical.Address(text)
}

// FormOn returns an address's one form on a chain.
func FormOn(chainGID, text string) string { return canonical.OnChain(chainGID, Form(text)) }

// Bare returns the address as wallets show it, in the letter case that it was given: with no link or invisible
// characters around it, with an EVM address's 0x, and with a Tron address in base58.
func Bare(text string) string {
	bare := addressInLink(text)
	if bare == "" {
		bare = canonical.Unwrap(text)
	}
	return canonical.Respell(bare)
}

// Spellings returns an address's one form, and then any other that is the same address on some chain.
func Spellings(text string) []string {
	form := Form(text)
	if older, has := canonical.OlderSpelling(form); has {
		return []string{form, older}
	}
	if newer, has := canonical.NewerSpelling(form); has {
		return []string{form, newer}
	}
	return []string{form}
}

// addressInLink parses no URL for a plain address, of which a block names thousands.
func addressInLink(text string) string {
	if strings.IndexByte(text, ':') < 0 {
		return ""
	}
	linked, _ := InLink(text)
	return linked
}
