// Package notifications answers from the history: what was sent, what came of it, and sending it again.
package notifications

import (
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
)

// readEvents guards outbound events wherever they are shown.
const readEvents = "api:webhook:read"

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	g := router.Group("Outbound deliveries", "The history of the outbound endpoint.")
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /webhooks/deliveries", Permission: readEvents, ID: "listDeliveries", Doc: "List the deliveries."},
		a.listDeliveries,
	)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /webhooks/deliveries/{id}",
		Permission: readEvents,
		ID:         "getDelivery",
		Doc:        "Get a delivery with its body and attempts.",
	}, a.getDelivery)
	rest.Handle(g, rest.Route{
		Pattern: "POST /webhooks/deliveries/{id}/retry", Permission: "api:webhook:write", ID: "retryDelivery", Status: http.StatusAccepted,
		Doc: "Make one more attempt. It is 409 unless the delivery is failed or dead.",
	}, a.retry)
	rest.Handle(g, rest.Route{
		Pattern: "POST /webhooks/deliveries/replay", Permission: "api:webhook:write", ID: "replayDeliveries",
		Action: "outbound.replay", Status: http.StatusAccepted,
		Doc: "Make one more attempt at each dead delivery. It is 409 before set-up.",
	}, a.replayDeliveries)

	const read, write = "api:notification:read", "api:notification:write"
	g = router.Group("History", "What was sent to channels, and what came of it. These routes are 503 while the database is down.")
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /notifications", Permission: read, ID: "listNotifications", Doc: "List the notifications."},
		a.list,
	)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /notifications/{id}",
		Permission: read,
		ID:         "getNotification",
		Doc:        "Get a notification with its payload and attempts.",
	}, a.get)
	rest.Handle(g, rest.Route{
		Pattern: "POST /notifications/{id}/actions/resend", Permission: write, ID: "resendNotification", Status: http.StatusAccepted,
		Doc: "Make one more attempt. Its failure disables nothing. It is 409 if the channel is disabled or deleted.",
	}, a.resend)
	rest.Handle(g, rest.Route{
		Pattern: "POST /channels/{id}/actions/replay", Permission: write, ID: "replayChannel", Status: http.StatusAccepted,
		Doc: "Resend all of a channel's notifications that match. By default those are the dead ones. It is 409 if the channel is disabled.",
	}, a.replay)
	rest.Handle(g, rest.Route{
		Pattern: "GET /channels/{id}/logs", Permission: "api:channel:read", ID: "listChannelLogs", Doc: "List a channel's attempts.",
	}, a.logs)
	rest.Handle(g, rest.Route{
		Pattern:    "GET /stats",
		Permission: read,
		ID:         "getStats",
		Doc:        "Get an overview: attempts over time, the backlog and each chain's tip.",
	}, a.stats)
}
