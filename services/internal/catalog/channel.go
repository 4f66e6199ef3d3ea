package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/secret"
)

// Reasons why a channel is disabled.
const (
	DisabledByTenant  = "manual"
	DisabledExhausted = "attempts_exhausted"
	DisabledGone      = "gone"
)

// Signatures that a channel may add to the usual one.
const (
	SignatureEd25519  = "ed25519"
	SignatureStandard = "standard"
)

const (
	// DefaultMaxInFlight is how many requests one dispatcher sends to a channel at once, unless the channel says.
	DefaultMaxInFlight = 64
	// RotationOverlap is how long a replaced secret still signs.
	RotationOverlap = 24 * time.Hour
)

// Profile is all that the two webhook contracts differ in.
type Profile struct {
	Timeout time.Duration
	// Ordered sends the first attempts for one entity in the order published.
	Ordered bool
	// SignsTime puts the attempt's time under the signature, and adds the headers of a channel's contract.
	SignsTime bool
	// Disables says that giving up on a notification disables the endpoint.
	Disables bool
}

// Profile returns the rules of the endpoint's contract.
func (c *Channel) Profile() Profile {
	if c.Outbound {
		return Profile{Timeout: 5 * time.Second, Ordered: true}
	}
	return Profile{Timeout: 10 * time.Second, SignsTime: true, Disables: true}
}

// Channel is an endpoint: a tenant's channel, or a project's outbound endpoint.
type Channel struct {
	ID        string    `json:"id"`
	ProjectID string    `json:"project_id"`
	Name      string    `json:"name,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	// Outbound marks the outbound endpoint. A project's first has the ID OutboundID(ProjectID).
	Outbound bool `json:"outbound,omitzero"`
	// Successor is set in that first one once it is deleted, and is the ID of the project's latest or next.
	Successor string `json:"successor,omitempty"`
	// EventTypes are the outbound events to deliver; nil is all of them.
	EventTypes []string `json:"event_types,omitzero"`

	// Kind never changes.
	Kind           string `json:"kind,omitempty"`
	PayloadVersion string `json:"payload_version,omitempty"`
	MaxAttempts    int    `json:"max_attempts,omitzero"`
	MaxInFlight    int    `json:"max_in_flight"`
	// RateLimit is requests a second across all dispatchers; 0 is none.
	RateLimit int `json:"rate_limit,omitzero"`
	// ServiceGapSeconds is the least time between messages that a chat service allows.
	ServiceGapSeconds int      `json:"service_gap_seconds,omitzero"`
	ExtraSignatures   []string `json:"extra_signatures,omitempty"`
	// Destination holds a Destination.
	Destination secret.Sealed `json:"destination,omitempty"`

	// DisabledReason is empty while the channel is active.
	DisabledReason string    `json:"disabled_reason,omitempty"`
	DisabledAt     time.Time `json:"disabled_at,omitzero"`
	// Epoch rises when the channel is enabled or given a new URL. A failure from an earlier epoch disables nothing.
	Epoch uint64 `json:"epoch,omitzero"`
	// EnabledEpoch is the epoch that it was last enabled with. Retries of earlier failures are then due at once.
	EnabledEpoch uint64 `json:"enabled_epoch,omitzero"`
	// ResentAt is when an unfinished notification was last resent.
	ResentAt time.Time `json:"resent_at,omitzero"`
	// ReplayedAt is when the latest replay began, and Replayed is how many notifications it took.
	ReplayedAt time.Time `json:"replayed_at,omitzero"`
	Replayed   int       `json:"replayed,omitzero"`
	// Deleted channels stay, without their destination, while the history has notifications that must read as cancelled.
	Deleted bool `json:"deleted,omitzero"`
}

// Destination is the part of a channel that is encrypted at rest. Any part of a URL may be a credential.
type Destination struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Secret  SigningSecret     `json:"secret"`
	// Previous signs too, until it expires.
	Previous *SigningSecret `json:"previous,omitzero"`
	// Ed25519Seed is made with the channel, and outlives rotations: it never leaves Chainbell.
	Ed25519Seed []byte  `json:"ed25519_seed,omitempty"`
	TLS         *TLS    `json:"tls,omitzero"`
	OAuth2      *OAuth2 `json:"oauth2,omitzero"`

	// For NATS.
	Subject     string `json:"subject,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// For RabbitMQ.
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
	// For Kafka, which has no URL and at least one broker.
	Brokers []string `json:"brokers,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	SASL    *SASL    `json:"sasl,omitzero"`
	// For Telegram, whose URL is the operator's.
	BotToken string `json:"bot_token,omitempty"`
	ChatID   string `json:"chat_id,omitempty"`
	ThreadID int    `json:"thread_id,omitzero"`
}

// SigningSecret is a secret that Chainbell shares with a receiver.
type SigningSecret struct {
	// ID names the request that made it.
	ID        string    `json:"id"`
	Value     string    `json:"value"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is set once it has been replaced.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// OutboundID is the id of a project's first outbound endpoint.
func OutboundID(projectID string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("chainbell:outbound:"+projectID)).String()
}

