package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// match is a current report that passes a filter.
type match struct {
	queries.TransactionsRow
	activity []Entry
}

func (m match) position() position { return position{m.CreatedAt, m.Serial} }

// index lists, newest first, the positions of all the reports that may pass one part of a filter.
type index func(context.Context, *tx, queries.NewestTransactionsParams) ([]position, error)

// search walks down a project's transactions. Its indexes are in the same order and take turns, each going on from
// where the last stopped. So the rarest part of a filter sets the pace, whichever that is.
type search struct {
	filter       TransactionFilter
	withActivity bool
	indexes      []index
	from         position
	turns        int
	isOver       bool
}

func newSearch(f TransactionFilter, from position, withActivity bool) *search {
	f.ProjectID, f.Address, f.AssetGID = text(f.ProjectID), text(f.Address), text(f.AssetGID)
	s := &search{filter: f, from: from, withActivity: withActivity || f.Address != "" || f.AssetGID != "" || f.Direction != ""}
	use := func(keys []int64, query index) {
		s.indexes = append(s.indexes, func(ctx context.Context, t *tx, p queries.NewestTransactionsParams) ([]position, error) {
			p.Keys = keys
			return query(ctx, t, p)
		})
	}
	if f.Txid != "" {
		use(subjectKeys(f.ProjectID, hexSpellings(f.Txid)), func(ctx context.Context, t *tx, p queries.NewestTransactionsParams) ([]position, error) {
			return positions(t.NewestOfTxid(ctx, queries.NewestOfTxidParams(p)))
		})
		return s
	}
	if f.Address != "" {
		use(f.entryKeys(f.Address), func(ctx context.Context, t *tx, p queries.NewestTransactionsParams) ([]position, error) {
			return positions(t.NewestOfAddress(ctx, queries.NewestOfAddressParams(p)))
		})
	}
	if f.AssetGID != "" {
		use(f.entryKeys(f.AssetGID), func(ctx context.Context, t *tx, p queries.NewestTransactionsParams) ([]position, error) {
			return positions(t.NewestOfAsset(ctx, queries.NewestOfAssetParams(p)))
		})
	}
	use(f.listKeys(), func(ctx context.Context, t *tx, p queries.NewestTransactionsParams) ([]position, error) {
		return positions(t.NewestTransactions(ctx, p))
	})
	return s
}

func (f TransactionFilter) entryKeys(value string) (keys []int64) {
	for direction := range directionBits {
		if f.Direction == "" || f.Direction == direction {
			keys = append(keys, key(f.ProjectID, value, direction))
		}
	}
	return keys
}

func (f TransactionFilter) listKeys() (keys []int64) {
	wanted := directionBits[f.Direction]
	for _, chain := range f.ChainGIDs {
		for _, state := range states {
			for directions := range int64(4) {
				if (f.State == "" || f.State == state) && directions&wanted == wanted {
					keys = append(keys, listKey(f.ProjectID, chain, state, directions))
				}
			}
		}
	}
	return keys
}

func (f TransactionFilter) passes(e Entry) bool {
	return cmp.Or(f.Address, e.Address) == e.Address && cmp.Or(f.AssetGID, e.AssetGID) == e.AssetGID && cmp.Or(f.Direction, e.Direction) == e.Direction
}

// next returns at least so many matches, unless there are no more.
func (s *search) next(ctx context.Context, t *tx, wanted int) (found []match, err error) {
	for most := wanted; len(found) < wanted && !s.isOver; most = min(2*most, maxPageSize) {
		more, err := s.step(ctx, t, most)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// step looks at up to so many positions of the next index.
func (s *search) step(ctx context.Context, t *tx, most int) ([]match, error) {
	candidates, err := s.indexes[s.turns%len(s.indexes)](ctx, t, queries.NewestTransactionsParams{
		Since: nanos(s.filter.Since), BeforeAt: s.from.CreatedAt, BeforeSerial: s.from.Serial, Most: int64(most),
	})
	if s.isOver = len(candidates) < most; err != nil || len(candidates) == 0 {
		return nil, err
	}
	s.from, s.turns = candidates[len(candidates)-1], s.turns+1

	f := s.filter
	found, err := loadMatches(ctx, t, f.ProjectID, slices.Compact(pluck(candidates, func(p position) int64 { return p.Serial })))
	found = slices.DeleteFunc(found, func(m match) bool {
		return !slices.Contains(f.ChainGIDs, m.ChainGID) || f.State != "" && f.State != State(m.State)
	})
	if err != nil || !s.withActivity || len(found) == 0 {
		return found, err
	}

	rows, err := t.Activity(ctx, pluck(found, func(m match) int64 { return m.Serial }))
	slices.SortStableFunc(rows, func(a, b queries.ActivityRow) int { return cmp.Compare(a.Entry, b.Entry) })
	passing := make(map[int64][]Entry, len(found))
	for _, r := range rows {
		if e := (Entry{r.Address, r.AssetGID, r.Direction, r.EntryKind, r.Amount}); f.passes(e) {
			passing[r.ReportSerial] = append(passing[r.ReportSerial], e)
		}
	}
	for i := range found {
		found[i].activity = passing[found[i].Serial]
	}
	return slices.DeleteFunc(found, func(m match) bool { return m.activity == nil }), err
}

// loadMatches returns those of the reports that are current and the project's, in the order given.
func loadMatches(ctx context.Context, t *tx, projectID string, serials []int64) ([]match, error) {
	rows, err := t.Transactions(ctx, serials, projectID)
	places := make(map[int64]int, len(rows))
	for i, row := range rows {
		places[row.Serial] = i
	}
	found := make([]match, 0, len(rows))
	for _, serial := range serials {
		if i, ok := places[serial]; ok {
			found = append(found, match{TransactionsRow: rows[i]})
		}
	}
	return found, err
}
