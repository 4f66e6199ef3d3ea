package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// Batch is what one call to Write records. Each of its batches has passed batch.Read.
type Batch struct {
	// Batches bring notifications, their bodies and records, and facts.
	Batches []*pb.Batch
	// Deferred are the same, and each delivery is parked too, unless the history had its notification already.
	Deferred []*pb.Batch
	Outcomes []*pb.Outcomes
	Parts    []*pb.RecordPart
}

// Write records a batch. Batches may come in any order and any number of times. The first notification stored under an
// id wins, as does the first attempt under a delivery id. After an error, the parts may have been stored, and nothing
// else has. An error other than ErrUnavailable means that some row will never be taken.
//
// A notification costs least when its attempt is in the same batch.
func (s *Store) Write(ctx context.Context, b Batch) error {
	w, err := prepare(b)
	if err != nil {
		return err
	}
	// These commit first, since another recorder may be waiting for them while this one waits for its parts.
	if len(b.Parts) > 0 {
		err := s.Update(ctx, []sqldb.Lock{sqldb.PartsLock}, func(ctx context.Context, t *sqldb.Tx) error {
			return txdata.WriteParts(ctx, t, b.Parts)
		})
		if err != nil {
			return err
		}
	}
	return s.writeWork(ctx, w, nil)
}

// revise is a payments.Revise.
func (s *Store) revise(ctx context.Context, id txdata.ID, change func(context.Context, *sqldb.Tx) error) error {
	w, _ := prepare(Batch{}) // An empty batch has no fault.
	w.revision(id)
	return s.writeWork(ctx, w, change)
}

// writeWork runs before, unless that is nil, and then writes the work.
func (s *Store) writeWork(ctx context.Context, w *work, before func(context.Context, *sqldb.Tx) error) error {
	// Two writes at once are two writers.
	feeds := &feedChanges{writer: s.writer.Swap(nil)}
	w.tenants = s.tenants
	err := s.Update(ctx, w.locks(), func(ctx context.Context, t *sqldb.Tx) error {
		if before != nil {
			if err := before(ctx, t); err != nil {
				return err
			}
		}
		rollups, err := w.write(ctx, t, feeds.number)
		if err != nil {
			return err
		}
		if err := rollups.store(ctx, t); err != nil {
			return err
		}
		return feeds.store(ctx, t)
	})
	if err != nil {
		return err
	}
	s.writer.Store(feeds.writer)
	if len(w.noticed) > 0 && s.signalParked != nil {
		s.signalParked(slices.Collect(maps.Keys(w.noticed))...)
	}
	return nil
}

// work is a batch, with all done that needs no lock. It can be written once.
type work struct {
	chains chainFacts
	// revisions has one for each transaction that a fact or a notification names.
	revisions []*revision
	byID      map[txdata.ID]*revision
	arrivals  []*arrival
	arrivalOf map[string]*arrival
	parked    parked.Changes
	hasParked bool
	tenants   Tenants
	// noticed has the channels for which the write has parked deposits' webhooks.
	noticed map[string]bool
}

func prepare(b Batch) (*work, error) {
	var size int
	for _, one := range b.Batches {
		size += max(len(one.GetDeliveries()), len(one.GetFacts().GetTransactions()))
	}
	w := &work{chains: newChainFacts(), byID: make(map[txdata.ID]*revision, size), arrivalOf: make(map[string]*arrival, size)}
	for i, one := range slices.Concat(b.Batches, b.Deferred) {
		if err := w.addBatch(one, i >= len(b.Batches)); err != nil {
			return nil, err
		}
	}
	for _, outcomes := range b.Outcomes {
		for _, attempt := range outcomes.GetAttempts() {
			a := w.arrival(attempt.GetNotificationId(), attempt.GetProjectId())
			a.attempts = append(a.attempts, attempt)
		}
		w.parked.Add(outcomes)
	}
	w.hasParked = len(b.Deferred) > 0 || !w.parked.IsEmpty()
	return w, nil
}

