// Package history keeps notifications, their attempts and the reported transactions in SQLite or PostgreSQL.
//
// Writing is idempotent and tolerates any order, so a recorder may repeat a batch and several may write at once.
package history

import (
	"errors"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

var (
	// ErrUnavailable means that the database can't be used now. Trying again later is safe.
	ErrUnavailable = errors.New("the history database is unavailable")
	// ErrNotFound means that there is no such row, or that it is another project's.
	ErrNotFound = errors.New("not found in the history")
	// ErrBadCursor means that a cursor was not one that a list gave out.
	ErrBadCursor = errors.New("malformed cursor")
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

// KindTransaction is a channel's notification and KindEvent an outbound one. KindAny is for filters.
const (
	KindAny Kind = iota
	KindTransaction
	KindEvent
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
	// Txid must be normalised already.
	Txid string
	// Since is inclusive and Until exclusive. Both apply to the time of creation.
	Since, Until time.Time
	// WithContent also loads each notification's Content.
	WithContent bool
}

// Page selects a part of a list.
type Page struct {
	// Limit is 20 when zero, and at most 1,000.
	Limit int
	// Cursor is empty for the first page, and after that what the previous page returned.
	Cursor string
}

// Notification is a notification with what its attempts add up to. A time that doesn't apply is zero.
type Notification struct {
	ID        string
	Kind      Kind
	ChannelID string
	IsTest    bool
	CreatedAt time.Time
	TraceID   string

	// Set for KindTransaction.
	SubscriptionID string
	ChainGID       string
	Txid           string

	// Set for KindEvent.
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

	// Content is nil in a list unless Filter.WithContent is set.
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

// Batch is what one call to Write records.
type Batch struct {
	Notifications []*pb.Notification
	Attempts      []*pb.Attempt
	Reports       []SequencedReports
	Updates       []SequencedUpdate
}

// SequencedReports is a Reports message with its place in the stream that it shares with chain updates.
type SequencedReports struct {
	Sequence uint64
	*pb.Reports
}

// SequencedUpdate is a ChainUpdate message with its place in the stream that it shares with reports.
type SequencedUpdate struct {
	Sequence uint64
	*pb.ChainUpdate
}

// State is where a transaction stands on its chain.
type State string

// The states of a transaction.
const (
	StateMempool   State = "mempool"
	StateIncluded  State = "included"
	StateConfirmed State = "confirmed"
	StateOrphaned  State = "orphaned"
)

// Transaction is the report that best describes a transaction now.
type Transaction struct {
	// Record is the JSON as published, not narrowed to any project.
	Record []byte
	State  State
	// BlockHash is empty, and BlockHeight 0, in the mempool.
	BlockHash   string
	BlockHeight uint64
	// TipHeight is nil until the chain's first head.
	TipHeight *uint64
}

// Held is a parked delivery that was moved out of the broker.
type Held struct {
	Sequence  uint64
	CreatedAt time.Time
	Data      []byte
}

// Bucket sums up a project's attempts over one step of time.
type Bucket struct {
	Start     time.Time
	Succeeded int
	Failed    int
	// MeanLatency runs from creation to the end of the first successful attempt, for those delivered in this bucket.
	MeanLatency time.Duration
	// MeanDuration is of all the bucket's attempts.
	MeanDuration time.Duration
}

// Counts holds how many notifications have each status that needs watching.
type Counts struct {
	Pending, Failed, Held, Dead int
}

// Backlog is a project's undelivered notifications. Those of deleted channels are left out.
type Backlog struct {
	Counts
	// Channels is keyed by channel id, and lacks the channels whose counts are all zero.
	Channels map[string]Counts
}
