package balances

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/internal/canonical"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	defaultClaimLimit  = 100
	defaultHoldSeconds = 20

	unregisteredChain = "is not a known chain; add it with PUT /v1/ingest/blockchains/{gid}"
)

var lookups = telemetry.Counter("chainbell.balance.lookups", "Balances that nodes were asked for, by chain and result.")

func countLookups(ctx context.Context, chainGID, result string, count int) {
	lookups.Add(ctx, int64(count), telemetry.Labels("chain", chainGID, "result", result))
}

func (a *API) registerLookups(router *rest.Router) {
	const permission = "ingest:transaction:write"
	g := router.Group("Looking up balances", "How an indexer tells what its node says that addresses hold. Repeating anything is safe.")
	rest.Handle(g, rest.Route{
		Pattern: "POST /ingest/balances/actions/claim", Permission: permission, ID: "claimBalances", Traffic: true,
		Doc: "Take balances to look up. Those of a requested check come first, then what has just moved, then idle addresses in turn. " +
			"Ask every 2 seconds. A look-up is offered three times before it has failed.",
	}, a.claim)
	rest.HandleRaw[model.BalanceReading](g, rest.Route{
		Pattern: "POST /ingest/balances", Permission: permission, ID: "ingestBalances", Traffic: true, Status: http.StatusAccepted,
		MaxBody: record.MaxBodyBytes, AlsoAccepts: "application/x-ndjson",
		Doc: "Report what a node says, claimed or not. A reading is compared once its block is confirmed, and ignored if that is " +
			"orphaned. The body is one reading, an array of them, or JSON Lines; one invalid reading refuses them all.",
	}, a.report)
}

func (a *API) claim(ctx context.Context, call *rest.Call, in model.BalanceClaim) (answer model.ClaimedBalances, err error) {
	if err := a.Catalog.Sync(ctx); err != nil {
		return answer, err
	}
	chain := a.Catalog.Chain(in.ChainGID)
	if chain == nil {
		return answer, problem.Invalid("chain_gid", unregisteredChain)
	}
	if in.RequestedOnly && in.AutomaticOnly {
		return answer, problem.Invalid("automatic_only", "can't be given with requested_only")
	}
	if err := a.noteIndexer(ctx, chain.GID); err != nil {
		return answer, err
	}
	a.awaitMoves(ctx, chain.GID, !in.RequestedOnly)
	blocks, err := a.lastConfirmed(ctx, chain.GID)
	if err != nil {
		return answer, err
	}
	t, err := a.trackedOn(ctx, chain.GID)
	if err != nil {
		return answer, err
	}
	status := blocks.GetStatus()
	claimed, err := a.History.Balances.ClaimLookups(ctx, balances.LookupClaim{
		ChainGID: chain.GID, Limit: cmp.Or(in.Limit, defaultClaimLimit), Confirmed: confirmedHeight(status), Tracked: t,
		RequestedOnly: in.RequestedOnly || isFillingGap(status, call.Now), AutomaticOnly: in.AutomaticOnly,
		Now: call.Now, HeldUntil: call.Now.Add(time.Duration(cmp.Or(in.HoldSeconds, defaultHoldSeconds)) * time.Second),
	})
	answer = model.ClaimedBalances{
		IsRequested: claimed.IsRequested,
		HasMore:     claimed.HasMore,
		BlockHash:   model.OrNull(blocks.GetConfirmedHash()),
	}
	if status != nil {
		answer.BlockHeight = status.ConfirmedHeight
	}
	for _, l := range claimed.Items {
		answer.Items = append(answer.Items, model.BalanceLookup(l))
	}
	return answer, err
}

// lastConfirmed does without the block's hash if the producer is busy or away.
func (a *API) lastConfirmed(ctx context.Context, chainGID string) (*pb.BlocksAnswer, error) {
	asking, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	answer, err := request.AskProducer(asking, a.Broker, chainGID, &pb.BlocksQuestion{})
	if err == nil {
		return answer, nil
	}
	status, err := chainstatus.Read(ctx, a.Broker, chainGID)
	return &pb.BlocksAnswer{Status: status}, err
}

