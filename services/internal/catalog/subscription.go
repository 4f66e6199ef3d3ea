package catalog

import "time"

// The kinds of trigger.
const (
	TriggerMempool = "mempool"
	TriggerBlock   = "block"
	TriggerNetwork = "network"
	// TriggerDeposit fires when TriggerNetwork does, but for each deposit, and again if that changes.
	TriggerDeposit = "deposit"
	// These two are notices: they say that a transaction will not be what it seemed.
	TriggerOrphaned = "orphaned"
	TriggerDropped  = "dropped"
	// TriggerEvent is for the platform's events, not for transactions.
	TriggerEvent = "event"
)

// DefaultMaxPerProject is how many channels, and how many subscriptions, a project may have unless the operator says.
const DefaultMaxPerProject = 10_000

// MaxDepth is how many linked heads a block is followed for, and so the most that a trigger may wait for.
const MaxDepth = 10_000

// Subscription sends a project's transactions that pass a filter to a channel, at the moment that a trigger names.
type Subscription struct {
	ID        string    `json:"id"`
	ProjectID string    `json:"project_id"`
	ChannelID string    `json:"channel_id"`
	Name      string    `json:"name"`
	Trigger   Trigger   `json:"trigger"`
	Filter    Filter    `json:"filter"`
	Enabled   bool      `json:"enabled"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Former is what its earlier triggers waited for. A transaction that has not got that far may not have been notified.
	Former Former `json:"former,omitzero"`
}

// Former sums up the triggers that a subscription has had.
type Former struct {
	AfterBlocks uint64    `json:"after_blocks,omitzero"`
	Network     bool      `json:"network,omitzero"`
	ChangedAt   time.Time `json:"changed_at"`
}

// SetTrigger changes the trigger, and keeps what is needed to find the transactions that waited for the old one.
func (s *Subscription) SetTrigger(trigger Trigger, now time.Time) {
	old := s.Trigger
	if old != trigger && old.Kind != "" {
		// Each change has a time of its own, whatever the replicas' clocks.
		if !now.After(s.Former.ChangedAt) {
			now = s.Former.ChangedAt.Add(time.Nanosecond)
		}
		s.Former = Former{max(s.Former.AfterBlocks, old.AfterBlocks), s.Former.Network || old.AwaitsPolicy(), now}
	}
	s.Trigger = trigger
}

// Trigger says when a subscription notifies.
type Trigger struct {
	Kind string `json:"kind"`
	// AfterBlocks is for TriggerBlock, and at most MaxDepth.
	AfterBlocks uint64 `json:"after_blocks,omitzero"`
}

// AwaitsPolicy reports whether the trigger fires when its chain's confirmation policy is met.
func (t Trigger) AwaitsPolicy() bool { return t.Kind == TriggerNetwork || t.Kind == TriggerDeposit }

// V1Event names the trigger's event in a v1 payload, or is "" if v1 can't carry it.
func (t Trigger) V1Event() string {
	switch t {
	case Trigger{Kind: TriggerBlock}:
		return "transaction.detected"
	case Trigger{Kind: TriggerNetwork}:
		return "transaction.confirmed"
	}
	return ""
}

// Filter narrows a subscription. An empty part lets everything pass. Values are spelled as the tenant gave them.
type Filter struct {
	ChainGIDs []string `json:"chain_gids,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	AssetGIDs []string `json:"asset_gids,omitempty"`
	Direction string   `json:"direction,omitempty"`
	// MinAmount is decimal digits, in base units.
	MinAmount string `json:"min_amount,omitempty"`
	// MinAmounts lets only its assets pass, each from its own MinAmount.
	MinAmounts     map[string]string `json:"min_amounts,omitempty"`
	EntryKinds     []string          `json:"entry_kinds,omitempty"`
	OnlySuccessful bool              `json:"only_successful,omitzero"`
	// Internal is for TriggerDeposit. It adds the deposits that came only from the project's own addresses.
	Internal bool `json:"internal,omitzero"`
	// EventTypes is the only part that applies to TriggerEvent.
	EventTypes []string `json:"event_types,omitempty"`
}

// RouteOf returns a subscription's channel and whether it is enabled. The channel is "" if it has been deleted.
func (c *Catalog) RouteOf(subscriptionID string) (channelID string, isEnabled bool) {
	s := c.Subscriptions.Get(subscriptionID)
	if s == nil {
		return "", false
	}
	return s.ChannelID, s.Enabled
}
