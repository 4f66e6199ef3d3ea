package installation

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// auditDirectory checks the embedded broker's files before it can read, and so change, them.
func (s *Store) auditDirectory(settings *config.Settings, log *slog.Logger) error {
	dir := datadir.Dir(settings.DataDir)
	audit, err := dir.Audit()
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	format, _ := dir.Format() // Lock has checked it.
	// Format 1 kept no stamp that would show this.
	if format == 1 && s.Role == config.Serve && settings.DatabaseURL == "" && dir.HasBroker() && !dir.HasHistory() {
		audit.Losses = append(audit.Losses, "the history: "+strings.TrimPrefix(dir.DatabaseURL(), "sqlite:")+" is missing")
	}
	if len(audit.Losses) > 0 && !settings.AcceptDataLoss {
		return layout.Loss(audit.Losses...)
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
	s.Witness, err = audit.Witness()
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	s.reached = audit.Expected
	s.OnClose(func() {
		if err := s.Witness.Close(); err != nil {
			log.Warn("the next start will check the files as after a crash", "error", err)
		}
	})
	return nil
}

func (s *Store) verifyStreams(ctx context.Context) error {
	// The embedded broker's files have been read already.
	if s.Embedded == nil && s.Role != "" {
		findings, err := integrity.ReadSmallStreams(ctx, s.Broker)
		err = cmp.Or(err, integrity.Accept(s.Broker, findings...))
		if err != nil {
			return err
		}
	}
	return integrity.VerifyExtent(ctx, s.Broker, s.reached)
}
