package txread

import (
	"cmp"
	"context"
	"slices"
	"strings"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// Match is a transaction that passes a filter.
type Match struct {
	queries.TransactionsRow
	facts     *hpb.Transaction
	activity  []Entry
	attempted []Entry
}

// Shown is the version that readers are given.
func (m Match) Shown() *hpb.Version { return m.facts.GetVersions()[m.facts.GetShown()] }

func (m Match) position() sqldb.Position {
	return sqldb.Position{CreatedAt: m.CreatedAt, Serial: m.Serial}
}

// index lists, newest first, the positions of all the transactions that may pass one part of a filter.
type index func(context.Context, *sqldb.Tx, queries.NewestTransactionsParams) ([]sqldb.Position, error)

// Search walks down a project's transactions. Its indexes are in the same order and are read in rotation, each going on
// from where the last stopped. So the rarest part of a filter sets the pace, whichever that is.
type Search struct {
	Filter       Filter
	withActivity bool
	indexes      []index
	from         sqldb.Position
	steps        int
	IsOver       bool
}

// NewSearch starts below a position. With withActivity, each match has the entries that pass.
func NewSearch(f Filter, from sqldb.Position, withActivity bool) *Search {
	f.ProjectID = sqldb.Text(f.ProjectID)
	f.Addresses = sqldb.Pluck(f.Addresses, sqldb.Text)
	f.AssetGID = sqldb.Text(f.AssetGID)
	s := &Search{Filter: f, from: from, withActivity: withActivity || f.asksForAnEntry()}
	use := func(keys []int64, query index) {
		s.indexes = append(s.indexes, func(ctx context.Context, t *sqldb.Tx, p queries.NewestTransactionsParams) ([]sqldb.Position, error) {
			p.Keys = keys
			return query(ctx, t, p)
		})
	}
	if f.Txid != "" {
		use(nil, func(ctx context.Context, t *sqldb.Tx, p queries.NewestTransactionsParams) ([]sqldb.Position, error) {
			found, err := FindByTxid(ctx, t, f.ProjectID, f.Txid)
			return slices.DeleteFunc(found, func(at sqldb.Position) bool {
				return at.CreatedAt < p.Since || sqldb.NewestFirst(sqldb.Position{CreatedAt: p.BeforeAt, Serial: p.BeforeSerial}, at) >= 0
			}), err
		})
		return s
	}
	ofActivity := func(ctx context.Context, t *sqldb.Tx, p queries.NewestTransactionsParams) ([]sqldb.Position, error) {
		return sqldb.Positions(t.NewestOfActivity(ctx, queries.NewestOfActivityParams(p)))
	}
	if len(f.Addresses) > 0 {
		use(f.entryKeys(f.Addresses...), ofActivity)
	}
	if f.AssetGID != "" {
		use(f.entryKeys(f.AssetGID), ofActivity)
	}
	use(f.listKeys(), func(ctx context.Context, t *sqldb.Tx, p queries.NewestTransactionsParams) ([]sqldb.Position, error) {
		return sqldb.Positions(t.NewestTransactions(ctx, p))
	})
	return s
}

// FindByTxid returns a project's transactions of a txid, with or without its 0x, on any chain, newest first.
func FindByTxid(ctx context.Context, t *sqldb.Tx, projectID, txid string) (found []sqldb.Position, err error) {
	spellings := HexSpellings(sqldb.Text(txid))
	txidKeys := sqldb.Pluck(spellings, func(txid string) int64 { return sqldb.Key(txid) })
	rows, err := t.TransactionsOfProject(ctx, txidKeys, sqldb.Text(projectID))
	for _, row := range rows {
		if slices.Contains(spellings, row.Txid) {
			found = append(found, sqldb.Position{CreatedAt: row.CreatedAt, Serial: row.Serial})
		}
	}
	slices.SortFunc(found, sqldb.NewestFirst)
	return found, err
}

func (f Filter) entryKeys(values ...string) (keys []int64) {
	for _, value := range values {
		for direction := range txdata.DirectionBits {
			if f.Direction == "" || f.Direction == direction {
				keys = append(keys, txdata.ActivityKey(f.ProjectID, value, direction))
			}
		}
	}
	return keys
}

func (f Filter) listKeys() (keys []int64) {
	wanted := txdata.DirectionBits[f.Direction]
	for _, chain := range f.ChainGIDs {
		for _, state := range txdata.States {
			for directions := range int64(4) {
				if (f.State == "" || f.State == state) && directions&wanted == wanted {
					keys = append(keys, txdata.ListKey(f.ProjectID, chain, state, directions))
				}
			}
		}
	}
	return keys
}

func (f Filter) passes(e Entry) bool {
	return (len(f.Addresses) == 0 || slices.Contains(f.Addresses, e.Address)) &&
		cmp.Or(f.AssetGID, e.AssetGID) == e.AssetGID && cmp.Or(f.Direction, e.Direction) == e.Direction
}

// Next returns at least so many matches, unless there are no more.
func (s *Search) Next(ctx context.Context, t *sqldb.Tx, wanted int) (found []Match, err error) {
	for most := wanted; len(found) < wanted && !s.IsOver; most = min(2*most, sqldb.MaxPageSize) {
		more, err := s.Step(ctx, t, most)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// Step looks at up to so many positions of the next index.
func (s *Search) Step(ctx context.Context, t *sqldb.Tx, most int) ([]Match, error) {
	candidates, err := s.indexes[s.steps%len(s.indexes)](ctx, t, queries.NewestTransactionsParams{
		Since: sqldb.Nanos(s.Filter.Since), BeforeAt: s.from.CreatedAt, BeforeSerial: s.from.Serial, Most: int64(most),
	})
	s.IsOver = len(candidates) < most
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	s.steps++
	candidates = slices.Compact(candidates)
	found, read, err := loadMatches(ctx, t, s.Filter.ProjectID, sqldb.Pluck(candidates, func(p sqldb.Position) int64 { return p.Serial }))
	if err != nil {
		return nil, err
	}
	s.from = candidates[read-1]
	s.IsOver = s.IsOver && read == len(candidates)

	f := s.Filter
	found = slices.DeleteFunc(found, func(m Match) bool {
		return !slices.Contains(f.ChainGIDs, m.ChainGID) || f.State != "" && f.State != txdata.State(m.State)
	})
	for i, m := range found {
		// An attempted entry went in no direction, and the index of directions leaves it out.
		if f.Direction == "" {
			found[i].attempted = f.passing(txdata.Attempted(f.ProjectID, m.facts))
		}
		if !s.withActivity {
			continue
		}
		if err := found[i].selectActivity(ctx, t, f); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(found, func(m Match) bool { return f.asksForAnEntry() && m.activity == nil && m.attempted == nil }), nil
}

// selectActivity finds the entries that pass a filter.
func (m *Match) selectActivity(ctx context.Context, t *sqldb.Tx, f Filter) error {
	activity, err := new(txdata.Parser).OwnActivity(ctx, t, m.Txid, m.facts)
	m.activity = f.passing(activity)
	return err
}

func (f Filter) passing(activity []*pb.Entry) (entries []Entry) {
	for _, a := range activity {
		e := Entry{a.GetAddress(), a.GetAssetGid(), a.GetDirection(), a.GetKind(), cmp.Or(a.GetAmount(), "0")}
		if f.passes(e) {
			entries = append(entries, e)
		}
	}
	return entries
}

func (f Filter) asksForAnEntry() bool {
	return len(f.Addresses) > 0 || f.AssetGID != "" || f.Direction != ""
}

// loadMatches returns those of the transactions that are the project's, in the order given, and how many of the serials
// it has read. It stops early once their entries would take much memory.
func loadMatches(ctx context.Context, t *sqldb.Tx, projectID string, serials []int64) (found []Match, read int, err error) {
	rows, err := t.Transactions(ctx, serials, projectID)
	if err != nil {
		return nil, 0, err
	}
	places := make(map[int64]int, len(rows))
	for i, row := range rows {
		places[row.Serial] = i
	}
	found = make([]Match, 0, len(rows))
	for entries := 0; read < len(serials) && entries < txdata.MaxParsedEntries; read++ {
		place, ok := places[serials[read]]
		if !ok {
			continue
		}
		facts, err := txdata.DecodeFacts(rows[place].Facts)
		if err != nil {
			return nil, 0, err
		}
		found = append(found, Match{TransactionsRow: rows[place], facts: facts})
		entries += len(facts.GetEntries().GetPlaces())
	}
	return found, read, nil
}

// HexSpellings returns a txid, and the same with its 0x added or taken off.
func HexSpellings(txid string) []string {
	if bare, ok := strings.CutPrefix(txid, "0x"); ok {
		return []string{txid, bare}
	}
	return []string{txid, "0x" + txid}
}
