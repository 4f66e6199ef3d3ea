package chainwatch

import (
	"context"
	"maps"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

const (
	// caughtUp is the reason of every chain.resumed.
	caughtUp         = "caught_up"
	eventsPerMessage = 500
)

// change is a chain's last change between stalled and not. It is stored by compare-and-set before it is announced, and
// its events' ids come from it. So replicas and restarts can only repeat an event, which is then dropped as a duplicate.
type change struct {
	IsStalled   bool      `json:"is_stalled"`
	At          time.Time `json:"at"`
	Height      uint64    `json:"height"`
	Reason      string    `json:"reason"`
	IsAnnounced bool      `json:"is_announced"`
}

// followStall reports whether a chain is stalled, and takes one step towards telling the tenants so.
func (w *Watcher) followStall(ctx context.Context, gid string, status *pb.ChainStatus, now time.Time) (bool, error) {
	key := "stall." + broker.Token(gid)
	var last change
	revision, err := integrity.ReadNote(ctx, w.Broker, key, &last)
	if err != nil {
		return false, err
	}
	next := last
	if status.GetTip() != nil {
		pace := chainstatus.Pace{CameAt: time.Unix(0, status.GetTipAt()), MadeAt: chainstatus.BlockTime(status)}
		stall := chainstatus.Judge(family.ChainOf(gid), pace, last.IsStalled, now)
		next = change{IsStalled: stall != "", At: now.UTC(), Height: status.GetTip().GetHeight(), Reason: string(stall)}
	}
	switch {
	case !w.Announces:
	case revision > 0 && !last.IsAnnounced:
		if err := w.announce(ctx, gid, last); err != nil {
			return false, err
		}
		last.IsAnnounced = true
		err = integrity.WriteNote(ctx, w.Broker, key, last, revision)
	case next.IsStalled && !last.IsStalled || !next.IsStalled && last.IsStalled && isAfter(status, last):
		err = integrity.WriteNote(ctx, w.Broker, key, next, revision)
	}
	if broker.IsConflict(err) {
		// Another replica took the step.
		err = nil
	}
	return next.IsStalled, err
}

// isAfter reports whether a chain has moved since a stall. Without that, replicas whose clocks differ could end it.
func isAfter(status *pb.ChainStatus, stall change) bool {
	return status.GetTip().GetHeight() != stall.Height || status.GetTipAt() > stall.At.UnixNano()
}

func (w *Watcher) announce(ctx context.Context, gid string, c change) error {
	name, data := events.ChainStalled, events.ChainData{ChainGID: gid, BlockHeight: c.Height, Reason: c.Reason}
	if c.IsStalled {
		w.Logger.Warn("a chain has stalled", "chain", gid, "height", c.Height, "reason", c.Reason)
	} else {
		name, data.Reason = events.ChainResumed, caughtUp
		w.Logger.Info("a chain has resumed", "chain", gid, "height", c.Height)
	}
	if err := w.Catalog.Sync(ctx); err != nil {
		return err
	}
	projects := map[string]bool{}
	for _, s := range w.Catalog.Subscriptions.All() {
		if s.Enabled && s.Trigger.Kind == catalog.TriggerEvent && events.Selects(s.Filter.EventTypes, name) {
			projects[s.ProjectID] = true
		}
	}
	var messages []broker.Message
	for some := range slices.Chunk(slices.Sorted(maps.Keys(projects)), eventsPerMessage) {
		body := &chainbellv1.Events{}
		for _, projectID := range some {
			record, err := events.Chain(projectID, name, c.At, data)
			if err != nil {
				return err
			}
			body.Events = append(body.Events, record)
		}
		messages = append(messages, broker.Message{Subject: broker.SubjectEvents, Body: body})
	}
	return w.Broker.Publish(ctx, messages...)
}
