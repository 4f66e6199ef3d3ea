package catalog

import (
	"crypto/rand"
	"time"

	"github.com/chainbell/chainbell/services/internal/secret"
)

// InvitationFor is how long a link for setting a password works.
const InvitationFor = 7 * 24 * time.Hour

// Invite replaces any link that the member had, and returns the new one's path in the console.
func (m *Member) Invite(now time.Time) (path string) {
	token := rand.Text()
	m.InvitationHash = secret.Hash(token)
	m.InvitationExpiresAt = now.Add(InvitationFor).UTC()
	return "/invitations/" + m.ID + "." + token
}

// HasJoined reports whether the member has a way to sign in that they have used.
func (m *Member) HasJoined() bool { return m.PasswordHash != "" || m.HasSignedOn }

// ResetPassword takes the member's password away, ends their sign-ins, and returns the path at which they set another.
func (m *Member) ResetPassword(now time.Time) (path string) {
	if m.HasJoined() {
		m.PasswordHash, m.HasSignedOn = "", false
		m.PasswordVersion++
	}
	return m.Invite(now)
}
