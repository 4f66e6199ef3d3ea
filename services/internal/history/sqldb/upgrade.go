package sqldb

import (
	"context"
	"errors"
	"time"
)

var errUpgrading = errors.New("a recorder has yet to finish upgrading it from an earlier format; its log shows the progress")

// awaitUpgrade returns nil once the history can be used. It waits for a moment, in which a small one is upgraded.
func (d *DB) awaitUpgrade(ctx context.Context) error {
	if d.upgraded.Load() {
		return nil
	}
	for timeout := time.After(reachTimeout); ; {
		needed, err := d.NeedsUpgrade(ctx)
		if err != nil || !needed {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-timeout:
			return unavailable(ctx, errUpgrading)
		}
	}
}

// NeedsUpgrade reports whether rows of an earlier format wait to be converted.
func (d *DB) NeedsUpgrade(ctx context.Context) (bool, error) {
	if d.upgraded.Load() {
		return false, nil
	}
	if err := d.migrate(ctx); err != nil {
		return false, unavailable(ctx, err)
	}
	err := d.transact(ctx, txTimeout, nil, func(ctx context.Context, t *Tx) error {
		upkeep, err := t.Upkeep(ctx)
		if err == nil && !upkeep.NeedsUpgrade {
			d.upgraded.Store(true)
		}
		return err
	})
	return !d.upgraded.Load(), err
}

// finishIfEmpty spares a new history the wait for a recorder.
func finishIfEmpty(ctx context.Context, t *Tx) error {
	upkeep, err := t.Upkeep(ctx)
	if err != nil || !upkeep.NeedsUpgrade {
		return err
	}
	format1, err := t.Format2Upkeep(ctx)
	if err != nil {
		return err
	}
	hasRows, err := t.HasFormat2Rows(ctx)
	if err == nil && !hasRows && format1.NeedsUpgrade {
		hasRows, err = t.HasFormat1Rows(ctx)
	}
	if err != nil || hasRows {
		return err
	}
	return DropOldTables(ctx, t, format1.NeedsUpgrade)
}

// DropOldTables ends an upgrade.
func DropOldTables(ctx context.Context, t *Tx, hasFormat1 bool) error {
	tables := []string{
		"format2_notifications", "format2_attempts", "format2_body_parts", "format2_parked", "format2_records", "format2_reports",
		"format2_verdicts", "format2_tips", "format2_upkeep",
	}
	if hasFormat1 {
		tables = append(tables, "format1_chunks", "format1_notifications", "format1_attempts", "format1_reports")
	}
	for _, table := range tables {
		if _, err := t.Session.Exec(ctx, "DROP TABLE "+table); err != nil {
			return err
		}
	}
	return t.SetUpgradeProgress(ctx, false, 0, 0)
}
