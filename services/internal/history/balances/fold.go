package balances

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Balances follow a project's feed as any reader would, with their cursor in the same database. So the recorder's writes
// pay nothing for them, and an upgraded or restored history needs no conversion: whatever is in the feed gets folded.

const (
	// foldSize is how many transactions are folded at a time.
	foldSize = 4000
	// smallLag is the most changes that are folded for work which nobody waits for.
	smallLag = 1000
)

// UnfoldedProjects lists the projects whose balances lack a change of their feed.
func (s *Store) UnfoldedProjects(ctx context.Context) (projectIDs []string, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		projectIDs, err = t.UnfoldedProjects(ctx)
		return err
	})
	return projectIDs, err
}

// Fold brings a project's balances up to where its feed is now. If ctx ends first, most of the work is kept.
func (s *Store) Fold(ctx context.Context, projectID string) error {
	_, err := s.foldWithin(ctx, projectID, math.MaxInt64)
	return err
}

// FoldSmallLag is Fold unless the project is in a burst, which it leaves to the recorder's slower pace.
func (s *Store) FoldSmallLag(ctx context.Context, projectID string) error {
	_, err := s.foldWithin(ctx, projectID, smallLag)
	return err
}

// foldWithin folds a project's changes unless it lacks more than so many, and reports whether it has them all now.
func (s *Store) foldWithin(ctx context.Context, projectID string, most int64) (isCurrent bool, err error) {
	projectID = sqldb.Text(projectID)
	var progress queries.FoldProgressRow
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		progress, err = t.FoldProgress(ctx, projectID)
		return err
	})
	lag := progress.LastChange - progress.FoldedChange
	if err != nil || lag <= 0 || lag > most {
		return lag <= 0, err
	}
	return true, s.db.InSteps(ctx, []sqldb.Lock{sqldb.BalancesLock}, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		folded, err := foldStep(ctx, t, projectID)
		return folded < progress.LastChange, err
	})
}

// FoldSome is one step of Fold.
func (s *Store) FoldSome(ctx context.Context, projectID string) error {
	return s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		_, err := foldStep(ctx, t, sqldb.Text(projectID))
		return err
	})
}

// folding is a transaction that has changed since it was last folded, if it ever was.
type folding struct {
	queries.ChangesToFoldRow
	facts *hpb.Transaction
	// key stands for it, whether or not its row has expired in between.
	key int64
	// nets is what it now changes of each balance, in the order of its entries. It is empty outside a block.
	nets []netChange
}

type netChange struct {
	balanceID
	delta *big.Int
}

func (f *folding) shown() *hpb.Version { return f.facts.GetVersions()[f.facts.GetShown()] }

func (f *folding) height() int64 { return int64(f.shown().GetBlockHeight()) }

func (f *folding) isInBlock() bool {
	return txdata.State(f.State) == txdata.StateIncluded || txdata.State(f.State) == txdata.StateConfirmed
}

// replaces reports whether the transaction as it is now speaks for one of its earlier movements. A row that was made
// again after retention knows only what has been reported since, such as one address that a rescan found.
func (f *folding) replaces(m queries.BalanceMovement, address string) bool {
	if m.Source == f.Serial {
		return true
	}
	_, isNamed := slices.BinarySearch(f.facts.GetAddresses(), address)
	return isNamed && (f.isInBlock() || txdata.State(f.State) == txdata.StateOrphaned && f.height() == m.Height)
}

// foldStep folds the next changes of a project's feed, and returns the last that its balances have.
func foldStep(ctx context.Context, t *sqldb.Tx, projectID string) (int64, error) {
	progress, err := t.FoldProgress(ctx, projectID)
	if err != nil {
		return 0, err
	}
	rows, err := t.ChangesToFold(ctx, txdata.FeedKey(projectID), progress.FoldedChange, foldSize)
	if err != nil {
		return 0, err
	}
	changed, read, err := readChanges(ctx, t, projectID, rows)
	if err != nil {
		return 0, err
	}
	if err := fold(ctx, t, changed); err != nil {
		return 0, err
	}
	folded := progress.FoldedChange
	if read > 0 {
		folded = rows[read-1].Change
	}
	if read == len(rows) && read < foldSize {
		// Retention may have removed the feed's last rows.
		folded = max(folded, progress.LastChange)
	}
	return folded, t.SetFolded(ctx, projectID, folded)
}

