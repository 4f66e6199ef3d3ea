package signin

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/argon2"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Changing a cost changes every hash, so it needs a way to check the hashes already stored.
const (
	memoryKiB = 19 << 10
	passes    = 2
	lanes     = 1
)

const (
	hashesAtOnce = 2
	hashWait     = 10 * time.Second
)

// Passwords hashes with argon2id, a few at a time, so that a flood of sign-ins can't starve ingest.
type Passwords struct {
	box   *secret.Box
	slots chan struct{}
}

// NewPasswords takes the installation's box, from which salts are derived.
func NewPasswords(box *secret.Box) Passwords {
	return Passwords{box, make(chan struct{}, hashesAtOnce)}
}

// Hash returns what is stored of a password, in the PHC format.
//
// The salt follows from the email and the installation's key. A sign-in therefore costs one hash whether the email is
// a member of no workspace or of fifty, and its duration tells nothing.
func (p Passwords) Hash(ctx context.Context, email, password string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, hashWait)
	defer cancel()
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return "", problem.Unavailable("Too many people are signing in at once. Try again shortly.")
	}
	salt := p.box.Digest([]byte("password salt\n" + strings.ToLower(email)))[:16]
	sum := argon2.IDKey([]byte(password), salt, passes, memoryKiB, lanes, 32)
	spell := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("$argon2id$v=%d$m=%d,t=%d,p=%d$%s$%s", argon2.Version, memoryKiB, passes, lanes, spell(salt), spell(sum)), nil
}
