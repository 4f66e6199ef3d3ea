package balances

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const (
	// automatic is the check of a look-up that none asked for.
	automatic = 0
	// maxOffers is how often a look-up is offered before it has failed.
	maxOffers  = 3
	unreported = "an indexer claimed it, and reported no reading at a block that was confirmed"

	// claimScan bounds the addresses, and the balances that have moved, that one claim looks at to find its work.
	claimScan = 4096
	// claimRounds bounds the projects whose idle addresses one claim looks at.
	claimRounds = 64
	// idleShare is the part of a claim that is kept for idle addresses, so that a busy chain still comes round to them.
	idleShare = 4
	// roundRest is the pause between two rounds on a chain that stands still. restPerAddress is that on any chain, so
	// that millions of another chain's addresses are not walked over and over.
	roundRest, restPerAddress = time.Minute, time.Millisecond
)

// Lookup names a balance on a chain, in its one form.
type Lookup struct{ Address, AssetGID string }

func (l Lookup) key(chainGID string) int64 { return sqldb.Key(chainGID, l.Address, l.AssetGID) }

// Tracked is what the projects track on one chain.
type Tracked interface {
	Audience
	// Projects has how many addresses each project tracks, on any chain.
	Projects() map[string]int
	// Addresses reads up to limit of a project's addresses from a place, the first being 0, and returns those that the chain
	// may have. next is 0 after the last.
	Addresses(projectID string, from, limit int) (forms []string, read, next int)
	Tracks(projectID, address string) bool
}

// LookupClaim asks for balances to look up.
type LookupClaim struct {
	ChainGID string
	Limit    int
	// RequestedOnly leaves out the checking that runs by itself, and AutomaticOnly what checks have asked for.
	RequestedOnly, AutomaticOnly bool
	// Confirmed is the height of the last confirmed block.
	Confirmed int64
	// The look-ups are offered again after HeldUntil.
	Now, HeldUntil time.Time
	Tracked        Tracked
}

// ClaimedLookups answers a LookupClaim.
type ClaimedLookups struct {
	Items []Lookup
	// IsRequested is set if checks asked for all the items, and HasMore if another claim may get more at once.
	IsRequested, HasMore bool
}

// claimer fills one claim.
type claimer struct {
	LookupClaim
	ClaimedLookups
	t       *sqldb.Tx
	offered map[Lookup]bool
	added   queries.AddLookupsParams
	scanned int
}

// ClaimLookups hands out what checks have asked for, a share for each. With none of that, it hands out what has moved, and then
// idle addresses.
func (s *Store) ClaimLookups(ctx context.Context, claim LookupClaim) (claimed ClaimedLookups, err error) {
	err = s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		c := &claimer{LookupClaim: claim, t: t, offered: map[Lookup]bool{}}
		if !c.AutomaticOnly {
			if err := c.claimRequested(ctx); err != nil {
				return err
			}
		}
		c.IsRequested = len(c.Items) > 0
		if !c.IsRequested && !c.RequestedOnly {
			if err := c.claimAutomatic(ctx); err != nil {
				return err
			}
		}
		claimed = c.ClaimedLookups
		claimed.HasMore = c.HasMore || c.room() == 0
		return nil
	})
	return claimed, err
}

func (c *claimer) room() int { return c.Limit - len(c.Items) }

func (c *claimer) offer(l Lookup) {
	if !c.offered[l] {
		c.offered[l] = true
		c.Items = append(c.Items, l)
	}
}

// queue adds a look-up, and offers it if the claim has room.
func (c *claimer) queue(l Lookup, checkSerial int64) {
	dueAt, offers := c.Now, int64(0)
	if c.room() > 0 {
		c.offer(l)
		dueAt = c.HeldUntil
		offers++
	}
	p := &c.added
	p.LookupKey = append(p.LookupKey, l.key(c.ChainGID))
	p.CheckSerial = append(p.CheckSerial, checkSerial)
	p.Address = append(p.Address, sqldb.Text(l.Address))
	p.AssetGID = append(p.AssetGID, l.AssetGID)
	p.DueAt = append(p.DueAt, dueAt.UnixNano())
	p.Offers = append(p.Offers, offers)
}

