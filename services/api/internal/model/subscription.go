package model

import "time"

// SubscriptionInput is what a tenant sets of a subscription.
type SubscriptionInput struct {
	Name      string  `json:"name,omitzero" maxLength:"256" doc:"A name for people."`
	ChannelID string  `json:"channel_id" minLength:"1" doc:"The channel to notify."`
	Trigger   Trigger `json:"trigger" doc:"When to notify."`
	Filter    Filter  `json:"filter,omitzero" doc:"Which transactions, of those on the project's addresses. By default, all."`
	Enabled   *bool   `json:"enabled,omitzero" default:"true" doc:"Whether it notifies."`
}

// Subscription sends a project's transactions to a channel.
type Subscription struct {
	ID        string    `json:"id" doc:"The subscription's id."`
	Name      string    `json:"name" doc:"A name for people."`
	ChannelID string    `json:"channel_id" doc:"The channel that it notifies."`
	Trigger   Trigger   `json:"trigger" doc:"When it notifies."`
	Filter    Filter    `json:"filter" doc:"Which transactions it selects."`
	Enabled   bool      `json:"enabled" doc:"Whether it notifies."`
	CreatedAt time.Time `json:"created_at" doc:"When it was created."`
	UpdatedAt time.Time `json:"updated_at" doc:"When it last changed."`
}

// SubscriptionItem is a subscription, and what keeps it from matching.
type SubscriptionItem struct {
	Item     Subscription `json:"item" doc:"The object."`
	Warnings []string     `json:"warnings,omitempty" doc:"Parts of the filter that can't match yet, such as an address that is not tracked."`
}

// Trigger is the moment of a notification.
type Trigger struct {
	Kind        string `json:"kind" enum:"deposit,mempool,block,network,orphaned,dropped,event" doc:"For each deposit that is confirmed, reversed or corrected, which is the way to credit. Or for a whole transaction: on a report with no block, at a depth, on meeting the chain's confirmation policy, on losing its block, on leaving the mempool unpaid, or on one of the project's events."`
	AfterBlocks *int   `json:"after_blocks,omitzero" minimum:"0" maximum:"10000" doc:"For block: how many blocks on top of the transaction's own. 0 if absent."`
}

// Filter selects a transaction when one activity entry passes every part given. The deposit trigger judges each deposit
// alone, by its amount.
type Filter struct {
	ChainGIDs      []string          `json:"chain_gids,omitempty" maxItems:"1000" doc:"CAIP-2 chain ids."`
	Addresses      []string          `json:"addresses,omitempty" maxItems:"10000" doc:"Addresses, which match only while the project tracks them."`
	AssetGIDs      []string          `json:"asset_gids,omitempty" maxItems:"1000" doc:"CAIP-19 asset ids."`
	Direction      string            `json:"direction,omitzero" enum:"in,out" doc:"The direction of the entry."`
	MinAmount      string            `json:"min_amount,omitzero" pattern:"^[0-9]+$" patternDescription:"a whole number of base units in a string" maxLength:"256" doc:"The least absolute delta, in base units. Needs exactly one asset."`
	MinAmounts     map[string]string `json:"min_amounts,omitempty" maxProperties:"1000" doc:"Asset ids, each with its least absolute delta in base units. Only these assets pass."`
	EntryKinds     []string          `json:"entry_kinds,omitempty" maxItems:"100" doc:"The kinds of entry that pass, such as native_transfer and token_transfer."`
	OnlySuccessful bool              `json:"only_successful,omitzero" doc:"Leaves out failed transactions."`
	Internal       bool              `json:"internal,omitzero" doc:"For the deposit trigger: adds the deposits that have only an internal_amount."`
	EventTypes     []string          `json:"event_types,omitempty" maxItems:"1000" doc:"The event types that an event trigger sends. Without it, all but Chainbell's own: channel.disabled, chain.stalled, chain.resumed and balance.differs."`
}
