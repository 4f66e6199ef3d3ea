package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"strings"
)

const (
	base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

	prefixLength = 10
	keyLength    = 40
	checkedPart  = 34

	webhookPrefix = "vilna_whsec_"
)

// NewKey returns an access key: the ten-character prefix, 24 random characters and a checksum.
func NewKey(prefix string) string {
	body := prefix + randomBase62(checkedPart-prefixLength)
	return body + checksum(body)
}

// WellFormed reports whether the key's length and checksum are right, which catches typing errors without a look-up.
func WellFormed(key string) bool {
	return len(key) == keyLength && key[checkedPart:] == checksum(key[:checkedPart])
}

// Hash is what is stored of a key. A key holds 142 random bits, so a slow hash would add nothing.
func Hash(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// NewWebhookSecret returns a channel's signing secret.
func NewWebhookSecret() string { return webhookPrefix + randomBase62(30) }

// NewOutboundSecret returns an outbound endpoint's signing secret.
func NewOutboundSecret() string { return randomBase64() }

// StandardForm spells a signing secret as Standard Webhooks libraries take it.
func StandardForm(webhookSecret string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(StandardKey(webhookSecret)))
}

// StandardKey is the key of a Standard Webhooks signature. A secret that was imported in that form stands for its bytes.
func StandardKey(webhookSecret string) string {
	if encoded, ok := strings.CutPrefix(webhookSecret, "whsec_"); ok {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			return string(key)
		}
	}
	return webhookSecret
}

// Mask shows enough of a key to tell it from another: its prefix and last four characters.
func Mask(key string) string { return key[:prefixLength] + "****" + key[len(key)-4:] }

// MaskWebhookSecret does the same for a signing secret. Of one that was imported and is short, it shows nothing.
func MaskWebhookSecret(value string) string {
	const shortest = 32
	runes := []rune(value)
	switch {
	case len(runes) < shortest:
		return "****"
	case strings.HasPrefix(value, webhookPrefix):
		return webhookPrefix + "****" + string(runes[len(runes)-4:])
	default:
		return "****" + string(runes[len(runes)-4:])
	}
}

func checksum(body string) string {
	var digits [keyLength - checkedPart]byte
	sum := crc32.ChecksumIEEE([]byte(body))
	for i := len(digits) - 1; i >= 0; i-- {
		digits[i] = base62[sum%62]
		sum /= 62
	}
	return string(digits[:])
}

func randomBase62(n int) string {
	out := make([]byte, 0, n)
	for len(out) < n {
		var raw [1]byte
		rand.Read(raw[:])
		// Dropping the top eight values keeps every character equally likely.
		if raw[0] < 4*62 {
			out = append(out, base62[raw[0]%62])
		}
	}
	return string(out)
}
