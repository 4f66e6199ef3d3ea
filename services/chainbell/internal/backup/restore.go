package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/process"
	"github.com/chainbell/chainbell/services/internal/snapshot"
)

// readBackup checks every file's checksum, so that a damaged backup is refused before anything is replaced.
func readBackup(archive *zip.Reader) (contents manifest, err error) {
	for _, entry := range archive.File {
		file, err := entry.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, file)
		}
		if err != nil {
			return contents, fmt.Errorf("the backup is damaged: %s: %w", entry.Name, err)
		}
	}
	text, err := fs.ReadFile(archive, manifestFile)
	if err == nil {
		err = json.Unmarshal(text, &contents)
	}
	if err != nil {
		return contents, fmt.Errorf("this is not a file that `chainbell backup` wrote: %w", err)
	}
	if contents.Format < 1 {
		return contents, errors.New("this is not a file that `chainbell backup` wrote: it names no format")
	}
	return contents, layout.CheckFormat("the backup", strconv.Itoa(contents.Format))
}

// Restore fills a data directory, or an external broker and database, from a backup, and returns when that was made.
// The stores get the backup's own format, which the first service upgrades. The catalog comes last, so a
// service refuses what a restore left unfinished.
func Restore(ctx context.Context, s *config.Settings, archive *zip.Reader, overwrite bool, log *slog.Logger) (time.Time, error) {
	contents, err := readBackup(archive)
	if err != nil {
		return time.Time{}, err
	}
	savedKey, _ := fs.ReadFile(archive, keyFile) // It is there only if serve generated it.
	given := s.EncryptionKey
	s.EncryptionKey = cmp.Or(given, string(savedKey))
	if s.EncryptionKey == "" {
		return time.Time{}, errors.New("--encryption-key is required: the backup doesn't hold it")
	}
	if s.NATSURL != "" && s.DatabaseURL == "" {
		return time.Time{}, errors.New("--database-url is required with --nats-url")
	}
	if err := s.Connection.Check(); err != nil {
		return time.Time{}, err
	}
	box, err := s.Box()
	if err != nil {
		return time.Time{}, err
	}
	if !slices.Contains(box.Fingerprints(), contents.Key) {
		return time.Time{}, fmt.Errorf("--encryption-key lacks the key (fingerprint %s) that the backup was made with", contents.Key)
	}

	store := &installation.Store{}
	defer store.Close()
	if s.NATSURL == "" {
		if err := clearDirectory(s, store, contents.Format, given == "", overwrite); err != nil {
			return time.Time{}, err
		}
	} else if given == "" {
		log.Warn("give every service the backup's key as --encryption-key: `unzip -p FILE " + keyFile + "` prints it")
	}
	cfg, err := store.StartBroker(s, log)
	if err != nil {
		return time.Time{}, err
	}
	reach, cancel := context.WithTimeout(ctx, installation.ConnectTimeout)
	defer cancel()
	b, err := broker.Dial(reach, cfg)
	if err != nil {
		return time.Time{}, err
	}
	defer b.Close()
	var plan layout.Plan
	err = b.Retry(reach, "read the broker's limits", func() (err error) {
		plan, err = layout.MakePlan(broker.HideDeadline(reach), b, contents.Format)
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	for _, copied := range contents.Streams {
		if err := copied.CheckFits(plan); err != nil {
			return time.Time{}, err
		}
	}
	stored := plan.Stored()
	if len(stored) > 0 && !overwrite {
		return time.Time{}, fmt.Errorf("the broker already has %s: %s", stored[0], overwriteHint)
	}
	running, _ := process.List(ctx, b)
	if len(running) > 0 {
		return time.Time{}, fmt.Errorf("stop every service first: %s is running", running[0])
	}
	if err := restoreHistory(ctx, s, archive, overwrite, func() error { return layout.DeleteStreams(ctx, b, plan.Stored()...) }); err != nil {
		return time.Time{}, err
	}
	if err := snapshot.RestoreFleeting(ctx, b, plan); err != nil {
		return time.Time{}, err
	}
	for _, copied := range contents.Streams {
		file, err := archive.Open(copied.File)
		if err == nil {
			err = snapshot.Restore(ctx, b, plan, copied.Snapshot, file)
		}
		if err != nil {
			return time.Time{}, fmt.Errorf("restore %s: %w; when that is mended, run this again with --overwrite", copied.Stream, err)
		}
	}
	return contents.CreatedAt, nil
}

const overwriteHint = "restore somewhere empty, or give --overwrite to delete what is there"

func clearDirectory(s *config.Settings, store *installation.Store, format int, saveKey, overwrite bool) error {
	dir := datadir.Dir(s.DataDir)
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	store.OnClose(unlock)
	if (dir.HasBroker() || dir.HasHistory()) && !overwrite {
		return fmt.Errorf("%s already holds an installation: %s", dir, overwriteHint)
	}
	if err := errors.Join(dir.Clear(), dir.Stamp(format)); err != nil || !saveKey {
		return err
	}
	return dir.SaveEncryptionKey(s.EncryptionKey)
}

// restoreHistory calls clear once nothing can refuse the restore any more.
func restoreHistory(ctx context.Context, s *config.Settings, archive *zip.Reader, overwrite bool, clear func() error) error {
	found, err := sqldb.Inspect(ctx, s.HistoryURL())
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	if found.Schema > 0 && !overwrite {
		return fmt.Errorf("the database already holds a history: %s", overwriteHint)
	}
	past, err := sqldb.OpenAsIs(ctx, s.HistoryURL())
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	defer past.Close()
	file, err := archive.Open(historyFile)
	if err == nil {
		err = past.Load(ctx, file)
	}
	if err != nil {
		return fmt.Errorf("restore the history: %w", err)
	}
	return clear()
}
