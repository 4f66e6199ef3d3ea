// Package backup writes an installation to an archive, and restores one from it.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/pause"
	"github.com/chainbell/chainbell/services/internal/snapshot"
)

// A backup is a zip archive with these files, and one for each stream.
const manifestFile, historyFile, keyFile = "manifest.json", "history", "encryption.key"

type manifest struct {
	Format    int       `json:"format"`
	Version   string    `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	// Key is the fingerprint of the key that sealed last.
	Key     string         `json:"key"`
	Streams []copiedStream `json:"streams"`
}

type copiedStream struct {
	snapshot.Snapshot
	File string `json:"file"`
}

// Write writes the broker and the history as they were at one moment, in the format that they have. Deliveries wait
// while the streams are copied; ingest and the rest of the API go on. The manifest names version as its maker.
func Write(ctx context.Context, s *config.Settings, version string, w io.Writer, log *slog.Logger) error {
	source, err := openSource(ctx, s, log)
	if err != nil {
		return err
	}
	defer source.Close()
	return source.write(ctx, version, w, log)
}

func (s *source) write(ctx context.Context, version string, w io.Writer, log *slog.Logger) error {
	if s.DatabaseURL == "" && !datadir.Dir(s.DataDir).HasHistory() {
		return fmt.Errorf("--database-url is required: %s holds no history", s.shownDir)
	}
	past, err := sqldb.OpenAsIs(ctx, s.HistoryURL())
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	defer past.Close()
	var noted sqldb.Stamp
	if _, err := integrity.ReadNote(ctx, s.Broker, installation.StampKey, &noted); err != nil {
		return err
	}
	found, err := past.Stamp(ctx)
	if err != nil {
		return err
	}
	loss := installation.HistoryLoss(noted, found, installation.StandbyLag)
	if loss != "" {
		return errors.New(loss)
	}

	began := time.Now()
	resume, err := pause.Request(ctx, s.Broker)
	if err != nil {
		return err
	}
	// Only the call before the history's copy matters.
	defer func() { _ = resume() }()
	archive := zip.NewWriter(w)
	contents := manifest{Format: s.format, Version: version, CreatedAt: time.Now().UTC(), Key: s.key}
	for _, stream := range snapshot.BackupOrder(s.format) {
		copied, err := copyStream(ctx, s.Broker, stream, archive)
		if err != nil {
			return fmt.Errorf("copy %s: %w", stream, err)
		}
		contents.Streams = append(contents.Streams, copied)
	}
	file, err := archive.Create(historyFile)
	if err != nil {
		return err
	}
	err = past.Dump(ctx, file, func() error {
		log.Info("the streams are copied, and deliveries go on", "paused", time.Since(began).Round(time.Millisecond))
		// A newer service may have been waiting for the older ones to stop.
		found, err := layout.Attach(ctx, s.Broker)
		if err == nil && found != (layout.Found{Format: s.format}) {
			err = errors.New("an upgrade began during the backup")
		}
		return errors.Join(err, resume())
	})
	if err != nil {
		return fmt.Errorf("copy the history: %w", err)
	}
	// Nobody else has a generated key, and the backup is useless without it.
	if s.EncryptionKey == "" {
		key, err := datadir.Dir(s.DataDir).EncryptionKey()
		if err := errors.Join(err, addFile(archive, keyFile, []byte(key))); err != nil {
			return err
		}
	}
	text, err := json.Marshal(contents)
	return errors.Join(err, addFile(archive, manifestFile, text), archive.Close())
}

// copyStream tries again, since a cluster gives a copy up when one of the stream's consumers expires meanwhile.
func copyStream(ctx context.Context, b *broker.Broker, stream string, archive *zip.Writer) (copied copiedStream, err error) {
	for try := 1; ; try++ {
		copied.File = fmt.Sprintf("streams/%s.%d", stream, try)
		// The server has compressed it.
		file, err := archive.CreateHeader(&zip.FileHeader{Name: copied.File, Method: zip.Store})
		if err != nil {
			return copied, err
		}
		copied.Snapshot, err = snapshot.Take(ctx, b, stream, file)
		if err == nil || try == 3 || !broker.Sleep(ctx, time.Second) {
			return copied, err
		}
	}
}

func addFile(archive *zip.Writer, name string, data []byte) error {
	file, err := archive.Create(name)
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