func (c *claimer) storeQueued(ctx context.Context) error {
	if len(c.added.LookupKey) == 0 {
		return nil
	}
	c.added.ChainKey = sqldb.Key(c.ChainGID)
	return c.t.AddLookups(ctx, c.added)
}

// offerDue offers a check's look-ups that are queued, or whose time has run out. It returns those that have failed.
func (c *claimer) offerDue(ctx context.Context, checkSerial int64) (failed []queries.BalanceLookup, err error) {
	due, err := c.t.DueLookups(ctx, queries.DueLookupsParams{
		CheckSerial: checkSerial, ChainKey: sqldb.Key(c.ChainGID), Now: c.Now.UnixNano(), Most: int64(c.room()),
	})
	if err != nil || len(due) == 0 {
		return nil, err
	}
	c.HasMore = c.HasMore || len(due) == c.room()
	var offered []int64
	for _, row := range due {
		if row.Offers >= maxOffers {
			failed = append(failed, row)
			continue
		}
		c.offer(Lookup{row.Address, row.AssetGID})
		offered = append(offered, row.LookupKey)
	}
	if err := c.t.OfferLookups(ctx, c.HeldUntil.UnixNano(), offered, checkSerial); err != nil {
		return nil, err
	}
	failedKeys := sqldb.Pluck(failed, func(row queries.BalanceLookup) int64 { return row.LookupKey })
	return failed, c.t.GiveUpLookups(ctx, failedKeys, checkSerial)
}

// walk queues a project's addresses from a place on, until it has so many look-ups or has scanned its share. It returns
// how many addresses it read, and where to go on.
func (c *claimer) walk(projectID string, assets []string, checkSerial int64, from, wanted int) (read, next int) {
	perAddress := max(len(assets), 1)
	for next = from; ; {
		forms, count, after := c.Tracked.Addresses(projectID, next, (wanted+perAddress-1)/perAddress)
		for _, form := range forms {
			for _, asset := range assets {
				c.queue(Lookup{form, asset}, checkSerial)
			}
		}
		next = after
		read += count
		c.scanned += count
		wanted -= len(forms) * len(assets)
		if next == 0 || wanted <= 0 || c.scanned >= claimScan {
			c.HasMore = c.HasMore || next != 0
			return read, next
		}
	}
}

func (c *claimer) claimRequested(ctx context.Context) error {
	open, err := c.t.OpenChecks(ctx, c.ChainGID)
	if err != nil {
		return err
	}
	var moved []*queries.BalanceCheck
	for i := 0; i < len(open) && c.room() > 0 && c.scanned < claimScan; i++ {
		check, before, hadItems := &open[i], open[i], len(c.Items)
		failed, err := c.offerDue(ctx, check.Serial)
		if err != nil {
			return err
		}
		for _, row := range failed {
			check.Failed++
			check.Reason = cmp.Or(row.Reason, unreported)
		}
		if !check.IsAllRead && c.room() > 0 {
			read, next := c.walk(check.ProjectID, strings.Fields(check.AssetGids), check.Serial, int(check.NextAddress), c.room())
			check.AddressesRead += int64(read)
			check.NextAddress = int64(next)
			check.IsAllRead = next == 0
		}
		if *check != before || len(c.Items) > hadItems {
			check.Status = catalog.RescanRunning
			check.TurnAt = c.Now.UnixNano()
			moved = append(moved, check)
		}
	}
	if err := c.storeQueued(ctx); err != nil {
		return err
	}
	c.added = queries.AddLookupsParams{}
	return finishChecks(ctx, c.t, moved, c.Now)
}

