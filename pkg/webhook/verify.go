package webhook

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Why a delivery is refused. Any other error from a verifier means that the receiver's own secret or key is unusable.
var (
	ErrSignature = errors.New("webhook: no signature matches the body")
	ErrTimestamp = errors.New("webhook: the signature's timestamp is missing, malformed or more than 300 seconds away")
)

var (
	errNoSecret  = errors.New("webhook: the secret is empty")
	errPublicKey = errors.New("webhook: the public key is not 64 hex digits")
)

const (
	toleranceSeconds = 300

	// Each Ed25519 check hashes the whole body, so a stranger's header must not buy thousands of them.
	maxEd25519Checks = 8
)

// Verify checks a channel delivery. body is the request's raw bytes, signatureHeader is its X-Webhook-Signature, and
// secret is the channel's whole secret, prefix included. During a rotation either secret passes.
func Verify(body []byte, signatureHeader, secret string, now time.Time) error {
	if secret == "" {
		return errNoSecret
	}
	timestamp, signatures := parseHeader(signatureHeader, "v1", sha256.Size)
	if !isFresh(timestamp, now) {
		return ErrTimestamp
	}
	want := sum(secret, timestamp+".", body)
	if !slices.ContainsFunc(signatures, func(got []byte) bool { return hmac.Equal(got, want) }) {
		return ErrSignature
	}
	return nil
}

// VerifyEd25519 is [Verify] for a channel with "ed25519" among its extra signatures. It needs no secret: publicKey
// is the channel's public key in hex, as the API shows it.
func VerifyEd25519(body []byte, signatureHeader, publicKey string, now time.Time) error {
	key, ok := decodeHex(publicKey, ed25519.PublicKeySize)
	if !ok {
		return errPublicKey
	}
	timestamp, signatures := parseHeader(signatureHeader, "v2", ed25519.SignatureSize)
	if !isFresh(timestamp, now) {
		return ErrTimestamp
	}
	signed := append([]byte(timestamp+"."), body...)
	for _, signature := range signatures[:min(len(signatures), maxEd25519Checks)] {
		if ed25519.Verify(key, signed, signature) {
			return nil
		}
	}
	return ErrSignature
}

// VerifyOutbound checks an outbound delivery. secret is the signing secret as the API returned it, not decoded.
// This contract signs no time, so a captured request stays valid: handle events idempotently.
func VerifyOutbound(body []byte, signatureHeader, secret string) error {
	if secret == "" {
		return errNoSecret
	}
	got, ok := decodeHex(signatureHeader, sha256.Size)
	if !ok || !hmac.Equal(got, sum(secret, "", body)) {
		return ErrSignature
	}
	return nil
}

// parseHeader returns the timestamp as it was spelled, since that is what was signed, and the scheme's well-formed
// signatures. Two timestamps count as none.
func parseHeader(header, scheme string, size int) (timestamp string, signatures [][]byte) {
	timestamps := 0
	for entry := range strings.SplitSeq(header, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(entry), "=")
		switch name {
		case "t":
			timestamp = value
			timestamps++
		case scheme:
			if signature, ok := decodeHex(value, size); ok {
				signatures = append(signatures, signature)
			}
		}
	}
	if timestamps != 1 {
		return "", nil
	}
	return timestamp, signatures
}

func isFresh(timestamp string, now time.Time) bool {
	seconds, err := strconv.ParseUint(timestamp, 10, 63)
	return err == nil && int64(seconds) >= now.Unix()-toleranceSeconds && int64(seconds) <= now.Unix()+toleranceSeconds
}

func decodeHex(text string, size int) ([]byte, bool) {
	if len(text) != hex.EncodedLen(size) {
		return nil, false
	}
	decoded, err := hex.DecodeString(text)
	return decoded, err == nil
}

func sum(secret, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}
