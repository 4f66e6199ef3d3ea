package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// fullSearchEvery is how often a gap that keeps failing is searched for the end of a long run of skipped numbers.
const fullSearchEvery = 16

// turn is one node's go at one gap.
type turn struct {
	*Indexer
	gap    *gap
	reader *reader
	until  time.Time

	latest    source.Header
	finalized *source.Header
	// span is the gap's numbers. If unplaced says why its start was not found, it covers only the upper part.
	span     span
	unplaced error
	// isOpen says that the node is fit to be read, and the gap has been found on it.
	isOpen    bool
	published int
}

// take reads upwards, which is the order that deposits were made in.
func (t *turn) take(ctx context.Context) (err error) {
	t.latest, err = t.open(ctx, t.reader)
	if err != nil {
		return err
	}
	if finalized, err := t.reader.Finalized(ctx); err == nil {
		t.finalized = &finalized
	}
	t.span, t.unplaced, err = t.place(ctx)
	t.isOpen = err == nil
	if err := cmp.Or(err, t.unplaced); err != nil {
		return err
	}
	return t.readUp(ctx, t.span)
}

// salvage does what it can for a gap whose lowest block no node has read.
func (t *turn) salvage(ctx context.Context) {
	err := t.readDown(ctx, t.span)
	if t.published == 0 && t.unplaced == nil && (err == nil || isOfBlock(ctx, err)) {
		t.linkAcross(ctx, t.span)
	}
}

func (t *turn) place(ctx context.Context) (numbers span, unplaced, err error) {
	heights := span{t.gap.next, t.gap.to}
	if !t.reader.isSlotted() {
		return heights, nil, nil
	}
	// The blocks around a gap have been read, which those in it may never be.
	numbers.to, err = t.numberAt(ctx, heights.to+1)
	if err == nil {
		numbers.to--
	} else {
		numbers.to, err = t.numberAt(ctx, heights.to)
		if err != nil {
			return numbers, nil, err
		}
	}
	if heights.from == 0 {
		return numbers, nil, nil
	}
	below, unplaced := t.numberAt(ctx, heights.from-1)
	numbers.from = below + 1
	if unplaced != nil {
		numbers.from = numbers.to - (heights.to - heights.from)
	}
	return numbers, unplaced, nil
}

func (t *turn) numberAt(ctx context.Context, height uint64) (uint64, error) {
	if number, known := t.numbers.get(height); known {
		return number, nil
	}
	number, err := t.reader.numberAt(ctx, height)
	if err != nil {
		return 0, fmt.Errorf("find the block at height %d: %w", height, err)
	}
	t.numbers.put(source.Header{Number: number, Height: height})
	return number, nil
}

// read publishes the blocks with some numbers, and returns the first number that it has not dealt with.
func (t *turn) read(ctx context.Context, numbers span, maxGap uint64, published func(source.Header)) (uint64, error) {
	if numbers.from > t.latest.Number {
		return numbers.from, behind(numbers.from, t.latest)
	}
	w := t.newWalk(t.reader, numbers.from, numbers.to, t.latest.Number, t.until)
	w.maxGap, w.isProbe = min(w.maxGap, maxGap), t.published == 0
	err := w.run(ctx, func(block source.Block) error {
		if _, err := t.publishBlock(ctx, block, t.finalized); err != nil {
			return err
		}
		t.published++
		published(block.Header)
		if t.lag.Load() > yieldAtLag {
			w.until = time.Time{}
		}
		return nil
	})
	return w.next, err
}

func (t *turn) readUp(ctx context.Context, numbers span) error {
	maxGap := uint64(probeGap)
	if t.gap.failures%fullSearchEvery == 0 {
		maxGap = t.family.MaxGap
	}
	t.until = time.Now().Add(turnFor)
	advance := func(block source.Header) { t.gap.next = block.Height + 1 }
	next, err := t.read(ctx, numbers, maxGap, advance)
	if err != nil || next <= numbers.to || t.gap.next > t.gap.to {
		return err
	}
	// The last heights have no block, which only the head above them tells Chainbell.
	t.until = time.Now().Add(turnFor)
	_, err = t.read(ctx, span{next, next}, maxGap, advance)
	return err
}

// readDown reads ever longer runs from the top, where a node that keeps only recent state can still trace. If that
// gives nothing it tries a block by chance, so that in time it finds every readable one.
func (t *turn) readDown(ctx context.Context, numbers span) error {
	t.until = time.Now().Add(turnFor)
	ignore := func(source.Header) {}
	for top, size := numbers.to, uint64(1); top > numbers.from && time.Now().Before(t.until); {
		from := top + 1 - min(size, top-numbers.from)
		next, err := t.read(ctx, span{from, top}, probeGap, ignore)
		if err != nil && !isOfBlock(ctx, err) {
			return err
		}
		if next > top {
			top, size = from-1, 2*size
			continue
		}
		if err == nil || size == 1 || next > from {
			break
		}
		size = 1
	}
	if t.published > 0 || numbers.size() < 3 {
		return nil
	}
	t.until = time.Now().Add(turnFor)
	_, err := t.read(ctx, span{numbers.from + 1 + rand.N(numbers.size()-2), numbers.to}, probeGap, ignore)
	return err
}

// linkAcross publishes the gap's bare heads, without which the deposits just below it would not be confirmed.
func (t *turn) linkAcross(ctx context.Context, numbers span) {
	until := time.Now().Add(turnFor)
	to := min(numbers.to, numbers.from+maxReorgDepth, t.latest.Number)
	for from := max(numbers.from, t.gap.linked); from <= to && time.Now().Before(until); from = t.gap.linked {
		end := min(from+linkBatch-1, to)
		count, err := t.link(ctx, t.reader, from, end, t.finalized)
		if err != nil && !errors.Is(err, context.Canceled) {
			t.log.DebugContext(ctx, "could not link a gap", "node", t.reader.node.label, "error", err)
		}
		if count == 0 { // another node may have them
			return
		}
		t.gap.linked = end + 1
	}
}
