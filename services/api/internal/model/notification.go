package model

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// NotificationQuery narrows a list of notifications.
type NotificationQuery struct {
	Paging
	Kind           string    `query:"kind" enum:"transaction,event,any" default:"transaction" doc:"Outbound events are listed only on request, which needs api:webhook:read too."`
	ChannelID      string    `query:"channel_id" doc:"Only this channel's."`
	SubscriptionID string    `query:"subscription_id" doc:"Only this subscription's."`
	Status         string    `query:"status" enum:"pending,delivered,failed,dead,held,cancelled" doc:"Only those with this status."`
	Txid           string    `query:"txid" doc:"Only this transaction's."`
	Since          time.Time `query:"since" doc:"Only those created at or after this time."`
	Until          time.Time `query:"until" doc:"Only those created before this time."`
	EventID        string    `query:"published_event_id" doc:"Only the events that were published with this eventId."`
	EntityID       string    `query:"entity_id" doc:"Only the events about this entity."`
}

// Notification is one thing to tell one endpoint, and what came of it.
type Notification struct {
	ID             string     `json:"id" doc:"The notification's id, which is the body's event_id."`
	Kind           string     `json:"kind" enum:"transaction,event" doc:"A channel's notification, or an outbound event."`
	ChannelID      string     `json:"channel_id" doc:"Where it goes."`
	SubscriptionID *string    `json:"subscription_id" doc:"What made it; null for a test or an event."`
	ChainGID       *string    `json:"chain_gid" doc:"The transaction's chain."`
	Txid           *string    `json:"txid" doc:"The transaction's id, with hex in lower case."`
	PublishedID    string     `json:"published_event_id,omitzero" doc:"The eventId that an event was published with."`
	EventType      string     `json:"event_type,omitzero" doc:"An event's type."`
	EntityID       string     `json:"entity_id,omitzero" doc:"An event's entity."`
	Status         string     `json:"status" enum:"pending,delivered,failed,dead,held,cancelled" doc:"failed means that a retry is scheduled."`
	IsTest         bool       `json:"is_test" doc:"Whether a test made it."`
	PayloadVersion *string    `json:"payload_version" doc:"The version that its first attempt froze; null before that."`
	AttemptCount   int        `json:"attempt_count" doc:"Attempts so far, resends included."`
	NextAttemptAt  *time.Time `json:"next_attempt_at" doc:"When the scheduled retry is due."`
	LastAttemptAt  *time.Time `json:"last_attempt_at" doc:"When the latest attempt began."`
	LastError      *string    `json:"last_error" doc:"Why the latest attempt failed."`
	DeliveredAt    *time.Time `json:"delivered_at" doc:"When an attempt first succeeded."`
	TraceID        string     `json:"trace_id" doc:"The W3C trace that its attempts continue."`
	CreatedAt      time.Time  `json:"created_at" doc:"When it was created."`
}

// NotificationDetail adds the body and the attempts.
type NotificationDetail struct {
	Notification
	Attempts []Attempt      `json:"attempts" doc:"The attempts, earliest first."`
	Payload  jsontext.Value `json:"payload,omitzero" required:"true" doc:"The body, byte for byte as it is sent."`
}

// NotificationItem is One[NotificationDetail], encoded so that the payload keeps its bytes.
type NotificationItem One[NotificationDetail]

// Verbatim returns the JSON.
func (n NotificationItem) Verbatim() ([]byte, error) {
	payload := n.Item.Payload
	n.Item.Payload = nil
	item, err := Encode(n.Item)
	if err != nil {
		return nil, err
	}
	return withMember([]byte("{}"), "item", withMember(item, "payload", payload)), nil
}

// Attempt is one request and what came of it.
type Attempt struct {
	DeliveryID     string    `json:"delivery_id" doc:"What was sent as X-Webhook-Delivery-Id."`
	NotificationID string    `json:"notification_id" doc:"The notification that it carried."`
	Number         int       `json:"number" doc:"Its place among the notification's attempts, from 1."`
	IsTest         bool      `json:"is_test" doc:"Whether a test made the notification."`
	IsResend       bool      `json:"is_resend" doc:"Whether a resend or a replay asked for it."`
	URL            string    `json:"url" doc:"Where it went, with any credentials masked."`
	StatusCode     *int      `json:"status_code" doc:"Null if no reply came, and from a queue."`
	ResponseBody   string    `json:"response_body" doc:"The reply's first 4 KiB as text, with invalid UTF-8 replaced."`
	Error          *string   `json:"error" doc:"Why it failed."`
	DurationMs     int64     `json:"duration_ms" doc:"How long it took, in milliseconds."`
	AttemptedAt    time.Time `json:"attempted_at" doc:"When it began."`
	IsSuccess      bool      `json:"is_success" doc:"Whether the reply was a 2xx in time."`
}

// ReplayInput selects the notifications to resend.
type ReplayInput struct {
	Since  time.Time `json:"since,omitzero" doc:"Only those created at or after this time."`
	Until  time.Time `json:"until,omitzero" doc:"Only those created before this time."`
	Status string    `json:"status,omitzero" enum:"pending,delivered,failed,dead,held,cancelled" default:"dead" doc:"Only those with this status."`
}
