// Package ingest takes what indexers and platforms publish, and keeps the list of chains.
package ingest

import (
	"net/http"
	"sync/atomic"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	transactionPermission = "ingest:transaction:write"
	forms                 = " The body is one record, an array of them, or JSON Lines; one invalid record refuses them all."
	jsonLines             = "application/x-ndjson"
)

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	// MaxBacklog is how many notifications may wait for a first attempt before ingest pauses; 0 is no limit.
	MaxBacklog int

	// pause is nil unless ingest is paused.
	pause    atomic.Pointer[pause]
	room     capacity.Room
	combiner combiner
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	g := router.Group("Ingest", "What indexers and custody platforms publish. Publishing anything again is safe.")
	rest.HandleRaw[model.TransactionRecord](g, rest.Route{
		Pattern: "POST /ingest/transactions", Permission: transactionPermission, ID: "ingestTransactions",
		Traffic: true, Status: http.StatusAccepted,
		MaxBody: record.MaxBodyBytes, AlsoAccepts: jsonLines, Gate: a.Gate, Doc: "Publish transactions." + forms,
	}, a.publisher(transactions))
	rest.HandleRaw[model.HeadRecord](g, rest.Route{
		Pattern:     "POST /ingest/heads",
		Permission:  transactionPermission,
		ID:          "ingestHeads",
		Traffic:     true,
		Status:      http.StatusAccepted,
		MaxBody:     record.MaxBodyBytes,
		AlsoAccepts: jsonLines,
		Gate:        a.gateHeads,
		Doc:         "Publish heads. Send one for every block, after its transactions." + forms,
	}, a.publisher(heads))
	rest.HandleRaw[model.DropRecord](g, rest.Route{
		Pattern:     "POST /ingest/drops",
		Permission:  transactionPermission,
		ID:          "ingestDrops",
		Traffic:     true,
		Status:      http.StatusAccepted,
		MaxBody:     record.MaxBodyBytes,
		AlsoAccepts: jsonLines,
		Gate:        a.Gate,
		Doc:         "Report transactions that have left the mempool with no block." + forms,
	}, a.publisher(drops))
	rest.HandleRaw[model.EventRecord](g, rest.Route{
		Pattern: "POST /ingest/events", Permission: "ingest:event:write", ID: "ingestEvents",
		Traffic: true, Status: http.StatusAccepted,
		MaxBody: record.MaxBodyBytes, AlsoAccepts: jsonLines, Gate: a.Gate, Doc: "Publish outbound events." + forms,
	}, a.publisher(outboundEvents))
	rest.Handle(g, rest.Route{
		Pattern: "GET /ingest/heads/{chain_gid}", Permission: transactionPermission, ID: "getTip",
		Doc: "Get a chain's tip, to resume from. It waits up to 2 seconds for the heads already accepted, and is 404 before the first.",
	}, a.tip)
	rest.Handle(g, rest.Route{
		Pattern:    "DELETE /ingest/heads/{chain_gid}",
		Permission: transactionPermission,
		ID:         "rewindChain",
		Action:     "blockchain.rewind",
		Doc:        "Forget a chain's heads from a height up, and any finality that reaches it. Their transactions wait for heads again, and nothing is notified twice.",
	}, a.rewind)
	rest.Handle(g, rest.Route{
		Pattern:    "POST /ingest/heads/{chain_gid}/actions/skip",
		Permission: transactionPermission,
		ID:         "skipBlocks",
		Action:     "blockchain.skip",
		Doc:        "Give up on the unread blocks in a range, so that the indexer stops trying. Their deposits are not notified unless they are published after all.",
	}, a.skip)
	rest.Handle(g, rest.Route{
		Pattern: "PUT /ingest/blockchains/{gid}", Permission: transactionPermission, ID: "putBlockchain", ReadOnly: []string{"gid"},
		Doc: "Add or replace a chain. Records for a chain that isn't listed are refused. " +
			"With If-None-Match: * it only adds, and is 412 if the chain exists.",
	}, a.putBlockchain)
	rest.Handle(g, rest.Route{
		Pattern: "GET /ingest/blockchains/{gid}", Permission: transactionPermission, ID: "getBlockchain", Doc: "Get a chain.",
	}, a.getBlockchain)

	g = router.Group("Blockchains", "The chains that the installation knows.")
	rest.Handle(g, rest.Route{
		Pattern:    "GET /blockchains",
		Permission: "api:blockchain:read",
		ID:         "listBlockchains",
		Doc:        "List the chains, in the order of their ids.",
	}, a.listBlockchains)
	rest.Handle(g, rest.Route{
		Pattern: "GET /blockchains/{gid}/coverage", Permission: "api:blockchain:read", ID: "getCoverage",
		Doc: "Get which of a chain's blocks have been read. A deposit in a gap may not have been notified.",
	}, a.coverage)
}
