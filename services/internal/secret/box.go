// Package secret makes keys and signing secrets, and encrypts what Chainbell must be able to read back.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Sealed is something encrypted by a Box.
type Sealed []byte

// Box encrypts with the first of the installation's keys, by AES-256-GCM, and decrypts with any.
type Box struct {
	keys      []boxKey
	digestKey []byte
}

type boxKey struct {
	aead        cipher.AEAD
	digestKey   []byte
	fingerprint string
}

// NewEncryptionKey returns a fresh key in the form that NewBox takes.
func NewEncryptionKey() string { return randomBase64() }

// NewBox takes keys of 32 bytes in base64, separated by commas or white space.
func NewBox(list string) (*Box, error) {
	const form = "must be 32 bytes in base64, or a list of such; `openssl rand -base64 32` makes one"
	b := &Box{}
	for i, encoded := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ';' || unicode.IsSpace(c) }) {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(key) != 32 {
			return nil, fmt.Errorf("%s (see key %d)", form, i+1)
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		b.keys = append(
			b.keys,
			boxKey{aead, mac(key, []byte("chainbell digest")), hex.EncodeToString(mac(key, []byte("chainbell fingerprint"))[:6])},
		)
	}
	if len(b.keys) == 0 {
		return nil, errors.New(form)
	}
	b.digestKey = b.keys[0].digestKey
	return b, nil
}

// Fingerprints name the keys, in order, and reveal nothing of them.
func (b *Box) Fingerprints() (names []string) {
	for _, key := range b.keys {
		names = append(names, key.fingerprint)
	}
	return names
}

// Seal encrypts. The owner, such as a channel's id, is bound in, so a sealed value can't be moved to another.
func (b *Box) Seal(owner string, plain []byte) Sealed {
	return b.keys[0].aead.Seal(nil, nil, plain, []byte(owner))
}

// Open decrypts what Seal made for the same owner.
func (b *Box) Open(owner string, sealed Sealed) ([]byte, error) {
	plain, _, err := b.open(owner, sealed)
	return plain, err
}

func (b *Box) open(owner string, sealed Sealed) (plain []byte, by int, err error) {
	for i, key := range b.keys {
		plain, err := key.aead.Open(nil, nil, sealed, []byte(owner))
		if err == nil {
			return plain, i, nil
		}
	}
	return nil, 0, errors.New("a stored secret can't be decrypted with this --encryption-key")
}

// Reseal moves a value to the first key. It returns nil for one that is there already.
func (b *Box) Reseal(owner string, sealed Sealed) (Sealed, error) {
	plain, by, err := b.open(owner, sealed)
	if err != nil || by == 0 {
		return nil, err
	}
	return b.Seal(owner, plain), nil
}

// Digest fingerprints data that may hold a guessable secret. Without the key it can't be checked against guesses.
func (b *Box) Digest(data []byte) []byte { return mac(b.digestKey, data) }

// SealDigestKey is what an installation stores so that its digests, such as its passwords' salts, outlast its first key.
func (b *Box) SealDigestKey(owner string) Sealed { return b.Seal(owner, b.digestKey) }

// WithDigestKey returns a box whose digests are those of the box that sealed the value. Format 1 sealed nothing in it,
// and had the digest key of its one key.
func (b *Box) WithDigestKey(owner string, sealed Sealed) (*Box, error) {
	digestKey, by, err := b.open(owner, sealed)
	if len(digestKey) == 0 {
		digestKey = b.keys[by].digestKey
	}
	return &Box{b.keys, digestKey}, err
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}

func randomBase64() string {
	var raw [32]byte
	rand.Read(raw[:])
	return base64.StdEncoding.EncodeToString(raw[:])
}
