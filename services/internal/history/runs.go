package history

import (
	"encoding/binary"
	"sync/atomic"
)

// run is one write's entries for the index, in the order that the hand will pass them.
type run struct {
	// start and stop are where the hand stood before and after the write.
	start, stop int64
	// tag is random. It tells this run from another with the same start, as after a rollback.
	tag     int64
	entries []entry
}

// runCache holds the entries of the runs last read, by tag. A run never changes, so it can't be stale.
type runCache = atomic.Pointer[map[int64][]entry]

const entrySize = 16

func storeRun(t *tx, r run) error {
	data := make([]byte, 0, entrySize*len(r.entries))
	for _, e := range r.entries {
		data = binary.LittleEndian.AppendUint64(data, uint64(e.key))
		data = binary.LittleEndian.AppendUint64(data, uint64(e.ref))
	}
	return t.exec(`INSERT INTO runs (start, stop, tag, entries) VALUES ($1, $2, $3, $4)`, r.start, r.stop, r.tag, data)
}

// loadRuns returns the runs, oldest first. Their entries are shared, and must not be changed.
func loadRuns(t *tx) ([]run, error) {
	runs, err := collect(t, func(r *run) []any { return []any{&r.start, &r.stop, &r.tag} }, `SELECT start, stop, tag FROM runs ORDER BY start`)
	if err != nil {
		return nil, err
	}
	var cached map[int64][]entry
	if last := t.runs.Load(); last != nil {
		cached = *last
	}
	current := make(map[int64][]entry, len(runs))
	for i := range runs {
		r := &runs[i]
		if r.entries = cached[r.tag]; r.entries == nil {
			if r.entries, err = loadEntries(t, r.start); err != nil {
				return nil, err
			}
		}
		current[r.tag] = r.entries
	}
	t.runs.Store(&current)
	return runs, nil
}

func loadEntries(t *tx, start int64) (entries []entry, err error) {
	var data []byte
	err = t.scan(`SELECT entries FROM runs WHERE start = $1`, []any{start}, []any{&data}, func() error {
		entries = make([]entry, 0, len(data)/entrySize)
		for ; len(data) >= entrySize; data = data[entrySize:] {
			entries = append(entries, entry{int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[8:]))})
		}
		return nil
	})
	return entries, err
}
