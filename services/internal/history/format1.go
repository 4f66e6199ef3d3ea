package history

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// Format 1 packed notifications and reports into compressed chunks, and its reports named no projects. So its rows are
// copied by a program, in steps that each commit their progress, and not by a migration.
const (
	// A row's content is its chunk's id, shifted left by slotBits, plus its place in the chunk.
	slotBits = 8
	// An attempt's id starts with its notification's serial.
	attemptBits = 24
	// upgradeStep is small enough for rows of the largest size to fit in memory.
	upgradeStep = 500
)

var errUpgrading = errors.New("a recorder has yet to finish upgrading it from format 1; its log shows the progress")

// awaitUpgrade returns nil once the history can be used. It waits for a moment, in which a small one is upgraded.
func (s *Store) awaitUpgrade(ctx context.Context) error {
	for patience := time.After(reachTimeout); ; {
		if needed, err := s.NeedsUpgrade(ctx); err != nil || !needed {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-patience:
			return unavailable(ctx, errUpgrading)
		}
	}
}

// NeedsUpgrade reports whether rows of format 1 wait for Upgrade.
func (s *Store) NeedsUpgrade(ctx context.Context) (bool, error) {
	if s.upgraded.Load() {
		return false, nil
	}
	if err := s.migrate(ctx); err != nil {
		return false, unavailable(ctx, err)
	}
	err := s.transact(ctx, nil, func(ctx context.Context, t *tx) error {
		upkeep, err := t.Upkeep(ctx)
		if err == nil && !upkeep.NeedsUpgrade {
			s.upgraded.Store(true)
		}
		return err
	})
	return !s.upgraded.Load(), err
}

// Upgrade copies the rows of format 1. It may be stopped at any point, and run in several processes at once.
// findOwners sets a report's owners, and progress hears after each step how many rows this call has copied.
func (s *Store) Upgrade(ctx context.Context, findOwners func(*pb.Report), progress func(copied, total int64)) error {
	for copied, total := int64(0), int64(-1); ; progress(copied, total) {
		if needed, err := s.NeedsUpgrade(ctx); err != nil || !needed {
			return err
		}
		err := s.transact(ctx, everyLock, func(ctx context.Context, t *tx) error {
			at, err := t.Upkeep(ctx)
			if err != nil || !at.NeedsUpgrade {
				return err
			}
			if total < 0 {
				if total, err = t.CountFormat1Rows(ctx, at.NotificationSerial, at.ReportSequence, at.ReportTxidKey); err != nil {
					return err
				}
			}
			count, err := copyFormat1(ctx, t, at, findOwners)
			copied += int64(count)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func copyFormat1(ctx context.Context, t *tx, at queries.Upkeep, findOwners func(*pb.Report)) (count int, err error) {
	var batch Batch
	if count, err = readFormat1Notifications(ctx, t, &at, &batch); err == nil && count == 0 {
		count, err = readFormat1Reports(ctx, t, &at, &batch)
	}
	if err != nil {
		return 0, err
	}
	if count == 0 {
		return 0, dropFormat1(ctx, t)
	}
	for _, m := range batch.Reports {
		for _, report := range m.GetReports() {
			findOwners(report)
		}
	}
	w, err := prepare(batch)
	if err != nil {
		return 0, damaged(err)
	}
	if err := w.write(ctx, t); err != nil {
		return 0, err
	}
	return count, t.SetUpgradeProgress(ctx, queries.SetUpgradeProgressParams{
		NeedsUpgrade: true, NotificationSerial: at.NotificationSerial, ReportSequence: at.ReportSequence, ReportTxidKey: at.ReportTxidKey,
	})
}

func readFormat1Notifications(ctx context.Context, t *tx, at *queries.Upkeep, batch *Batch) (int, error) {
	rows, err := t.Format1Notifications(ctx, at.NotificationSerial, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	at.NotificationSerial = rows[len(rows)-1].Serial
	attempts, err := t.Format1Attempts(ctx, rows[0].Serial<<attemptBits, (at.NotificationSerial+1)<<attemptBits)
	if err != nil {
		return 0, err
	}
	for _, message := range attempts {
		attempt := &pb.Attempt{}
		if err := decode(message, attempt); err != nil {
			return 0, err
		}
		batch.Attempts = append(batch.Attempts, attempt)
	}
	return len(rows), unpack(ctx, t, pluck(rows, func(r queries.Format1NotificationsRow) int64 { return r.Content }), func(_ int, message []byte) error {
		n := &pb.Notification{}
		batch.Notifications = append(batch.Notifications, n)
		return decode(message, n)
	})
}

func readFormat1Reports(ctx context.Context, t *tx, at *queries.Upkeep, batch *Batch) (int, error) {
	rows, err := t.Format1Reports(ctx, at.ReportSequence, at.ReportTxidKey, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	at.ReportSequence, at.ReportTxidKey = rows[len(rows)-1].Sequence, rows[len(rows)-1].TxidKey
	return len(rows), unpack(ctx, t, pluck(rows, func(r queries.Format1ReportsRow) int64 { return r.Content }), func(i int, message []byte) error {
		reports := SequencedReports{Sequence: uint64(rows[i].Sequence), Reports: &pb.Reports{}}
		batch.Reports = append(batch.Reports, reports)
		return decode(message, reports.Reports)
	})
}

// unpack calls visit with the message of each content but 0, which a placeholder has.
func unpack(ctx context.Context, t *tx, contents []int64, visit func(index int, message []byte) error) error {
	rows, err := t.Format1Chunks(ctx, pluck(contents, func(content int64) int64 { return content >> slotBits }))
	if err != nil {
		return err
	}
	chunks := map[int64][][]byte{}
	for _, row := range rows {
		plain, err := decompress(row.Data)
		if err != nil {
			return fmt.Errorf("row %d of format1_chunks: %w", row.ID, err)
		}
		// Each message comes after its length, as four bytes.
		for len(plain) >= 4 && 4+uint64(binary.LittleEndian.Uint32(plain)) <= uint64(len(plain)) {
			end := 4 + binary.LittleEndian.Uint32(plain)
			chunks[row.ID], plain = append(chunks[row.ID], plain[4:end]), plain[end:]
		}
	}
	for i, content := range contents {
		if content == 0 {
			continue
		}
		messages, slot := chunks[content>>slotBits], int(content&(1<<slotBits-1))
		if slot >= len(messages) {
			return fmt.Errorf("%w: row %d of format1_chunks is missing or short", errDamaged, content>>slotBits)
		}
		if err := visit(i, messages[slot]); err != nil {
			return err
		}
	}
	return nil
}

// finishIfEmpty spares a new history the wait for a recorder.
func finishIfEmpty(ctx context.Context, t *tx) error {
	upkeep, err := t.Upkeep(ctx)
	if err != nil || !upkeep.NeedsUpgrade {
		return err
	}
	if hasRows, err := t.HasFormat1Rows(ctx); err != nil || hasRows {
		return err
	}
	return dropFormat1(ctx, t)
}

func dropFormat1(ctx context.Context, t *tx) error {
	for _, table := range []string{"format1_chunks", "format1_notifications", "format1_attempts", "format1_reports"} {
		if _, err := t.session.Exec(ctx, "DROP TABLE "+table); err != nil {
			return err
		}
	}
	return t.SetUpgradeProgress(ctx, queries.SetUpgradeProgressParams{})
}
