package catalog

import "time"

// The kinds of trigger.
const (
	TriggerMempool = "mempool"
	TriggerBlock   = "block"
	TriggerNetwork = "network"
	// These two are notices: they say that a transaction will not be what it seemed.
	TriggerOrphaned = "orphaned"
	TriggerDropped  = "dropped"
	// TriggerEvent is for the platform's events, not for transactions.
	TriggerEvent = "event"
)

// MaxDepth is how far below a chain's tip blocks are followed. Anything deeper is final.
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
}

// Trigger says when a subscription notifies.
type Trigger struct {
	Kind string `json:"kind"`
	// AfterBlocks is for TriggerBlock, and at most MaxDepth.
	AfterBlocks uint64 `json:"after_blocks,omitzero"`
}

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
	// EventTypes is the only part that applies to TriggerEvent.
	EventTypes []string `json:"event_types,omitempty"`
}
