// Package secret makes keys and signing secrets, and encrypts what Chainbell must be able to read back.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// Sealed is something encrypted by a Box.
type Sealed []byte

// Box encrypts with the installation's key, by AES-256-GCM.
type Box struct {
	aead   cipher.AEAD
	macKey []byte
}

// NewEncryptionKey returns a fresh key in the form that NewBox takes.
func NewEncryptionKey() string { return randomBase64() }

// NewBox takes 32 bytes in base64.
func NewBox(encoded string) (*Box, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || len(key) != 32 {
		return nil, errors.New("must be 32 bytes in base64; `openssl rand -base64 32` makes one")
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Box{aead: aead, macKey: mac(key, []byte("chainbell digest"))}, err
}

// Seal encrypts. The owner, such as a channel's id, is bound in, so a sealed value can't be moved to another.
func (b *Box) Seal(owner string, plain []byte) Sealed {
	return b.aead.Seal(nil, nil, plain, []byte(owner))
}

// Open decrypts what Seal made for the same owner.
func (b *Box) Open(owner string, sealed Sealed) ([]byte, error) {
	plain, err := b.aead.Open(nil, nil, sealed, []byte(owner))
	if err != nil {
		return nil, errors.New("a stored secret can't be decrypted with this --encryption-key")
	}
	return plain, nil
}

// Digest fingerprints data that may hold a guessable secret. Without the key it can't be checked against guesses.
func (b *Box) Digest(data []byte) []byte { return mac(b.macKey, data) }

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
