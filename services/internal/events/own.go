package events

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

// The types of event that Chainbell publishes itself.
const (
	ChannelDisabled = "channel.disabled"
	ChainStalled    = "chain.stalled"
	ChainResumed    = "chain.resumed"
	BalanceDiffers  = "balance.differs"
	InvoiceUpdated  = "invoice.updated"
	InvoiceReversed = "invoice.reversed"
	PayoutUpdated   = "payout.updated"
)

// Own are Chainbell's own types. They reach only a subscription that names them, and never the outbound endpoint.
var Own = []Type{
	{
		Name: InvoiceUpdated, Description: "An invoice's status, amounts or deposits have changed.",
		EntityType: "invoice", EntityFields: []string{"id"}, Fields: itemFields,
	},
	{
		Name: InvoiceReversed, Description: "A reorganisation has taken back the money of a confirmed invoice.",
		EntityType: "invoice", EntityFields: []string{"id"}, Fields: itemFields,
	},
	{
		Name: PayoutUpdated, Description: "A payout's status has changed, or it is stuck.",
		EntityType: "payout", EntityFields: []string{"id"}, Fields: itemFields,
	},
	{
		Name: ChannelDisabled, Description: "Chainbell has disabled one of the project's channels.",
		EntityType: "channel", EntityFields: []string{"channelId"},
		Fields: []Field{{Name: "channelId", Kind: Text}, {Name: "name", Kind: Text}, {Name: "reason", Kind: Text}},
	},
	{
		Name: ChainStalled, Description: "A chain's blocks have stopped coming, or come late, so its deposits are delayed.",
		EntityType: "chain", EntityFields: []string{"chainGid"}, Fields: chainFields,
	},
	{
		Name: ChainResumed, Description: "A stalled chain is up to date again.",
		EntityType: "chain", EntityFields: []string{"chainGid"}, Fields: chainFields,
	},
	{
		Name: BalanceDiffers, Description: "A balance differs from the chain's, and a rescan has not explained that.",
		EntityType: "balance", EntityFields: []string{"address", "assetGid"},
		Fields: []Field{{Name: "chainGid", Kind: Text}, {Name: "address", Kind: Text}, {Name: "assetGid", Kind: Text}},
	},
}

// itemFields are those of an event whose data is an object as the API shows it.
var itemFields = []Field{{Name: "id", Kind: Text}, {Name: "status", Kind: Text}}

var chainFields = []Field{{Name: "chainGid", Kind: Text}, {Name: "reason", Kind: Text}}

func findOwn(name string) *Type {
	i := slices.IndexFunc(Own, func(t Type) bool { return t.Name == name })
	if i >= 0 {
		return &Own[i]
	}
	return nil
}

// IsOwn reports whether a type is one of Own.
func IsOwn(name string) bool { return findOwn(name) != nil }

// Selects reports whether a subscription with a filter of types receives a type.
func Selects(filter []string, eventType string) bool {
	return slices.Contains(filter, eventType) || len(filter) == 0 && !IsOwn(eventType)
}

// ownRecord spells one of Chainbell's events as a platform would publish it. Made again, it is the same event.
func ownRecord[Data any](projectID, name, entityID string, at time.Time, data Data) ([]byte, error) {
	return OwnRecord(projectID, name+":"+entityID+":"+at.Format(time.RFC3339Nano), name, entityID, at, data)
}

// OwnRecord spells an event of one of the types in Own, under an id that the caller keeps.
func OwnRecord[Data any](projectID, eventID, name, entityID string, at time.Time, data Data) ([]byte, error) {
	return json.Marshal(struct {
		ProjectID  string    `json:"projectId"`
		EventID    string    `json:"eventId"`
		EventType  string    `json:"eventType"`
		EntityType string    `json:"entityType"`
		EntityID   string    `json:"entityId"`
		Timestamp  time.Time `json:"timestamp"`
		Data       Data      `json:"data"`
	}{projectID, eventID, name, findOwn(name).EntityType, entityID, at, data})
}

// Disabled is the record of a channel's disabling.
func Disabled(channel *catalog.Channel) ([]byte, error) {
	return ownRecord(channel.ProjectID, ChannelDisabled, channel.ID, channel.DisabledAt, struct {
		ChannelID string `json:"channelId"`
		Name      string `json:"name"`
		Reason    string `json:"reason"`
	}{channel.ID, channel.Name, channel.DisabledReason})
}

// ChainData is the data of ChainStalled and ChainResumed.
type ChainData struct {
	ChainGID    string `json:"chainGid"`
	BlockHeight uint64 `json:"blockHeight"`
	Reason      string `json:"reason"`
}

// Chain is the record that tells a project of ChainStalled or ChainResumed.
func Chain(projectID, name string, at time.Time, data ChainData) ([]byte, error) {
	return ownRecord(projectID, name, data.ChainGID, at, data)
}
