package events

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

// ChannelDisabled is the type of the event that Chainbell publishes when it disables a channel.
const ChannelDisabled = "channel.disabled"

var channelDisabled = Type{
	Name: ChannelDisabled, EntityType: "channel", EntityFields: []string{"channelId"},
	Fields: []Field{{Name: "channelId", Kind: Text}, {Name: "name", Kind: Text}, {Name: "reason", Kind: Text}},
}

// Selects reports whether a subscription with a filter of types receives a type. Chainbell's own must be named.
func Selects(filter []string, eventType string) bool {
	return slices.Contains(filter, eventType) || len(filter) == 0 && eventType != ChannelDisabled
}

// Disabled is the record of a channel's disabling. Made again, it is the same event.
func Disabled(channel *catalog.Channel) ([]byte, error) {
	type data struct {
		ChannelID string `json:"channelId"`
		Name      string `json:"name"`
		Reason    string `json:"reason"`
	}
	return json.Marshal(struct {
		ProjectID  string    `json:"projectId"`
		EventID    string    `json:"eventId"`
		EventType  string    `json:"eventType"`
		EntityType string    `json:"entityType"`
		EntityID   string    `json:"entityId"`
		Timestamp  time.Time `json:"timestamp"`
		Data       data      `json:"data"`
	}{
		channel.ProjectID, ChannelDisabled + ":" + channel.ID + ":" + channel.DisabledAt.Format(time.RFC3339Nano), ChannelDisabled,
		channelDisabled.EntityType, channel.ID, channel.DisabledAt, data{channel.ID, channel.Name, channel.DisabledReason},
	})
}
