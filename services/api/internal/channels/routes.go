// Package channels manages where a project's notifications go: its channels, and its outbound endpoint.
package channels

import (
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	Guard   egress.Guard
	// EgressIPs are the addresses that the operator says deliveries come from.
	EgressIPs []string
	// MaxPerProject is how many channels a project may have; 0 is catalog.DefaultMaxPerProject.
	MaxPerProject int
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read, write = "api:channel:read", "api:channel:write"
	g := router.Group("Channels", "Endpoints that receive signed notifications of transactions.")
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /channels", Permission: write, ID: "createChannel", Status: http.StatusCreated,
		Doc: "Create a channel. The answer holds its signing secret, which is not shown again.",
	}, a.create, a.createdIsCurrent)
	rest.Handle(g, rest.Route{Pattern: "GET /channels", Permission: read, ID: "listChannels", Doc: "List the channels."}, a.list)
	rest.Handle(g, rest.Route{Pattern: "GET /channels/{id}", Permission: read, ID: "getChannel", Doc: "Get a channel."}, a.get)
	rest.HandlePatch(g, rest.Route{
		Pattern: "PATCH /channels/{id}", Permission: write, ID: "updateChannel",
		Doc: "Change a channel. Switching to v1 is 409 while a subscription has a trigger that v1 can't carry.",
	}, a.patch)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /channels/{id}", Permission: "api:channel:delete", ID: "deleteChannel",
		Doc: "Delete a channel and its subscriptions. Its unfinished notifications become cancelled.",
	}, a.delete)
	rest.Handle(g, rest.Route{
		Pattern: "POST /channels/{id}/actions/enable", Permission: write, ID: "enableChannel",
		Doc: "Enable a channel. Its held notifications are sent; dead ones need a replay.",
	}, a.enable)
	rest.Handle(g, rest.Route{
		Pattern: "POST /channels/{id}/actions/disable", Permission: write, ID: "disableChannel",
		Doc: "Disable a channel. Its notifications are held until it is enabled.",
	}, a.disable)
	rest.Handle(g, rest.Route{
		Pattern: "POST /channels/{id}/actions/test", Permission: write, ID: "testChannel", Status: http.StatusAccepted,
		Doc: "Send a signed sample transaction. It gets one attempt, works on a disabled channel and never disables one.",
	}, a.test)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /channels/{id}/webhook-secrets",
		Permission: read,
		ID:         "getWebhookSecrets",
		Doc:        "Describe the secrets that sign, masked.",
	}, a.secrets)
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /channels/{id}/webhook-secrets/actions/rotate", Permission: write, ID: "rotateWebhookSecret",
		Doc: "Make a new signing secret. The one before signs beside it for 24 hours, and any older one is dropped.",
	}, a.rotate, a.rotatedIsCurrent)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /channels/{id}/webhook-secrets/previous", Permission: write, ID: "deletePreviousWebhookSecret",
		Action: "webhook_secret.delete_previous",
		Doc:    "Stop signing with the previous secret now.",
	}, a.dropPrevious)

	const webhookRead, webhookWrite = "api:webhook:read", "api:webhook:write"
	g = router.Group(
		"Outbound endpoint",
		"A project's one endpoint for custody events. Fields are camelCase, and single objects are not wrapped in item.",
	)
	rest.Handle(g, rest.Route{
		Pattern: "PUT /webhooks/outbound", Permission: webhookWrite, ID: "putOutbound", ReadOnly: []string{"signingSecret", "isConfigured"},
		Doc: "Set the endpoint up, or change it. A signing secret is made and shown the first time, and whenever the URL changes.",
	}, a.putOutbound)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /webhooks/outbound", Permission: webhookRead, ID: "getOutbound", Doc: "Get the endpoint."},
		a.getOutbound,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /webhooks/outbound", Permission: webhookWrite, ID: "deleteOutbound",
		Doc: "End the endpoint, if there is one. Its unfinished deliveries become cancelled.",
	}, a.deleteOutbound)
	rest.Handle(g, rest.Route{
		Pattern: "POST /webhooks/outbound/test", Permission: webhookWrite, ID: "testOutbound", Status: http.StatusAccepted,
		Doc: "Send a webhook.test event, whatever the subscribed types. It is 409 before set-up.",
	}, a.testOutbound)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /webhooks/events/catalog",
		Permission: webhookRead,
		ID:         "listEventTypes",
		Doc:        "List the event types, each with the schema of its data.",
	}, a.listEventTypes)
	rest.Handle(g, rest.Route{
		Pattern: "GET /webhooks/egress-ips", Permission: webhookRead, ID: "listEgressIPs",
		Doc: "List the addresses that deliveries come from. The operator declares them, for channels and the outbound endpoint alike.",
	}, a.egressIPs)

	const eventWrite = "ingest:event:write"
	g = router.Group("Event types", "The platform's own types of event, which join the catalog of every project.")
	rest.Handle(g, rest.Route{
		Pattern: "PUT /ingest/event-types/{type}", Permission: eventWrite, ID: "putEventType", ReadOnly: []string{"eventType"},
		Doc: "Add or replace a type. A built-in one is 409.",
	}, a.putEventType)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /ingest/event-types/{type}", Permission: eventWrite, ID: "getEventType", Doc: "Get a type."},
		a.getEventType,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /ingest/event-types/{type}", Permission: eventWrite, ID: "deleteEventType",
		Doc: "Delete a type. Its events are refused from then on, and those already queued for an endpoint are still sent.",
	}, a.deleteEventType)
}
