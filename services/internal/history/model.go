// Package history writes the pipeline's facts, notifications and attempts to SQLite or PostgreSQL, and reads the last two
// back. The packages below it hold the rest of what the database has.
//
// Writing is idempotent and tolerates any order, so a recorder may repeat a batch and several may write at once.
package history

import (
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Status is where a notification stands.
type Status string

// Held and cancelled are never stored: they are how an unfinished notification reads under a Scope.
const (
	StatusPending   Status = "pending"
	StatusDelivered Status = "delivered"
	StatusFailed    Status = "failed"
	StatusDead      Status = "dead"
	StatusHeld      Status = "held"
	StatusCancelled Status = "cancelled"
)

// Kind tells the two contracts' notifications apart.
type Kind int

// KindOutbound is an event for the outbound endpoint, and KindChannel all else. KindAny is for filters.
const (
	KindAny Kind = iota
	KindChannel
	KindOutbound
)

// Scope is the project that a read is for, with the ids of its disabled and its deleted channels.
type Scope struct {
	ProjectID string
	Disabled  []string
	Deleted   []string
}

// Filter narrows a list of notifications. A zero field selects everything.
type Filter struct {
	Kind           Kind
	ChannelID      string
	SubscriptionID string
	Status         Status
	// Txid is in its one form, with or without its 0x.
	Txid string
	// These select events.
	EventID, EventType, EntityID string
	// Since is inclusive and Until exclusive. Both apply to the time of creation.
	Since, Until time.Time
}

// Notification is a notification with what its attempts add up to. A time that doesn't apply is zero.
type Notification struct {
	// Serial is the row's number. Notifications that were recorded together have near ones.
	Serial    int64
	ID        string
	Kind      Kind
	ChannelID string
	IsTest    bool
	CreatedAt time.Time
	TraceID   string

	// SubscriptionID is empty for a test, and for KindOutbound.
	SubscriptionID string

	// Set for a transaction.
	ChainGID string
	Txid     string

	// Set for an event. EventID is the publisher's own, if it gave one.
	EventID    string
	EventType  string
	EntityType string
	EntityID   string

	Status        Status
	AttemptCount  int
	NextAttemptAt time.Time
	LastAttemptAt time.Time
	// LastError is the error of the latest attempt, so it is empty after a success.
	LastError   string
	DeliveredAt time.Time
	// Version is the frozen payload version: that of the earliest attempt, or empty before one is recorded.
	Version string

	// Content is the message itself. Store.Body gives its bulk.
	Content *pb.Notification
}

// Attempt is one request and what came of it.
type Attempt struct {
	DeliveryID     string
	NotificationID string
	ChannelID      string
	IsTest         bool
	// Number is the attempt's rank by time within its notification, from 1. Resends count.
	Number   int
	IsResend bool
	Version  string
	URL      string
	// StatusCode is 0 when no reply came.
	StatusCode int
	// ResponseBody may be any bytes.
	ResponseBody []byte
	Error        string
	AttemptedAt  time.Time
	Duration     time.Duration
	IsSuccess    bool
}

// Bucket sums up a project's attempts over one step of time.
type Bucket struct {
	Start     time.Time
	Succeeded int
	Failed    int
	// Delivered counts the notifications whose first success ended in this bucket.
	Delivered int
	// MeanLatency runs from creation to the end of the first successful attempt, for those delivered in this bucket.
	MeanLatency time.Duration
	// MeanDuration is of all the bucket's attempts.
	MeanDuration time.Duration
}

// Counts holds how many notifications have each status that needs watching.
type Counts struct {
	Pending, Failed, Held, Dead int
	// DeadTests is the part of Dead that is tests.
	DeadTests int
}

// Backlog is a project's undelivered notifications. Of a deleted channel's, only the dead ones count.
type Backlog struct {
	Counts
	// Channels is keyed by channel id, and lacks the channels whose counts are all zero.
	Channels map[string]Counts
}
