package history

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// Ids and txids are random, so an ordinary index on them has SQLite rewrite a page for each row, at a cost that grows
// with the table. Instead a write appends its entries as one run, and moves a hand a little way round the circle of
// keys. The entries that the hand passes, from every run, go into the lookups table, where they are neighbours. After a
// full turn a run is used up. A reader looks in the table and in the runs.

// entry leads from a key to a notification's serial or, when negative, to a report's sequence.
type entry struct {
	key, ref int64
}

// maxRuns sets the hand's least step, so that many small writes don't leave many runs to read.
const maxRuns = 64

// reportRef turns a sequence into a ref, and back.
func reportRef(sequence int64) int64 { return -1 - sequence }

// index is the lookups table and the runs, as one transaction sees them.
type index struct {
	t *tx
	// turn is the number of entries written while the hand goes round once.
	turn int64
	hand int64
	// runs hold only the entries that the hand has yet to pass.
	runs  []run
	added []entry
}

func openIndex(t *tx) (*index, error) {
	runs, err := loadRuns(t)
	x := &index{t: t, turn: t.dialect.indexTurn(), runs: runs}
	if len(runs) > 0 {
		x.hand = runs[len(runs)-1].stop
	}
	for i, r := range runs {
		runs[i].entries = r.entries[x.passed(r, x.hand):]
	}
	return x, err
}

// reachedAt is where the hand stands as it passes a key of the run that began at start.
func (x *index) reachedAt(start, key int64) int64 {
	angle, _ := bits.Mul64(uint64(key), uint64(x.turn))
	return start + (int64(angle)-start)&(x.turn-1)
}

// passed counts the entries of a run that lie behind a hand.
func (x *index) passed(r run, hand int64) int {
	n, _ := slices.BinarySearchFunc(r.entries, hand, func(e entry, hand int64) int { return cmp.Compare(x.reachedAt(r.start, e.key), hand) })
	return n
}

// find returns the refs under any of the keys, sorted. The caller checks that the rows are the ones it wants.
func (x *index) find(keys ...int64) ([]int64, error) {
	slices.Sort(keys)
	refs, err := x.t.integers(`SELECT ref FROM lookups WHERE key IN list($1)`, keys)
	// Turns most entries away without a search.
	var maybe [1 << 16]bool
	for _, key := range keys {
		maybe[uint16(key)] = true
	}
	for _, r := range x.runs {
		for _, e := range r.entries {
			if !maybe[uint16(e.key)] {
				continue
			}
			if _, found := slices.BinarySearch(keys, e.key); found {
				refs = append(refs, e.ref)
			}
		}
	}
	slices.Sort(refs)
	return slices.Compact(refs), err
}

// lookUp is find for a transaction that has no other use for the index.
func lookUp(t *tx, keys ...int64) ([]int64, error) {
	x, err := openIndex(t)
	if err != nil {
		return nil, err
	}
	return x.find(keys...)
}

func (x *index) add(key, ref int64) {
	x.added = append(x.added, entry{key, ref})
}

// flush stores the added entries. It is the last use of x.
func (x *index) flush() error {
	if len(x.added) == 0 {
		return nil
	}
	own := run{start: x.hand, stop: x.hand + max(int64(len(x.added)), x.turn/maxRuns), tag: rand.Int64(), entries: x.added}
	slices.SortFunc(own.entries, func(a, b entry) int {
		return cmp.Compare(x.reachedAt(own.start, a.key), x.reachedAt(own.start, b.key))
	})
	x.runs = append(x.runs, own)
	if err := x.moveHand(own.stop); err != nil || own.stop >= own.start+x.turn {
		return err
	}
	return storeRun(x.t, own)
}

func (x *index) moveHand(to int64) error {
	var passed []entry
	for _, r := range x.runs {
		passed = append(passed, r.entries[:x.passed(r, to)]...)
	}
	slices.SortFunc(passed, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	rows := &insertion{table: "lookups", columns: []string{"key", "ref"}, onConflict: "ON CONFLICT DO NOTHING", values: make([]any, 0, 2*len(passed))}
	for _, e := range passed {
		rows.add(e.key, e.ref)
	}
	if err := x.t.insert(rows); err != nil {
		return err
	}
	return x.t.exec(`DELETE FROM runs WHERE start <= $1`, to-x.turn)
}

// settleIndex moves every entry into the lookups table, where SQL can join and delete it.
func settleIndex(t *tx) error {
	x, err := openIndex(t)
	if err != nil || len(x.runs) == 0 {
		return err
	}
	return x.moveHand(x.hand + x.turn)
}

// deleteEntries removes the entries that have one of the keys and one of the refs. The index must be settled.
func deleteEntries(t *tx, keys, refs []int64) error {
	// The sum keeps the database from looking up every key with every ref.
	return t.exec(`DELETE FROM lookups WHERE key IN list($1) AND ref + 0 IN list($2)`, keys, refs)
}
