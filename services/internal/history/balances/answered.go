package balances

import (
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// Audience says whom the readings of one chain concern.
type Audience interface {
	// Trackers returns the projects that track an address.
	Trackers(address string) (projectIDs []string)
	// Assets are those that the project's addresses are looked up in when no check names any.
	Assets(projectID string) []string
}

// watchList remembers each project's assets for the length of one SQL transaction.
type watchList struct {
	audience Audience
	assetsOf map[string][]string
}

func newWatchList(audience Audience) watchList { return watchList{audience, map[string][]string{}} }

// has reports whether a project's balances in an asset are checked without its asking.
func (w watchList) has(projectID, assetGID string) bool {
	if family.IsListedAsset(assetGID) {
		return true
	}
	assets, isKnown := w.assetsOf[projectID]
	if !isKnown {
		assets = w.audience.Assets(projectID)
		w.assetsOf[projectID] = assets
	}
	return slices.Contains(assets, assetGID)
}

// answered is the look-ups that some readings have ended.
type answered struct {
	chainGID string
	watched  watchList
	// checksOf has the open checks that asked for each look-up. A reading that an indexer gave unasked has no key here.
	checksOf map[int64][]*queries.BalanceCheck
}

// answerLookups removes the look-ups that wait for a block.
func answerLookups(
	ctx context.Context, t *sqldb.Tx, chainGID string, lookups []Lookup, blockKey int64, audience Audience,
) (a answered, err error) {
	finished, err := t.FinishLookups(ctx, sqldb.Pluck(lookups, func(l Lookup) int64 { return l.key(chainGID) }), blockKey)
	if err != nil {
		return a, err
	}
	open, err := t.OpenChecks(ctx, chainGID)
	if err != nil {
		return a, err
	}
	bySerial := make(map[int64]*queries.BalanceCheck, len(open))
	for i := range open {
		bySerial[open[i].Serial] = &open[i]
	}
	a = answered{chainGID, newWatchList(audience), make(map[int64][]*queries.BalanceCheck, len(finished))}
	for _, row := range finished {
		checks := a.checksOf[row.LookupKey]
		if bySerial[row.CheckSerial] != nil {
			checks = append(checks, bySerial[row.CheckSerial])
		}
		a.checksOf[row.LookupKey] = checks
	}
	return a, nil
}

// balancesOf names the balances that a look-up's answer is for. What one project has asked for must not fill the list
// of another that tracks the same address.
func (a answered) balancesOf(l Lookup) (ids []balanceID) {
	checks, wasAsked := a.checksOf[l.key(a.chainGID)]
	for _, projectID := range a.watched.audience.Trackers(l.Address) {
		isOwn := func(check *queries.BalanceCheck) bool { return check.ProjectID == projectID }
		if !wasAsked || slices.ContainsFunc(checks, isOwn) || a.watched.has(projectID, l.AssetGID) {
			ids = append(ids, balanceID{totalID{projectID, a.chainGID, l.AssetGID}, sqldb.Text(l.Address)})
		}
	}
	return ids
}

// finish calls count for each look-up that a check asked for, and stores those checks.
func (a answered) finish(
	ctx context.Context, t *sqldb.Tx, now time.Time, count func(check *queries.BalanceCheck, lookupKey int64),
) error {
	var moved []*queries.BalanceCheck
	for lookupKey, checks := range a.checksOf {
		for _, check := range checks {
			count(check, lookupKey)
			if !slices.Contains(moved, check) {
				moved = append(moved, check)
			}
		}
	}
	return finishChecks(ctx, t, moved, now)
}