// Outbound returns the id that a project's outbound endpoint has or will have, and the endpoint, or nil.
func (c *Catalog) Outbound(projectID string) (id string, endpoint *Channel) {
	id = OutboundID(projectID)
	endpoint = c.Channels.Get(id)
	if endpoint != nil && endpoint.Successor != "" {
		id, endpoint = endpoint.Successor, c.Channels.Get(endpoint.Successor)
		// A deletion was cut short.
		for endpoint != nil && endpoint.Deleted {
			id = successorOf(id)
			endpoint = c.Channels.Get(id)
		}
	}
	if endpoint.Gone() {
		return id, nil
	}
	return id, endpoint
}

// DeleteOutbound ends an outbound endpoint. The next has another id, so that this one's deliveries stay cancelled.
func (c *Catalog) DeleteOutbound(ctx context.Context, endpoint *Channel, now time.Time) error {
	gone := endpoint.remains(now)
	if gone.ID != OutboundID(gone.ProjectID) {
		if err := c.Channels.Put(ctx, gone); err != nil {
			return err
		}
	}
	gone.ID = OutboundID(gone.ProjectID)
	gone.Successor = successorOf(endpoint.ID)
	return c.Channels.Put(ctx, gone)
}

func successorOf(id string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("chainbell:outbound-after:"+id)).String()
}

// remains is what is kept of a deleted endpoint.
func (c *Channel) remains(now time.Time) *Channel {
	return &Channel{
		ID:        c.ID,
		ProjectID: c.ProjectID,
		Name:      c.Name,
		Outbound:  c.Outbound,
		CreatedAt: c.CreatedAt,
		UpdatedAt: now.UTC(),
		Deleted:   true,
	}
}

// Active reports whether the channel exists and sends. It is false for nil.
func (c *Channel) Active() bool { return c != nil && !c.Deleted && c.DisabledReason == "" }

// Gone reports whether the channel was deleted, or never was. It is true for nil.
func (c *Channel) Gone() bool { return c == nil || c.Deleted }

// Enable makes the channel active, and forgives the failures so far.
func (c *Channel) Enable(now time.Time) {
	c.DisabledReason = ""
	c.DisabledAt = time.Time{}
	c.UpdatedAt = now.UTC()
	c.Epoch++
	c.EnabledEpoch = c.Epoch
}

// MayHaveResent reports whether a resend may have delivered a notification that was made at a time, in Unix nanoseconds.
func (c *Channel) MayHaveResent(createdAt int64) bool {
	// The margin covers the difference between the API's clock and the broker's.
	return !c.ResentAt.IsZero() && createdAt <= c.ResentAt.Add(time.Second).UnixNano()
}

// Disable stops the channel sending.
func (c *Channel) Disable(reason string, now time.Time) {
	c.DisabledReason = reason
	c.DisabledAt = now.UTC()
	c.UpdatedAt = now.UTC()
}

// Subscribes reports whether an outbound endpoint takes events of the type.
func (c *Channel) Subscribes(eventType string) bool {
	return c.EventTypes == nil || slices.Contains(c.EventTypes, eventType)
}

// Open decrypts the destination.
func (c *Channel) Open(box *secret.Box) (Destination, error) {
	var d Destination
	plain, err := box.Open(c.ID, c.Destination)
	if err != nil {
		return d, err
	}
	if json.Unmarshal(plain, &d) != nil {
		// The decoder's error might quote a secret.
		return d, fmt.Errorf("channel %s has an unreadable destination", c.ID)
	}
	return d, nil
}

// Seal encrypts the destination into the channel.
func (c *Channel) Seal(box *secret.Box, d Destination) error {
	plain, err := json.Marshal(d)
	if err != nil {
		return fmt.Errorf("the destination of channel %s is not valid text", c.ID)
	}
	c.Destination = box.Seal(c.ID, plain)
	return nil
}

// Rotate makes next the secret. The current one signs beside it for RotationOverlap, and an older one is dropped.
func (d *Destination) Rotate(next SigningSecret) {
	previous := d.Secret
	previous.ExpiresAt = next.CreatedAt.Add(RotationOverlap)
	d.Secret, d.Previous = next, &previous
}

// Overlapping returns the previous secret while it still signs, or nil.
func (d *Destination) Overlapping(now time.Time) *SigningSecret {
	if d.Previous == nil || !now.Before(d.Previous.ExpiresAt) {
		return nil
	}
	return d.Previous
}

// DeleteChannel deletes a channel and its subscriptions. After a failure, calling it again finishes the job.
func (c *Catalog) DeleteChannel(ctx context.Context, channel *Channel, now time.Time) error {
	var ids []string
	for _, s := range c.Subscriptions.Of(channel.ProjectID) {
		if s.ChannelID == channel.ID {
			ids = append(ids, s.ID)
		}
	}
	if err := c.Subscriptions.Delete(ctx, ids...); err != nil {
		return err
	}
	return c.Channels.Put(ctx, channel.remains(now))
}

// Inactive returns the ids of those channels that are disabled, and of those that are deleted.
func Inactive(channels []*Channel) (disabled, deleted []string) {
	for _, c := range channels {
		switch {
		case c.Deleted:
			deleted = append(deleted, c.ID)
		case !c.Active():
			disabled = append(disabled, c.ID)
		}
	}
	return disabled, deleted
}