// awaitMoves gives the chain's latest blocks a moment to arrive, and with folds set, to reach the balances. What misses
// it goes to a later claim.
func (a *API) awaitMoves(ctx context.Context, chainGID string, folds bool) {
	ctx, cancel := context.WithTimeout(ctx, shortWait)
	defer cancel()
	if a.Broker.AwaitIngest(ctx, chainGID) != nil || !folds || a.Broker.Await(ctx, broker.QueueRecordBatches) != nil {
		return
	}
	projectIDs, err := a.History.Balances.UnfoldedProjects(ctx)
	for i := 0; err == nil && i < len(projectIDs); i++ {
		err = a.History.Balances.FoldSmallLag(ctx, projectIDs[i])
	}
}

func (a *API) report(ctx context.Context, call *rest.Call) (answer model.Accepted, err error) {
	records, err := record.Split(call.Body)
	if err != nil {
		return answer, err
	}
	if err := a.Catalog.Sync(ctx); err != nil {
		return answer, err
	}
	reports := map[string]*balances.Report{}
	for i, raw := range records {
		if err := a.addReading(reports, raw); err != nil {
			return answer, record.Within("["+strconv.Itoa(i)+"]", err)
		}
	}
	for chainGID, r := range reports {
		audience, err := a.trackedOn(ctx, chainGID)
		if err != nil {
			return answer, err
		}
		if err := a.History.Balances.AddReport(ctx, *r, audience, call.Now); err != nil {
			return answer, err
		}
		countLookups(ctx, chainGID, record.BalanceUnsupported, len(r.Unsupported))
		for _, failed := range r.Failed {
			countLookups(ctx, chainGID, record.BalanceFailed, len(failed))
		}
	}
	// A difference then shows at once, and an indexer keeps to the history's pace. Watch does what this leaves.
	ctx, cancel := context.WithTimeout(ctx, longWait)
	defer cancel()
	_ = a.compare(ctx, func(chainGID string) bool { return reports[chainGID] != nil })
	return model.Accepted{Accepted: len(records)}, nil
}

func (a *API) addReading(reports map[string]*balances.Report, raw []byte) error {
	reading, err := record.ParseBalance(raw)
	if err != nil {
		return err
	}
	chain := a.Catalog.Chain(reading.ChainGID)
	if chain == nil {
		return record.Invalid("chain_gid", unregisteredChain)
	}
	if canonical.AssetChain(reading.AssetGID) != canonical.Chain(chain.GID) {
		return record.Invalid("asset_gid", "must be an asset of the chain %s", chain.GID)
	}
	r := reports[chain.GID]
	if r == nil {
		r = &balances.Report{ChainGID: chain.GID, Failed: map[string][]balances.Lookup{}}
		reports[chain.GID] = r
	}
	l := balances.Lookup{Address: address.FormOn(chain.GID, reading.Address), AssetGID: reading.AssetGID}
	switch reading.Result {
	case record.BalanceFailed:
		reason := cmp.Or(reading.Reason, "the node did not answer")
		r.Failed[reason] = append(r.Failed[reason], l)
	case record.BalanceUnsupported:
		r.Unsupported = append(r.Unsupported, l)
	default:
		r.Readings = append(r.Readings, balances.Reading{
			Lookup: l, Height: int64(reading.Block.Height), Hash: reading.Block.Hash, Amount: reading.Amount,
		})
	}
	return nil
}

func indexerKey(chainGID string) string { return "balance-indexer." + broker.Token(chainGID) }

// noteIndexer writes a key that expires within seconds.
func (a *API) noteIndexer(ctx context.Context, chainGID string) error {
	_, err := a.Broker.Bucket(broker.BucketLeases).Put(ctx, indexerKey(chainGID), nil)
	return err
}

func (a *API) hasIndexer(ctx context.Context, chainGID string) (bool, error) {
	_, err := a.Broker.Bucket(broker.BucketLeases).Get(ctx, indexerKey(chainGID))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}
