package canonical

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/chars"
)

const (
	bech32Digits = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
)

var bech32Set = chars.Of(bech32Digits)

// IsBech32 checks the checksum of BIP 173 or BIP 350, which a base58 address passes about once in a billion.
func IsBech32(lower string) bool {
	const checksumDigits = 6
	at := strings.LastIndexByte(lower, '1')
	if at < 1 {
		return false
	}
	prefix, data := lower[:at], lower[at+1:]
	// Nearly all base58 fails this, far sooner than it would fail the checksum.
	if len(data) < checksumDigits || !bech32Set.Spell(data) {
		return false
	}
	if strings.ContainsFunc(prefix, func(r rune) bool { return r < '!' || r > '~' }) {
		return false
	}
	checksum := uint32(1)
	add := func(value byte) {
		top := checksum >> 25
		checksum = checksum&0x1ffffff<<5 ^ uint32(value)
		for bit, generator := range [...]uint32{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			checksum ^= top >> bit & 1 * generator
		}
	}
	for _, c := range []byte(prefix) {
		add(c >> 5)
	}
	add(0)
	for _, c := range []byte(prefix) {
		add(c & 31)
	}
	for _, c := range []byte(data) {
		add(byte(strings.IndexByte(bech32Digits, c)))
	}
	return checksum == 1 || checksum == 0x2bc830a3
}

// HashBytes is the length of the hash in a base58 address.
const HashBytes = 20

// base58Bytes are an address's version, which is not zero, its hash and a checksum, as one big-endian number.
type base58Bytes [1 + HashBytes + 4]byte

func withChecksum(version byte, hash []byte) (raw base58Bytes) {
	raw[0] = version
	copy(raw[1:], hash)
	once := sha256.Sum256(raw[:1+HashBytes])
	twice := sha256.Sum256(once[:])
	copy(raw[1+HashBytes:], twice[:])
	return raw
}

func encodeBase58(version byte, hash []byte) string {
	text := make([]byte, 0, 35)
	for raw := withChecksum(version, hash); raw != (base58Bytes{}); {
		var remainder uint
		for i, b := range raw {
			remainder = remainder<<8 | uint(b)
			raw[i] = byte(remainder / 58)
			remainder %= 58
		}
		text = append(text, base58Digits[remainder])
	}
	slices.Reverse(text)
	return string(text)
}

// decodeBase58 returns the hash in a sound address of a version.
func decodeBase58(version byte, text string) (hash []byte, ok bool) {
	// A leading 1 stands for a version of zero.
	if strings.HasPrefix(text, "1") {
		return nil, false
	}
	var raw base58Bytes
	for _, digit := range []byte(text) {
		carry := strings.IndexByte(base58Digits, digit)
		if carry < 0 {
			return nil, false
		}
		for i := len(raw) - 1; i >= 0; i-- {
			carry += int(raw[i]) * 58
			raw[i] = byte(carry)
			carry >>= 8
		}
		if carry > 0 {
			return nil, false
		}
	}
	if raw[0] != version || raw != withChecksum(version, raw[1:1+HashBytes]) {
		return nil, false
	}
	return slices.Clone(raw[1 : 1+HashBytes]), true
}
