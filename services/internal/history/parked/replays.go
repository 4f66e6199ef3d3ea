package parked

import (
	"context"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// replayMemory is how long a replay's progress is kept, which outlasts its idempotency key.
const replayMemory = 31 * 24 * time.Hour

// Replay is how far a request for resends has come.
type Replay struct {
	ID, Cursor string
	Accepted   int
	Done       bool
}

// Replay returns a request's progress, which is the zero value for one that is unknown.
func (s *Store) Replay(ctx context.Context, id string) (replay Replay, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.Replay(ctx, sqldb.Text(id))
		for _, r := range rows {
			replay = Replay{id, r.NextPage, int(r.Accepted), r.IsDone}
		}
		return err
	})
	return replay, err
}

// ParkReplay parks a request's next resends and notes its progress, both or neither. So a request that is repeated asks
// for nothing twice, even if the first resends have been made and have left the table.
func (s *Store) ParkReplay(ctx context.Context, r Replay, rows []*pb.Parked) error {
	return s.db.Update(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx) error {
		if err := park(ctx, t, rows); err != nil {
			return err
		}
		return t.SetReplay(ctx, queries.SetReplayParams{
			ID: sqldb.Text(r.ID), NextPage: r.Cursor, Accepted: int64(r.Accepted), IsDone: r.Done, ChangedAt: time.Now().UnixNano(),
		})
	})
}

// ExpireReplays forgets the progress of old replays.
func (s *Store) ExpireReplays(ctx context.Context) error {
	return s.db.Update(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx) error {
		return t.ExpireReplays(ctx, time.Now().Add(-replayMemory).UnixNano())
	})
}
