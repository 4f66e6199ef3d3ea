package indexer

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// balancesInFlight is how many calls look-ups may add to the live chain's.
	balancesInFlight = 4
	// claimPolls is the wait between claims in poll intervals, where that is less than claimEvery.
	claimPolls = 20

	// A round grows while it is quicker than quickRound and shrinks once it is slower than slowRound, so that it ends
	// within the 20 seconds for which its look-ups are held.
	firstRoundSize        = 100
	quickRound, slowRound = 7 * time.Second, 15 * time.Second

	// maxScanLookups is about 8 MB of a request, of the 32 MB that Bitcoin Core takes.
	maxScanLookups = 100_000
	scanEvery      = 24 * time.Hour
	// maxScansInARow ends a day's scanning. Each scan is long enough for more to fall due, and the next day goes on.
	maxScansInARow = 20
	// scanRetryPolls is the wait, in poll intervals, for the first scan, and after one that found nothing to do or
	// failed. An indexer keeps no state, and one that restarts again and again must not scan each time.
	scanRetryPolls = 600
)

// balanceChecker asks the nodes for the balances that Chainbell wants to compare, beside the live chain.
type balanceChecker struct {
	*Indexer
	budget    budget
	roundSize int
	// nextScan is when a family whose nodes scan next does so by itself.
	nextScan    time.Time
	scansInARow int
	warnings    rate.Sometimes
}

func (ix *Indexer) checkBalances(ctx context.Context) {
	c := &balanceChecker{
		Indexer: ix, budget: budget{rate: ix.cfg.BalanceRate}, roundSize: firstRoundSize,
		nextScan: time.Now().Add(scanRetryPolls * ix.poll), warnings: rate.Sometimes{Interval: time.Minute},
	}
	for wait := time.Duration(0); rpc.Sleep(ctx, wait); {
		wait = min(claimEvery, claimPolls*ix.poll)
		// A look-up has only a few tries, which a node that is failing would use up.
		if ix.lag.Load() > yieldAtLag || ix.Ready() != nil {
			continue
		}
		isBusy, err := c.pass(ctx)
		switch {
		case err != nil:
			// An outage is the follower's to report.
			ix.log.DebugContext(ctx, "could not claim or report balances", "error", err)
			wait = claimEvery
		case isBusy:
			wait = 0
		}
	}
}

// pass does a round of the requested checks, and one of the checking that runs by itself. It reports whether more may wait.
func (c *balanceChecker) pass(ctx context.Context) (isBusy bool, _ error) {
	requested, err := c.round(ctx, ingest.BalanceClaim{RequestedOnly: true, Limit: c.roundSize})
	if err != nil {
		return false, err
	}
	isBusy, err = c.checkByItself(ctx)
	return isBusy || requested.isBusy(), err
}

func (c *balanceChecker) checkByItself(ctx context.Context) (isBusy bool, _ error) {
	switch {
	case c.cfg.BalanceRate != nil && *c.cfg.BalanceRate == 0:
		return false, nil
	case c.family.ScansForBalances:
		return c.scanIfDue(ctx)
	}
	return c.spendBudget(ctx)
}

func (c *balanceChecker) spendBudget(ctx context.Context) (isBusy bool, _ error) {
	liveCalls, before := c.nodes.calls()
	c.budget.earn(time.Now(), liveCalls)
	limit := c.budget.lookups(c.roundSize)
	if limit == 0 {
		return false, nil
	}
	done, err := c.round(ctx, ingest.BalanceClaim{AutomaticOnly: true, Limit: limit})
	_, after := c.nodes.calls()
	c.budget.spend(after - before)
	return done.isBusy(), err
}

func (c *balanceChecker) scanIfDue(ctx context.Context) (isBusy bool, _ error) {
	if time.Now().Before(c.nextScan) {
		return false, nil
	}
	done, err := c.round(ctx, ingest.BalanceClaim{AutomaticOnly: true})
	if err != nil || done.answered == 0 {
		c.nextScan = time.Now().Add(scanRetryPolls * c.poll)
		return false, err
	}
	c.scansInARow++
	if !done.hasMore || c.scansInARow == maxScansInARow {
		c.nextScan = time.Now().Add(scanEvery)
		c.scansInARow = 0
	}
	return true, nil
}

// roundResult counts a round's look-ups. Those that are answered did not fail.
type roundResult struct {
	claimed, answered int
	hasMore           bool
}

func (r roundResult) isBusy() bool { return r.answered > 0 || r.claimed == 0 && r.hasMore }