func (c *claimer) claimAutomatic(ctx context.Context) error {
	// An indexer on a small budget claims two or three at a time.
	forIdle := min(max(c.Limit/idleShare, 1), c.Limit-1)
	if err := c.queueMoved(ctx, c.Limit-forIdle); err != nil {
		return err
	}
	// What has failed for good gets its next chance in the round of idle addresses.
	if _, err := c.offerDue(ctx, automatic); err != nil {
		return err
	}
	if err := c.queueIdle(ctx); err != nil {
		return err
	}
	if err := c.queueMoved(ctx, c.Limit); err != nil {
		return err
	}
	return c.storeQueued(ctx)
}

// queueMoved queues up to so many balances that have moved in a block which is now confirmed, the longest waiting first.
func (c *claimer) queueMoved(ctx context.Context, most int) error {
	k := newBook()
	watched := newWatchList(c.Tracked)
	for scanned := 0; len(c.Items) < most; {
		if scanned >= claimScan {
			c.HasMore = true
			return nil
		}
		wanted := max(most-len(c.Items), 64)
		rows, err := c.t.DueBalances(ctx, sqldb.Key(c.ChainGID), c.Confirmed, int64(wanted))
		if err != nil {
			return err
		}
		due, err := k.keep(ctx, c.t, rows)
		if err != nil {
			return err
		}
		for _, b := range due {
			if len(c.Items) == most {
				c.HasMore = true
				break
			}
			b.DueHeight = ledger.NoHeight
			if watched.has(b.total.ProjectID, b.total.AssetGID) && c.Tracked.Tracks(b.total.ProjectID, b.address) {
				c.queue(Lookup{b.address, b.total.AssetGID}, automatic)
			}
		}
		if err := k.store(ctx, c.t); err != nil || len(rows) < wanted {
			return err
		}
		k = newBook()
		scanned += len(rows)
	}
	return nil
}

// queueIdle goes on with the rounds of the projects that have waited longest.
func (c *claimer) queueIdle(ctx context.Context) error {
	if c.room() == 0 {
		return nil
	}
	stored, err := c.t.Rounds(ctx, c.ChainGID)
	if err != nil {
		return err
	}
	roundOf := map[string]queries.BalanceRound{}
	for _, round := range stored {
		roundOf[round.ProjectID] = round
	}
	var waiting []queries.BalanceRound
	for projectID, addresses := range c.Tracked.Projects() {
		round := roundOf[projectID]
		if c.isResting(round, addresses) {
			continue
		}
		round.ChainGID = c.ChainGID
		round.ProjectID = projectID
		round.Addresses = int64(addresses)
		waiting = append(waiting, round)
	}
	slices.SortFunc(waiting, func(a, b queries.BalanceRound) int { return cmp.Compare(a.TurnAt, b.TurnAt) })
	for i, round := range waiting {
		if c.room() == 0 || c.scanned >= claimScan || i == claimRounds {
			c.HasMore = true
			break
		}
		_, next := c.walk(round.ProjectID, c.Tracked.Assets(round.ProjectID), automatic, int(round.NextAddress), c.room())
		round.NextAddress = int64(next)
		round.TurnAt = c.Now.UnixNano()
		round.Height = c.Confirmed
		if err := c.t.SetRound(ctx, queries.SetRoundParams(round)); err != nil {
			return err
		}
	}
	return nil
}

// isResting reports whether a project's round has ended, and it is too soon for the next.
func (c *claimer) isResting(round queries.BalanceRound, addresses int) bool {
	if round.NextAddress != 0 {
		return false
	}
	rest := time.Duration(round.Addresses) * restPerAddress
	if round.Height == c.Confirmed && round.Addresses == int64(addresses) {
		rest = max(rest, roundRest)
	}
	return c.Now.UnixNano() < round.TurnAt+int64(rest)
}

// Coins lists the coins that any project has a balance of on a chain. Only an outside indexer's chain needs it.
func (s *Store) Coins(ctx context.Context, chainGID string) (assetGIDs []string, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		assetGIDs, err = t.CoinsOfChain(ctx, chainGID)
		return err
	})
	return assetGIDs, err
}
