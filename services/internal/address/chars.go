package address

// The ranges that sets of characters are made of.
const (
	Digits = "0123456789"
	Lower  = "abcdefghijklmnopqrstuvwxyz"
	Upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// Chars is a set of characters. Addresses and hashes are random, so a processor would guess wrong at every other
// comparison with a range; a table needs no guess.
type Chars [256]bool

// CharsOf returns the set of the bytes in members.
func CharsOf(members string) *Chars {
	var set Chars
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// Spell reports whether text is one or more of the characters.
func (set *Chars) Spell(text string) bool {
	for i := range len(text) {
		if !set[text[i]] {
			return false
		}
	}
	return text != ""
}

var (
	isHex          = CharsOf(Digits + "abcdefABCDEF").Spell
	isLowerHex     = CharsOf(Digits + "abcdef").Spell
	isAlphanumeric = CharsOf(Digits + Lower + Upper).Spell
)