func (c *balanceChecker) round(ctx context.Context, claim ingest.BalanceClaim) (roundResult, error) {
	claimed, err := c.claim(ctx, claim)
	done := roundResult{claimed: len(claimed.Items), hasMore: claimed.HasMore}
	if err != nil || done.claimed == 0 {
		return done, err
	}
	started := time.Now()
	balances := c.lookUp(ctx, claimed)
	if ctx.Err() != nil {
		return done, ctx.Err()
	}
	took := time.Since(started)
	switch {
	case took > slowRound:
		c.roundSize = max(c.roundSize/2, 1)
	case took < quickRound && done.claimed >= c.roundSize:
		c.roundSize = min(2*c.roundSize, ingest.MaxBalanceLookups)
	}

	readings := make([]ingest.BalanceReading, len(balances))
	for i, balance := range balances {
		readings[i] = reading(c.chain.GID, claimed.Items[i], balance)
		if !balance.HasFailed() {
			done.answered++
		}
	}
	return done, c.api.ReportBalances(ctx, readings...)
}

// claim gathers all that it can for a scan, which costs the same for one address as for thousands.
func (c *balanceChecker) claim(ctx context.Context, claim ingest.BalanceClaim) (ingest.ClaimedBalances, error) {
	claim.ChainGID = c.chain.GID
	if !c.family.ScansForBalances {
		return c.api.ClaimBalances(ctx, claim)
	}
	claim.Limit = ingest.MaxBalanceLookups
	claim.HoldSeconds = int(source.LongestScan.Seconds())
	var items []ingest.BalanceLookup
	for {
		claimed, err := c.api.ClaimBalances(ctx, claim)
		if err != nil && len(items) == 0 {
			return claimed, err
		}
		items = append(items, claimed.Items...)
		// After an error, what is held already is still worth its scan.
		if err != nil || len(items) >= maxScanLookups || !claimed.HasMore {
			claimed.Items = items
			return claimed, nil //nolint:nilerr // The next claim meets the error again.
		}
	}
}

// lookUp asks each node in turn for what those before it did not give. A balance that none gives has the first's error.
func (c *balanceChecker) lookUp(ctx context.Context, claimed ingest.ClaimedBalances) []source.Balance {
	var confirmed *source.Header
	if claimed.BlockHeight != nil && claimed.BlockHash != "" {
		confirmed = &source.Header{Height: *claimed.BlockHeight, Hash: claimed.BlockHash}
	}
	nodes := c.nodes.inOrder()
	balances := c.ask(ctx, nodes[0], confirmed, claimed.Items)
	for _, n := range nodes[1:] {
		var places []int
		var lookups []ingest.BalanceLookup
		for i, balance := range balances {
			if balance.Err != nil {
				places = append(places, i)
				lookups = append(lookups, claimed.Items[i])
			}
		}
		if len(lookups) == 0 {
			break
		}
		for i, balance := range c.ask(ctx, n, confirmed, lookups) {
			if balance.Err == nil {
				balances[places[i]] = balance
			}
		}
	}
	return balances
}

func (c *balanceChecker) ask(
	ctx context.Context, n *node, confirmed *source.Header, lookups []ingest.BalanceLookup,
) []source.Balance {
	ctx, cancel := context.WithTimeout(ctx, source.LongestScan)
	defer cancel()
	balances, err := c.read(ctx, n.balances, confirmed, lookups)
	if err != nil {
		balances = slices.Repeat([]source.Balance{{Err: err}}, len(lookups))
	}
	failed := slices.IndexFunc(balances, source.Balance.HasFailed)
	if failed >= 0 && !errors.Is(ctx.Err(), context.Canceled) {
		n.balances.doubt()
		c.warnings.Do(func() {
			c.log.WarnContext(ctx, "a node failed to give a balance",
				"chain_gid", c.chain.GID, "node", n.label, "error", balances[failed].Err)
		})
	}
	return balances
}

const errNoBalances source.UnsupportedError = "this kind of node gives no balances"

func (c *balanceChecker) read(
	ctx context.Context, r *reader, confirmed *source.Header, lookups []ingest.BalanceLookup,
) ([]source.Balance, error) {
	balancer, ok := r.Source.(source.Balancer)
	if !ok {
		return nil, errNoBalances
	}
	if err := c.checkChainOnce(ctx, r); err != nil {
		return nil, err
	}
	return balancer.Balances(ctx, confirmed, lookups)
}

// reading words a failure itself: the project reads it, and a node's error may name the node.
func reading(chainGID string, lookup ingest.BalanceLookup, balance source.Balance) ingest.BalanceReading {
	r := ingest.BalanceReading{ChainGID: chainGID, Address: lookup.Address, AssetGID: lookup.AssetGID}
	why, isUnsupported := errors.AsType[source.UnsupportedError](balance.Err)
	switch {
	case isUnsupported:
		r.Result, r.Reason = ingest.BalanceUnsupported, string(why)
	case balance.Err != nil:
		r.Result, r.Reason = ingest.BalanceFailed, "the indexer's node failed to give the balance; the indexer's log says why"
	default:
		r.BlockHeight, r.BlockHash = balance.Block.Height, balance.Block.Hash
		r.Amount = balance.Amount.String()
	}
	return r
}
