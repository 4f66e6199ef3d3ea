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

// fullSearchEvery is how often a gap that keeps failing is searched for the end of a long range of skipped numbers.
const fullSearchEvery = 16

// fillFor bounds each part of a gapFill, so that other gaps don't wait long.
const fillFor = 10 * time.Second

// gapFill is one node's attempt at one gap.
type gapFill struct {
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
func (fill *gapFill) take(ctx context.Context) (err error) {
	fill.latest, err = fill.open(ctx, fill.reader)
	if err != nil {
		return err
	}
	finalized, err := fill.reader.Finalized(ctx)
	if err == nil {
		fill.finalized = &finalized
	}
	fill.span, fill.unplaced, err = fill.place(ctx)
	fill.isOpen = err == nil
	if err := cmp.Or(err, fill.unplaced); err != nil {
		return err
	}
	return fill.readUp(ctx, fill.span)
}

// salvage does what it can for a gap whose lowest block no node has read.
func (fill *gapFill) salvage(ctx context.Context) {
	err := fill.readDown(ctx, fill.span)
	if fill.published == 0 && fill.unplaced == nil && (err == nil || isOfBlock(ctx, err)) {
		fill.linkAcross(ctx, fill.span)
	}
}

func (fill *gapFill) place(ctx context.Context) (numbers span, unplaced, err error) {
	heights := span{fill.gap.next, fill.gap.to}
	if !fill.reader.isSlotted() {
		return heights, nil, nil
	}
	// The blocks around a gap have been read, which those in it may never be.
	numbers.to, err = fill.numberAt(ctx, heights.to+1)
	if err == nil {
		numbers.to--
	} else {
		numbers.to, err = fill.numberAt(ctx, heights.to)
		if err != nil {
			return numbers, nil, err
		}
	}
	if heights.from == 0 {
		return numbers, nil, nil
	}
	below, unplaced := fill.numberAt(ctx, heights.from-1)
	numbers.from = below + 1
	if unplaced != nil {
		numbers.from = numbers.to - (heights.to - heights.from)
	}
	return numbers, unplaced, nil
}

func (fill *gapFill) numberAt(ctx context.Context, height uint64) (uint64, error) {
	if number, known := fill.numbers.get(height); known {
		return number, nil
	}
	number, err := fill.reader.numberAt(ctx, height)
	if err != nil {
		return 0, fmt.Errorf("find the block at height %d: %w", height, err)
	}
	fill.numbers.put(source.Header{Number: number, Height: height})
	return number, nil
}

// read publishes the blocks with some numbers, and returns the first number that it has not dealt with.
func (fill *gapFill) read(ctx context.Context, numbers span, maxGap uint64, published func(source.Header)) (uint64, error) {
	if numbers.from > fill.latest.Number {
		return numbers.from, behind(numbers.from, fill.latest)
	}
	w := fill.newWalk(fill.reader, numbers.from, numbers.to, fill.latest.Number, fill.until)
	w.maxGap, w.isProbe = min(w.maxGap, maxGap), fill.published == 0
	err := w.run(ctx, func(block source.Block) error {
		if _, err := fill.publishBlock(ctx, block, fill.finalized); err != nil {
			return err
		}
		fill.published++
		published(block.Header)
		if fill.lag.Load() > yieldAtLag {
			w.until = time.Time{}
		}
		return nil
	})
	return w.next, err
}

func (fill *gapFill) readUp(ctx context.Context, numbers span) error {
	maxGap := uint64(probeGap)
	if fill.gap.failures%fullSearchEvery == 0 {
		maxGap = fill.family.MaxGap
	}
	fill.until = time.Now().Add(fillFor)
	advance := func(block source.Header) { fill.gap.next = block.Height + 1 }
	next, err := fill.read(ctx, numbers, maxGap, advance)
	if err != nil || next <= numbers.to || fill.gap.next > fill.gap.to {
		return err
	}
	// The last heights have no block, which only the head above them tells Chainbell.
	fill.until = time.Now().Add(fillFor)
	_, err = fill.read(ctx, span{next, next}, maxGap, advance)
	return err
}

// readDown reads ever longer ranges from the top, where a node that keeps only recent state can still trace. If that
// gives nothing it tries a block by chance, so that in time it finds every readable one.
func (fill *gapFill) readDown(ctx context.Context, numbers span) error {
	fill.until = time.Now().Add(fillFor)
	ignore := func(source.Header) {}
	for top, size := numbers.to, uint64(1); top > numbers.from && time.Now().Before(fill.until); {
		from := top + 1 - min(size, top-numbers.from)
		next, err := fill.read(ctx, span{from, top}, probeGap, ignore)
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
	if fill.published > 0 || numbers.size() < 3 {
		return nil
	}
	fill.until = time.Now().Add(fillFor)
	_, err := fill.read(ctx, span{numbers.from + 1 + rand.N(numbers.size()-2), numbers.to}, probeGap, ignore)
	return err
}

// linkAcross publishes the gap's bare heads, without which the deposits just below it would not be confirmed.
func (fill *gapFill) linkAcross(ctx context.Context, numbers span) {
	until := time.Now().Add(fillFor)
	to := min(numbers.to, numbers.from+maxReorgDepth, fill.latest.Number)
	for from := max(numbers.from, fill.gap.linked); from <= to && time.Now().Before(until); from = fill.gap.linked {
		end := min(from+linkBatch-1, to)
		count, err := fill.link(ctx, fill.reader, from, end, fill.finalized)
		if err != nil && !errors.Is(err, context.Canceled) {
			fill.log.DebugContext(ctx, "could not link a gap", "node", fill.reader.node.label, "error", err)
		}
		if count == 0 { // another node may have them
			return
		}
		fill.gap.linked = end + 1
	}
}
