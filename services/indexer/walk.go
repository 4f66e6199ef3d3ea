package indexer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

var (
	// errForked says that the block before is no longer the node's.
	errForked = errors.New("the chain has changed under the last block")
	errLacks  = errors.New("the node lacks this block, as a pruned one would")
)

// walk reads a stretch of one node's chain, several blocks ahead, and hands them over in order, each the child of the last.
type walk struct {
	ix     *Indexer
	reader *reader
	window int
	// isProbe has it read one block at a time until one has been read, where failure is likely.
	isProbe bool
	maxGap  uint64
	// next is the first number that has not been handed over or proved to have no block.
	next uint64
	// last is the block before next, if it is known.
	last *source.Header
	// to is the last number wanted, and latest the node's last. Blocks between them only prove that numbers were skipped.
	to, latest uint64
	// until is when to stop reading ahead.
	until time.Time
	// waiting, if set, is called around each wait for a block.
	waiting func(number uint64) (done func())
}

func (ix *Indexer) newWalk(r *reader, next, to, latest uint64, until time.Time) *walk {
	return &walk{
		ix: ix, reader: r, window: ix.family.Window, maxGap: ix.family.MaxGap,
		next: next, to: to, latest: latest, until: until,
	}
}

type blockRead struct {
	block source.Block
	err   error
}

func (w *walk) run(ctx context.Context, each func(source.Block) error) error {
	reading, stop := context.WithCancel(ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()

	var (
		ahead   []chan blockRead
		missing error // why the node gave no block at next
	)
	for number := w.next; ; number++ {
		for len(ahead) < w.window && (len(ahead) == 0 || !w.isProbe) {
			wanted := number + uint64(len(ahead))
			inGap := missing != nil && wanted-w.next <= w.maxGap
			if wanted > w.latest || !inGap && (missing != nil || wanted > w.to || time.Now().After(w.until)) {
				break
			}
			read := make(chan blockRead, 1)
			ahead = append(ahead, read)
			readers.Go(func() {
				block, err := w.ix.readBlock(reading, w.reader, wanted)
				read <- blockRead{block, err}
			})
		}
		switch {
		case len(ahead) == 0 && missing == nil:
			return nil
		case len(ahead) == 0 && number > w.latest:
			return fmt.Errorf("read block %d: %w: %w", w.next, rpc.ErrNotYet, missing)
		case len(ahead) == 0:
			return fmt.Errorf("read block %d: %w: %w", w.next, errLacks, missing)
		}

		read := w.await(number, ahead[0])
		ahead = ahead[1:]
		if errors.Is(read.err, source.ErrNoBlock) {
			if missing == nil {
				missing = read.err
			}
			continue
		}
		if read.err != nil {
			return fmt.Errorf("read block %d: %w", number, read.err)
		}
		if err := w.checkLink(ctx, read.block.Header, missing); err != nil {
			return fmt.Errorf("read block %d: %w", w.next, err)
		}
		if number > w.to {
			w.next = number
			return nil
		}
		if err := each(read.block); err != nil {
			return err
		}
		w.next, w.last, missing = number+1, new(read.block.Header), nil
		w.isProbe = false
	}
}

func (w *walk) await(number uint64, read chan blockRead) blockRead {
	if w.waiting != nil {
		defer w.waiting(number)()
	}
	return <-read
}

// checkLink returns nil if no block lies between the last one and this. Whatever a node says of a number that it has no
// block for, only the next block's parent proves that there never was one.
func (w *walk) checkLink(ctx context.Context, block source.Header, missing error) error {
	switch {
	case w.last != nil && block.Parent == w.last.Hash, w.last == nil && missing == nil:
		return nil
	case missing == nil:
		return errForked
	case block.ParentNumber != nil && *block.ParentNumber < w.next:
		if w.last != nil {
			return errForked
		}
		return nil
	case w.last != nil:
		now, err := w.reader.Header(ctx, w.last.Number)
		if err == nil && now.Hash != w.last.Hash {
			return errForked
		}
	default:
		parent, err := w.reader.byHash(ctx, block.Parent)
		if err == nil && parent.Number < w.next {
			return nil
		}
		before, err := w.reader.Header(ctx, max(w.next, 1)-1)
		if err == nil && before.Hash == block.Parent {
			return nil
		}
	}
	return fmt.Errorf("%w: block %d descends from one that it doesn't give: %w", errLacks, block.Number, missing)
}
