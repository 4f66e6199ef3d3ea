package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

const (
	// witnessEvery is how often a process checks the stores against what is noted of them, and notes them afresh.
	witnessEvery = 5 * time.Second
	// standbyLag is how much of the history a failover may lose without stopping Chainbell.
	standbyLag = time.Minute
	stampKey   = "history"
)

// auditDirectory checks the embedded broker's files before it can read, and so change, them.
func (s *Store) auditDirectory(settings *Settings, log *slog.Logger) error {
	dir := datadir.Dir(settings.DataDir)
	audit, err := dir.Audit()
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	format, _ := dir.Format() // Lock has checked it.
	// Format 1 kept no stamp that would show this.
	if format == 1 && s.role == Serve && settings.DatabaseURL == "" && dir.HasBroker() && !dir.HasHistory() {
		audit.Losses = append(audit.Losses, "the history: "+strings.TrimPrefix(dir.DatabaseURL(), "sqlite:")+" is missing")
	}
	if len(audit.Losses) > 0 && !settings.AcceptDataLoss {
		return broker.Loss(audit.Losses...)
	}
	for _, loss := range audit.Losses {
		log.Error("going on without what is lost", "loss", loss)
	}
	for _, finding := range audit.Harmless {
		log.Warn(finding)
	}
	s.stamp = func() error { return dir.Stamp(broker.Format) }
	// A later format can go on until its upgrade begins, but format 1 would not keep the witness true.
	if format <= 1 {
		if err := s.stamp(); err != nil {
			return err
		}
	}
	if err := audit.Repair(); err != nil {
		return err
	}
	s.witness, err = audit.Witness()
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	s.reached = audit.Expected
	s.onClose(func() {
		if err := s.witness.Close(); err != nil {
			log.Warn("the next start will check the files as after a crash", "error", err)
		}
	})
	return nil
}

func (s *Store) verifyStreams(ctx context.Context) error {
	// The embedded broker's files have been read already.
	if s.embedded == nil && s.role != "" {
		findings, err := integrity.ReadSmallStreams(ctx, s.Broker)
		err = cmp.Or(err, integrity.Accept(s.Broker, findings...))
		if err != nil {
			return err
		}
	}
	return integrity.VerifyExtent(ctx, s.Broker, s.reached)
}

// openHistory opens the history, and makes sure that it is the one that this broker has worked with.
func (n *Node) openHistory(ctx context.Context) (err error) {
	n.DatabaseURL = n.historyURL()
	n.history, err = history.Open(ctx, n.DatabaseURL)
	if err == nil {
		n.store.onClose(func() { n.history.Close() })
		n.history.Attach(n.store.Catalog, n.store.Broker.SignalParked)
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

// historyLoss compares the history's stamp with the broker's copy.
func historyLoss(noted, found sqldb.Stamp, allowed time.Duration) string {
	behind := noted.At.Sub(found.At)
	switch {
	case found.ID == "" && noted.At.IsZero():
		return ""
	case found.ID == "":
		return "the history is empty, and was in use at " + noted.At.UTC().Format(time.RFC3339) + ": check --database-url"
	case found.ID != noted.ID:
		return "the history was used with another broker, or this broker has lost everything: check --nats-url and --database-url"
	case behind > allowed:
		return fmt.Sprintf("the history has lost its last %s", behind.Round(time.Millisecond))
	}
	return ""
}

func (n *Node) witnessHistory(ctx context.Context) error {
	var noted sqldb.Stamp
	revision, err := integrity.ReadNote(ctx, n.store.Broker, stampKey, &noted)
	if err != nil {
		return err
	}
	if revision == 0 {
		// The broker has the id first, so that no crash leaves a history with an id that its broker doesn't know.
		err := integrity.WriteNote(ctx, n.store.Broker, stampKey, sqldb.Stamp{ID: rand.Text()}, 0)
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
		allowed = standbyLag
	}
	if loss := historyLoss(noted, found, allowed); loss != "" && !n.acceptHistory {
		return broker.Loss(loss)
	}
	if loss := historyLoss(noted, found, 0); loss != "" {
		n.Logger.Error("going on without what is lost", "loss", loss)
	}
	noted, err = n.history.Restamp(ctx, noted.ID, time.Now())
	if err != nil {
		return err
	}
	if err := integrity.WriteNote(ctx, n.store.Broker, stampKey, noted, revision); err != nil && !broker.IsConflict(err) {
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
			if err := n.store.Broker.CheckComplete(ctx); broker.IsPermanent(err) {
				return err
			}
			continue
		}
		if len(now.Losses) > 0 {
			return errors.Join(broker.Loss(now.Losses...), integrity.NoteExtent(ctx, n.store.Broker, now, now))
		}
		next := now
		witness := n.store.witness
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
	if n.store.witness == nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if now, err := integrity.CheckExtent(last, n.store.Broker); err == nil {
			_ = integrity.NoteExtent(last, n.store.Broker, now, now)
		}
	}
	return nil
}
