package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/request"
)

// witnessEvery is how often a process checks the stores against what is noted of them, and notes them afresh.
const witnessEvery = 5 * time.Second

// openHistory opens the history, and makes sure that it is the one that this broker has worked with.
func (n *Node) openHistory(ctx context.Context) (err error) {
	n.DatabaseURL = n.HistoryURL()
	n.history, err = history.Open(ctx, n.DatabaseURL)
	if err == nil {
		n.store.OnClose(func() { n.history.Close() })
		n.history.Attach(n.store.Catalog, func(channelIDs ...string) { request.SignalParked(n.store.Broker, channelIDs...) })
		err = n.history.CheckFile(ctx)
	}
	if err != nil && (strings.Contains(err.Error(), "is malformed") || strings.Contains(err.Error(), "not a database")) &&
		strings.HasPrefix(n.DatabaseURL, "sqlite:") {
		return fmt.Errorf("the history is damaged (%w): restore a backup, or move the file away and start once with --accept-data-loss", err)
	}
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	n.acceptHistory = n.AcceptDataLoss
	// Deliveries don't wait for a database that is away. It is checked when it is back.
	if err := n.witnessHistory(ctx); broker.IsPermanent(err) {
		return err
	}
	return nil
}

func (n *Node) witnessHistory(ctx context.Context) error {
	var noted sqldb.Stamp
	revision, err := integrity.ReadNote(ctx, n.store.Broker, installation.StampKey, &noted)
	if err != nil {
		return err
	}
	if revision == 0 {
		// The broker has the id first, so that no crash leaves a history with an id that its broker doesn't know.
		err := integrity.WriteNote(ctx, n.store.Broker, installation.StampKey, sqldb.Stamp{ID: rand.Text()}, 0)
		if err != nil && !broker.IsConflict(err) {
			return err
		}
		return n.witnessHistory(ctx)
	}
	found, err := n.history.Stamp(ctx)
	if err != nil {
		return err
	}
	var allowed time.Duration
	if n.history.Replicated() {
		allowed = installation.StandbyLag
	}
	loss := installation.HistoryLoss(noted, found, allowed)
	if loss != "" && !n.acceptHistory {
		return layout.Loss(loss)
	}
	loss = installation.HistoryLoss(noted, found, 0)
	if loss != "" {
		n.Logger.Error("going on without what is lost", "loss", loss)
	}
	noted, err = n.history.Restamp(ctx, noted.ID, time.Now())
	if err != nil {
		return err
	}
	if err := integrity.WriteNote(ctx, n.store.Broker, installation.StampKey, noted, revision); err != nil && !broker.IsConflict(err) {
		return err
	}
	n.acceptHistory = false
	return nil
}

// keepWitness ends with an error when a store has lost what it held. Other failures only leave the notes older.
func (n *Node) keepWitness(ctx context.Context) error {
	var noted, earlier integrity.Extent
	var earlierAt time.Time
	for broker.Sleep(ctx, witnessEvery) {
		if n.history != nil {
			if err := n.witnessHistory(ctx); broker.IsPermanent(err) {
				return err
			}
		}
		now, err := integrity.CheckExtent(ctx, n.store.Broker)
		if err != nil {
			if err := layout.CheckComplete(ctx, n.store.Broker); broker.IsPermanent(err) {
				return err
			}
			continue
		}
		if len(now.Losses) > 0 {
			return errors.Join(layout.Loss(now.Losses...), integrity.NoteExtent(ctx, n.store.Broker, now, now))
		}
		next := now
		witness := n.store.Witness
		if witness != nil {
			for stream, sequence := range now.Sequences {
				witness.Acknowledged(stream, sequence)
			}
			// What the embedded broker has not synced, a power loss may take without that being damage.
			if time.Since(earlierAt) < 2*n.SyncInterval {
				continue
			}
			next = earlier
			earlier = now
			earlierAt = time.Now()
			if next.Sequences == nil || witness.Synced(next.Sequences) != nil {
				continue
			}
		}
		if !maps.Equal(next.Sequences, noted.Sequences) && integrity.NoteExtent(ctx, n.store.Broker, next, now) == nil {
			noted = next
		}
	}
	if n.store.Witness == nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		now, err := integrity.CheckExtent(last, n.store.Broker)
		if err == nil {
			_ = integrity.NoteExtent(last, n.store.Broker, now, now)
		}
	}
	return nil
}
