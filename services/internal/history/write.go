package history

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// writersAtOnce leaves half of PostgreSQL's connections to readers.
const writersAtOnce = postgresConnections / 2

// Write records a batch. Batches may come in any order and any number of times. The first notification stored under an
// id wins, as does the first attempt under a delivery id. After an error, part of the batch may have been stored. An
// error other than ErrUnavailable means that some row will never be taken.
//
// A notification costs least when its attempt is in the same batch.
func (s *Store) Write(ctx context.Context, b Batch) error {
	whole, err := prepare(b)
	if err != nil {
		return err
	}
	if !s.db.isConcurrent() {
		return s.write(ctx, everyLock, whole.write)
	}
	shares := whole.divide()
	if len(shares) == 0 {
		return s.Ping(ctx)
	}
	var writers errgroup.Group
	writers.SetLimit(writersAtOnce)
	// A map's order is random, so two recorders seldom want the same lock at once.
	for l, share := range shares {
		writers.Go(func() error { return s.write(ctx, []lock{l}, share.write) })
	}
	return writers.Wait()
}

// work is a batch, or a share of one, with all done that needs no lock.
type work struct {
	arrivals []*arrival
	reports  []*incoming
	updates  []SequencedUpdate
	bodies   []*pb.BodyPart
}

func prepare(b Batch) (w work, err error) {
	if w.arrivals, err = groupByNotification(b); err != nil {
		return w, err
	}
	w.updates = slices.SortedFunc(slices.Values(b.Updates), func(a, b SequencedUpdate) int { return cmp.Compare(a.Sequence, b.Sequence) })
	w.bodies = b.BodyParts
	w.reports, err = readReports(b.Reports)
	return w, err
}

func (w work) divide() map[lock]*work {
	shares := map[lock]*work{}
	share := func(l lock) *work {
		if shares[l] == nil {
			shares[l] = &work{}
		}
		return shares[l]
	}
	for _, a := range w.arrivals {
		s := share(stripe(projectLock, a.projectID))
		s.arrivals = append(s.arrivals, a)
	}
	for _, r := range w.reports {
		s := share(stripe(chainLock, r.row.ChainGID))
		s.reports = append(s.reports, r)
	}
	for _, u := range w.updates {
		s := share(stripe(chainLock, text(u.GetChainGid())))
		s.updates = append(s.updates, u)
	}
	if len(w.bodies) > 0 {
		share(bodyLock).bodies = w.bodies
	}
	return shares
}

func (w work) write(ctx context.Context, t *tx) error {
	if err := writeBodies(ctx, t, w.bodies); err != nil {
		return err
	}
	if err := writeNotifications(ctx, t, w.arrivals); err != nil {
		return err
	}
	return writeChains(ctx, t, w.reports, w.updates)
}
