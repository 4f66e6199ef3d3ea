package model

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// OutboundInput sets a project's outbound endpoint up.
type OutboundInput struct {
	URL                  string   `json:"url" doc:"The endpoint. Credentials in it are sent as Basic auth."`
	SubscribedEventTypes []string `json:"subscribedEventTypes,omitzero" maxItems:"100" doc:"The types to deliver. Absent or null is all of them, and an empty list none."`
}

// Outbound is a project's outbound endpoint.
type Outbound struct {
	URL                  *string   `json:"url" doc:"The endpoint, with any credentials masked; null before set-up."`
	SigningSecret        *string   `json:"signingSecret" doc:"Null, except in the answer to the PUT that made it."`
	SubscribedEventTypes *[]string `json:"subscribedEventTypes" nullable:"true" doc:"The types delivered. For all types, a GET gives null and a PUT the whole catalog."`
	IsConfigured         bool      `json:"isConfigured" doc:"False before set-up."`
}

// QueuedDelivery names an outbound delivery that is about to be sent.
type QueuedDelivery struct {
	ID string `json:"id" doc:"The delivery's id."`
}

// EventType is an entry of the event catalog.
type EventType struct {
	EventType   string         `json:"eventType" doc:"The type's name."`
	EntityType  string         `json:"entityType" doc:"What its events are about."`
	Description string         `json:"description" doc:"When it is sent."`
	Schema      jsontext.Value `json:"schema" doc:"The JSON Schema of its data."`
}

// EventTypeInput is a type of the platform's own.
type EventTypeInput struct {
	Description string         `json:"description,omitzero" maxLength:"2048" doc:"When it is sent."`
	EntityType  string         `json:"entityType" pattern:"^[A-Za-z0-9_.:-]{1,128}$" patternDescription:"1 to 128 letters, digits and _ . : -" doc:"What its events are about."`
	Schema      jsontext.Value `json:"schema" doc:"The JSON Schema of its data, of up to 64 KiB. It may refer only to parts of itself."`
}

// DeliveryQuery narrows a list of outbound deliveries.
type DeliveryQuery struct {
	Paging
	Status    string `query:"status" enum:"pending,delivered,failed,dead,cancelled" doc:"Only those with this status."`
	EventID   string `query:"eventId" doc:"Only the one that was published with this eventId."`
	EntityID  string `query:"entityId" doc:"Only those about this entity."`
	AttemptID string `query:"attemptId" doc:"Only the one with this X-Webhook-Delivery-Id, among the endpoint's latest 100,000 attempts. Other filters are then ignored."`
	EventType string `query:"eventType" doc:"Only those of this type."`
}

// DeliveryReplayInput selects the dead deliveries to retry.
type DeliveryReplayInput struct {
	Since time.Time `json:"since,omitzero" doc:"Only those created at or after this time."`
	Until time.Time `json:"until,omitzero" doc:"Only those created before this time."`
}

// Delivery is an outbound event and what came of it.
type Delivery struct {
	ID            string     `json:"id" doc:"The delivery's id, which is sent as X-Webhook-Event-Id."`
	EventID       *string    `json:"eventId" doc:"The publisher's own id, if it gave one."`
	EventType     string     `json:"eventType" doc:"The event's type."`
	EntityType    string     `json:"entityType" doc:"What the event is about."`
	EntityID      string     `json:"entityId" doc:"Which one."`
	Status        string     `json:"status" enum:"pending,delivered,failed,dead,cancelled" doc:"failed means that a retry is scheduled, and cancelled that its endpoint was deleted."`
	AttemptCount  int        `json:"attemptCount" doc:"Attempts so far."`
	LastAttemptAt *time.Time `json:"lastAttemptAt" doc:"When the latest attempt began."`
	LastError     *string    `json:"lastError" doc:"Why the latest attempt failed."`
	CreatedAt     time.Time  `json:"createdAt" doc:"When it was queued."`
	DeliveredAt   *time.Time `json:"deliveredAt" doc:"When an attempt first succeeded."`
}

// DeliveryDetail adds the body and the attempts.
type DeliveryDetail struct {
	Delivery
	Payload  string            `json:"payload" doc:"The body, as sent."`
	Attempts []DeliveryAttempt `json:"attempts" doc:"The attempts, earliest first."`
}

// DeliveryAttempt is one request to the outbound endpoint.
type DeliveryAttempt struct {
	ID             string    `json:"id" doc:"What was sent as X-Webhook-Delivery-Id."`
	AttemptNumber  int       `json:"attemptNumber" doc:"Counts from 1."`
	RequestURL     string    `json:"requestUrl" doc:"Where it went, with any credentials masked."`
	HTTPStatusCode *int      `json:"httpStatusCode" doc:"Null if no reply came."`
	ResponseBody   *string   `json:"responseBody" doc:"The reply's first 4 KiB as text; null if no reply came."`
	ErrorMessage   *string   `json:"errorMessage" doc:"Why it failed."`
	DurationMs     int64     `json:"durationMs" doc:"How long it took, in milliseconds."`
	AttemptedAt    time.Time `json:"attemptedAt" doc:"When it began."`
	Success        bool      `json:"success" doc:"Whether the reply was a 2xx in time."`
}