func (w *work) addBatch(b *pb.Batch, isDeferred bool) error {
	records := sqldb.Pluck(b.GetRecords(), txdata.NewSource)
	w.chains.add(b.GetFacts())
	for _, f := range b.GetFacts().GetTransactions() {
		record := records[f.GetRecord()]
		if txdata.States[f.GetState()] == "" || batch.RecordSize(record.Record) == 0 {
			return fmt.Errorf("the fact of %s lacks a state or a record", f.GetTxid())
		}
		r := w.revision(txdata.ID{ProjectID: sqldb.Text(f.GetProjectId()), ChainGID: sqldb.Text(b.GetFacts().GetChainGid()), Txid: sqldb.Text(f.GetTxid())})
		r.facts = append(r.facts, fact{TransactionFact: f, record: record})
	}
	bodies := sqldb.Pluck(b.GetBodies(), func(cut *pb.Body) *body { return &body{cut: cut, record: records[cut.GetRecord()]} })
	for _, d := range b.GetDeliveries() {
		n := d.GetNotification()
		a := w.arrival(n.GetId(), n.GetProjectId())
		if a.notification != nil {
			continue
		}
		a.notification, a.body = n, bodies[d.GetBody()]
		if isDeferred {
			a.deferred = batch.Delivery{Delivery: d}.Parked()
		}
		content := n.GetTransaction()
		if content != nil && !n.GetIsTest() {
			a.transaction = w.revision(txdata.ID{ProjectID: a.projectID, ChainGID: sqldb.Text(content.GetChainGid()), Txid: sqldb.Text(content.GetTxid())})
		}
	}
	return nil
}

func (w *work) revision(id txdata.ID) *revision {
	r := w.byID[id]
	if r == nil {
		r = &revision{ID: id, txidKey: sqldb.Key(id.Txid)}
		w.byID[id] = r
		w.revisions = append(w.revisions, r)
	}
	return r
}

func (w *work) arrival(id, projectID string) *arrival {
	id = sqldb.Text(id)
	a := w.arrivalOf[id]
	if a == nil {
		a = &arrival{id: id, projectID: sqldb.Text(projectID)}
		w.arrivalOf[id] = a
		w.arrivals = append(w.arrivals, a)
	}
	return a
}

func (w *work) locks() []sqldb.Lock {
	if len(w.chains.states) > 0 {
		return sqldb.EveryLock // The block's transactions may be any project's.
	}
	locks := map[sqldb.Lock]bool{}
	for _, r := range w.revisions {
		locks[sqldb.Stripe(r.ProjectID)] = true
	}
	for _, a := range w.arrivals {
		locks[sqldb.Stripe(a.projectID)] = true
	}
	if w.hasParked {
		locks[sqldb.ParkedLock] = true
	}
	if len(locks) == 0 {
		return []sqldb.Lock{sqldb.ProjectLock} // Blocks and tips need none, but only a writer may change them.
	}
	return slices.Sorted(maps.Keys(locks))
}

// write returns what the work adds to the roll-ups. number is a factWriter's.
func (w *work) write(
	ctx context.Context,
	t *sqldb.Tx,
	number func(context.Context, *sqldb.Tx, []*revision) error,
) (rollupChanges, error) {
	moved, err := w.chains.store(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, id := range moved {
		w.revision(id)
	}
	records := txdata.NewRecordChanges(len(w.revisions))
	facts := factWriter{records: records, number: number, tenants: w.tenants}
	if err := facts.write(ctx, t, w.revisions); err != nil {
		return nil, err
	}
	// Nothing else can name these yet, so parking them needs no lock.
	w.arrivals = append(w.arrivals, facts.notices...)
	w.noticed = map[string]bool{}
	for _, notice := range facts.notices {
		w.noticed[notice.notification.GetChannelId()] = true
	}
	// Rows of one project then follow each other into the same pages of its indexes.
	slices.SortStableFunc(w.arrivals, func(a, b *arrival) int { return cmp.Compare(a.projectID, b.projectID) })
	notifications := notificationChanges{records: records, parked: &w.parked, routes: routeChanges{}, rollups: rollupChanges{}}
	if err := notifications.write(ctx, t, w.arrivals); err != nil {
		return nil, err
	}
	if err := records.Store(ctx, t); err != nil {
		return nil, err
	}
	return notifications.rollups, w.parked.Store(ctx, t)
}
