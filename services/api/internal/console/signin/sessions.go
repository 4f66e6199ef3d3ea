// Package signin keeps what signing in needs: sessions, password hashes and the count of failures. Its state is in the
// broker, so every replica agrees.
package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/api/internal/portal"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// SessionFor is how long a sign-in lasts, however much it is used.
const SessionFor = 24 * time.Hour

// Session says who signed in. What they may do is looked up for each request.
type Session struct {
	KeyHash  string `json:"key_hash,omitempty"`
	MemberID string `json:"member_id,omitempty"`
	// Memberships are all the members that the password or the provider's email opened, one for each workspace.
	Memberships []string `json:"memberships,omitempty"`
	// PasswordVersions are those that the members had at the sign-in.
	PasswordVersions map[string]int `json:"password_versions,omitempty"`
	// SingleSignOn is set if the identity provider vouched for the member.
	SingleSignOn bool `json:"single_sign_on,omitzero"`
	// Portal is set for a visitor who came by a portal link.
	Portal    *portal.Grant `json:"portal,omitempty"`
	ExpiresAt time.Time     `json:"expires_at"`
}

// OfMembers is the session of someone who has shown that these memberships are theirs. It starts in the first.
func OfMembers(members ...*catalog.Member) Session {
	session := Session{MemberID: members[0].ID, PasswordVersions: map[string]int{}}
	for _, member := range members {
		session.Memberships = append(session.Memberships, member.ID)
		session.PasswordVersions[member.ID] = member.PasswordVersion
	}
	return session
}

// Opens reports whether the session may act as the member.
func (s *Session) Opens(member *catalog.Member) bool {
	return (member.ID == s.MemberID || slices.Contains(s.Memberships, member.ID)) &&
		member.PasswordVersion == s.PasswordVersions[member.ID]
}

// Sessions stores each session under the hash of its token, so that reading the bucket signs nobody in.
type Sessions struct {
	Bucket jetstream.KeyValue
}

func sessionKey(token string) string { return "session." + secret.Hash(token) }

// Start stores a session and returns its token.
func (s Sessions) Start(ctx context.Context, session Session) (string, error) {
	data, err := json.Marshal(session)
	if err != nil {
		return "", err
	}
	token := rand.Text()
	if _, err := s.Bucket.Put(ctx, sessionKey(token), data); err != nil {
		return "", fmt.Errorf("store a session: %w", err)
	}
	return token, nil
}

// Find returns nil if the token's session has ended, or never was.
func (s Sessions) Find(ctx context.Context, token string, now time.Time) (*Session, error) {
	entry, err := s.Bucket.Get(ctx, sessionKey(token))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	var session Session
	if err == nil {
		err = json.Unmarshal(entry.Value(), &session)
	}
	if err != nil {
		return nil, fmt.Errorf("read a session: %w", err)
	}
	if !now.Before(session.ExpiresAt) {
		return nil, nil
	}
	return &session, nil
}

// End makes the token useless.
func (s Sessions) End(ctx context.Context, token string) error {
	if err := s.Bucket.Delete(ctx, sessionKey(token)); err != nil {
		return fmt.Errorf("end a session: %w", err)
	}
	return nil
}
