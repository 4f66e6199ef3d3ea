// Package token holds what ERC-20 and TRC-20 have in common: asking a contract for its name and decimals, and wrapping.
package token

import (
	"bytes"
	"math/big"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	wordBytes    = 32
	maxDecimals  = 77 // 10^78 is over 256 bits
	maxTextBytes = 128
)

// parseDecimals reads the result of decimals().
func parseDecimals(result []byte) (int, bool) {
	if len(result) < wordBytes {
		return 0, false
	}
	return atMost(result, maxDecimals)
}

// parseText reads the result of symbol() or name(): an ABI string, or the bytes32 of early tokens such as
// MKR. It refuses text that is empty, long or not fit to show.
func parseText(result []byte) (string, bool) {
	if len(result) > wordBytes {
		offset, ok := atMost(result, len(result)-wordBytes)
		if !ok {
			return "", false
		}
		length, ok := atMost(result[offset:], len(result)-offset-wordBytes)
		if !ok {
			return "", false
		}
		result = result[offset+wordBytes:][:length]
	} else if len(result) < wordBytes {
		return "", false
	}
	text := string(bytes.TrimSpace(bytes.TrimRight(result, "\x00")))
	unfit := func(r rune) bool { return !unicode.IsGraphic(r) }
	if text == "" || len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unfit) {
		return "", false
	}
	return text, true
}

// atMost reads the first word as a number.
func atMost(words []byte, limit int) (int, bool) {
	n := new(big.Int).SetBytes(words[:wordBytes])
	if n.Cmp(big.NewInt(int64(limit))) > 0 {
		return 0, false
	}
	return int(n.Int64()), true
}