// readChanges works out the net changes of as many rows as may be in memory at once, and says how many that is.
func readChanges(
	ctx context.Context,
	t *sqldb.Tx,
	projectID string,
	rows []queries.ChangesToFoldRow,
) (changed []*folding, read int, err error) {
	var records txdata.Parser
	for weight := 0; read < len(rows) && weight < txdata.GroupWeight; read++ {
		row := rows[read]
		if row.ProjectID != projectID {
			continue
		}
		f := &folding{ChangesToFoldRow: row, key: sqldb.Key(projectID, row.ChainGID, row.Txid)}
		f.facts, err = txdata.DecodeFacts(row.Facts)
		if err != nil {
			return nil, 0, err
		}
		changed = append(changed, f)
		if !f.isInBlock() {
			continue
		}
		entries := f.facts.GetEntries()
		activity := entries.GetActivity()
		if len(activity) != len(entries.GetPlaces()) {
			all, err := records.Activity(ctx, t, row.Txid, f.shown(), nil)
			if err != nil {
				return nil, 0, err
			}
			activity, err = txdata.EntriesAt(all, entries.GetPlaces())
			if err != nil {
				return nil, 0, err
			}
		}
		weight += len(activity)
		if err := f.addUp(activity); err != nil {
			return nil, 0, err
		}
	}
	return changed, read, nil
}

func (f *folding) addUp(activity []*pb.Entry) error {
	deltas := make(map[balanceID]*big.Int, len(activity))
	for _, entry := range activity {
		delta, err := parseAmount(entry.GetAmount())
		if err != nil {
			return err
		}
		if entry.GetDirection() == "out" {
			delta.Neg(delta)
		}
		id := balanceID{totalID{f.ProjectID, f.ChainGID, sqldb.Text(entry.GetAssetGid())}, sqldb.Text(entry.GetAddress())}
		sum := deltas[id]
		if sum != nil {
			sum.Add(sum, delta)
			continue
		}
		deltas[id] = delta
		f.nets = append(f.nets, netChange{id, delta})
	}
	return nil
}

func fold(ctx context.Context, t *sqldb.Tx, changed []*folding) error {
	if len(changed) == 0 {
		return nil
	}
	var sources []int64
	var ids []balanceID
	for _, f := range changed {
		sources = append(sources, f.Serial, f.key)
		for _, net := range f.nets {
			ids = append(ids, net.balanceID)
		}
	}
	k := newBook()
	if err := k.open(ctx, t, ids); err != nil {
		return err
	}
	earlier, err := t.MovementsOfSources(ctx, sources)
	if err != nil {
		return err
	}
	earlierOf := map[int64][]queries.BalanceMovement{}
	var unloaded []int64
	for _, m := range earlier {
		earlierOf[m.TransactionKey] = append(earlierOf[m.TransactionKey], m)
		if k.balances[m.BalanceSerial] == nil {
			unloaded = append(unloaded, m.BalanceSerial)
		}
	}
	if _, err := k.load(ctx, t, unloaded); err != nil {
		return err
	}
	var movements movementChanges
	for _, f := range changed {
		if err := movements.revise(k, f, earlierOf[f.key]); err != nil {
			return err
		}
	}
	if err := describeAssets(ctx, t, k, changed); err != nil {
		return err
	}
	if err := movements.store(ctx, t); err != nil {
		return err
	}
	return k.store(ctx, t)
}

// describeAssets reads one record for each asset whose decimals are not known yet.
func describeAssets(ctx context.Context, t *sqldb.Tx, k *book, changed []*folding) error {
	tried := map[*total]bool{}
	for _, f := range changed {
		var published *record.Transaction
		for _, net := range f.nets {
			of := k.totalOf[net.totalID]
			if tried[of] {
				continue
			}
			tried[of] = true
			if assetOf(of.BalanceTotal).Decimals != nil {
				continue
			}
			if published == nil {
				var err error
				published, err = readRecord(ctx, t, f.shown().GetRecordSerial())
				if err != nil {
					return err
				}
			}
			token := published.Token(of.AssetGID)
			if token.Symbol != nil {
				of.Symbol = sqldb.Text(*token.Symbol)
			}
			if token.Decimals != nil {
				of.Decimals = int64(*token.Decimals)
			}
		}
	}
	return nil
}

func readRecord(ctx context.Context, t *sqldb.Tx, serial int64) (*record.Transaction, error) {
	stored, err := txdata.LoadRecords(ctx, t, []int64{serial})
	if err != nil {
		return nil, err
	}
	raw, err := txdata.RecordBytes(ctx, t, stored[serial])
	if err != nil {
		return nil, err
	}
	published, err := record.ParseStored(raw)
	if err != nil {
		// Not wrapped, or the API would tell it as its caller's mistake.
		return nil, fmt.Errorf("%w: a record is unreadable: %s", sqldb.ErrDamaged, err.Error())
	}
	return published, nil
}

// FoldAll lets retention go on, which removes no transaction that has yet to be folded.
func (s *Store) FoldAll(ctx context.Context) error {
	projectIDs, err := s.UnfoldedProjects(ctx)
	for _, id := range projectIDs {
		if err == nil {
			err = s.Fold(ctx, id)
		}
	}
	return err
}
