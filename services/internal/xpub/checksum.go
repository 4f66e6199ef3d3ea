package xpub

import (
	"errors"
	"strings"
)

// A descriptor's checksum (BIP-380) is the remainder of a polynomial, whose coefficients are 5-bit symbols.
const (
	// A character's place in descriptorAlphabet is its group, times 32, and its symbol.
	descriptorAlphabet = "0123456789()[],'/*abcdefgh@:$%{}" + "IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~" + "ijklmnopqrstuvwxyzABCDEFGH`#\"\\ "
	checksumAlphabet   = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	checksumLength     = 8
	symbolBits         = 5
	symbolMask         = 1<<symbolBits - 1
)

// generator holds what each bit that leaves the top of the remainder is worth.
var generator = [symbolBits]uint64{0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd}

type remainder uint64

func (r *remainder) add(symbol int) {
	const width = checksumLength * symbolBits
	shifted := uint64(*r)<<symbolBits | uint64(symbol)
	*r = remainder(shifted & (1<<width - 1))
	for bit, worth := range generator {
		if shifted>>(width+bit)&1 == 1 {
			*r ^= remainder(worth)
		}
	}
}

func checksum(descriptor string) (string, error) {
	r := remainder(1)
	// The groups of each three characters, and of any that are left, make one more symbol.
	groups := 0
	for i := range len(descriptor) {
		place := strings.IndexByte(descriptorAlphabet, descriptor[i])
		if place < 0 {
			return "", errors.New("has a character that no output descriptor has, such as a curly apostrophe")
		}
		r.add(place & symbolMask)
		groups = 3*groups + place>>symbolBits
		if i%3 == 2 || i == len(descriptor)-1 {
			r.add(groups)
			groups = 0
		}
	}
	for range checksumLength {
		r.add(0)
	}
	r ^= 1
	var text [checksumLength]byte
	for i := checksumLength - 1; i >= 0; i-- {
		text[i] = checksumAlphabet[r&symbolMask]
		r >>= symbolBits
	}
	return string(text[:]), nil
}
