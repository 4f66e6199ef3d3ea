package balances

import (
	"context"
	"errors"
	"math"
	"math/big"
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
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
		var step foldStep
		if err := step.read(ctx, t, projectID); err != nil {
			return false, err
		}
		return step.cursors[0].folded < progress.LastChange, step.store(ctx, t)
	})
}

// FoldSome is one step of Fold for as many of the projects as fit in it, and returns the others. Projects share a step
// because each commit writes whole pages, and the disk's other syncs wait for them.
func (s *Store) FoldSome(ctx context.Context, projectIDs []string) (rest []string, err error) {
	taken := 1
	err = s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		var step foldStep
		for i := 0; i < len(projectIDs) && !step.isFull(); i++ {
			taken = i + 1
			if err := step.read(ctx, t, sqldb.Text(projectIDs[i])); err != nil {
				return err
			}
		}
		return step.store(ctx, t)
	})
	if err != nil && taken > 1 && !errors.Is(err, sqldb.ErrUnavailable) {
		// One project's damaged row must not stop the others.
		err = nil
		for i := range taken {
			_, alone := s.FoldSome(ctx, projectIDs[i:i+1])
			err = errors.Join(err, alone)
		}
	}
	return projectIDs[min(taken, len(projectIDs)):], err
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

// foldStep gathers the changes that one SQL transaction folds.
type foldStep struct {
	changed []*folding
	// weight counts their entries, which bounds the memory.
	weight  int
	cursors []foldCursor
}

// foldCursor is the last change of a project's feed that its balances have.
type foldCursor struct {
	projectID string
	folded    int64
}

func (s *foldStep) isFull() bool { return len(s.changed) >= foldSize || s.weight >= txdata.GroupWeight }

// read takes the next changes of a project's feed.
func (s *foldStep) read(ctx context.Context, t *sqldb.Tx, projectID string) error {
	progress, err := t.FoldProgress(ctx, projectID)
	if err != nil {
		return err
	}
	most := foldSize - len(s.changed)
	rows, err := t.ChangesToFold(ctx, txdata.FeedKey(projectID), progress.FoldedChange, int64(most))
	if err != nil {
		return err
	}
	folded := progress.FoldedChange
	var records txdata.Parser
	read := 0
	for ; read < len(rows) && !s.isFull(); read++ {
		folded = rows[read].Change
		if rows[read].ProjectID != projectID {
			continue
		}
		if err := s.add(ctx, t, &records, rows[read]); err != nil {
			return err
		}
	}
	if read == len(rows) && read < most {
		// Retention may have removed the feed's last rows.
		folded = max(folded, progress.LastChange)
	}
	s.cursors = append(s.cursors, foldCursor{projectID, folded})
	return nil
}

// add works out a transaction's net changes.
func (s *foldStep) add(ctx context.Context, t *sqldb.Tx, records *txdata.Parser, row queries.ChangesToFoldRow) (err error) {
	f := &folding{ChangesToFoldRow: row, key: sqldb.Key(row.ProjectID, row.ChainGID, row.Txid)}
	f.facts, err = txdata.DecodeFacts(row.Facts)
	if err != nil {
		return err
	}
	s.changed = append(s.changed, f)
	if !f.isInBlock() {
		return nil
	}
	activity, err := records.OwnActivity(ctx, t, row.Txid, f.facts)
	if err != nil {
		return err
	}
	s.weight += len(activity)
	return f.addUp(activity)
}

func (s *foldStep) store(ctx context.Context, t *sqldb.Tx) error {
	if err := fold(ctx, t, s.changed); err != nil {
		return err
	}
	for _, cursor := range s.cursors {
		if err := t.SetFolded(ctx, cursor.projectID, cursor.folded); err != nil {
			return err
		}
	}
	return nil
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
	var records txdata.Parser
	for _, f := range changed {
		for _, net := range f.nets {
			of := k.totalOf[net.totalID]
			if tried[of] {
				continue
			}
			tried[of] = true
			if assetOf(of.BalanceTotal).Decimals != nil {
				continue
			}
			published, err := records.Parse(ctx, t, f.Txid, f.shown(), nil)
			if err != nil {
				return err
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
