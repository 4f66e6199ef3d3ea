// Package chars says what kind of characters an address or a hash is spelled with.
package chars

import (
	"strings"
	"unicode"
)

// The ranges that sets of characters are made of.
const (
	Digits = "0123456789"
	Lower  = "abcdefghijklmnopqrstuvwxyz"
	Upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// Set is a set of characters. Addresses and hashes are random, so a processor would guess wrong at every other
// comparison with a range; a table needs no guess.
type Set [256]bool

// Of returns the set of the bytes in members.
func Of(members string) *Set {
	var set Set
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// Spell reports whether text is one or more of the characters.
func (set *Set) Spell(text string) bool {
	for i := range len(text) {
		if !set[text[i]] {
			return false
		}
	}
	return text != ""
}

// These are false of empty text.
var (
	IsHex          = Of(Digits + "abcdefABCDEF").Spell
	IsLowerHex     = Of(Digits + "abcdef").Spell
	IsAlphanumeric = Of(Digits + Lower + Upper).Spell
)

// Trim takes off spaces, and the invisible characters that come along when text is copied from a page.
func Trim(text string) string { return strings.TrimFunc(text, IsInvisible) }

// IsInvisible is true of spaces and of what is not drawn at all.
func IsInvisible(r rune) bool {
	return r <= ' ' ||
		r > '~' &&
			unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf,
				unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Has0x takes either letter case.
func Has0x(text string) bool { return strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") }
