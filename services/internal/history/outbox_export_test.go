package history

import (
	"context"
	"errors"

	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// AddStalls adds an event for each chain in one transaction, which then commits or fails.
func (s *Store) AddStalls(ctx context.Context, projectID string, trace telemetry.Trace, commits bool, chains ...string) error {
	return s.Update(ctx, []sqldb.Lock{sqldb.Stripe(projectID)}, func(ctx context.Context, t *sqldb.Tx) error {
		err := outbox.Add(ctx, t, sqldb.Pluck(chains, func(gid string) outbox.Event {
			return outbox.Event{
				ProjectID: projectID, Type: events.ChainStalled, EntityID: gid,
				Data: events.ChainData{ChainGID: gid}, Trace: trace,
			}
		})...)
		if err == nil && !commits {
			return errors.New("rolled back")
		}
		return err
	})
}
