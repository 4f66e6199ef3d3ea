package balances

import (
	"context"
	"errors"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/request"
)

const (
	watchEvery = 500 * time.Millisecond
	// askedBlocks bounds one question to a producer.
	askedBlocks = 1000
	// fillingFor is how long an unread gap may stand still before it no longer holds the checking up.
	fillingFor = 2 * time.Minute
)

// Watch compares the readings whose blocks are confirmed and follows differences up, until ctx ends. Several replicas may
// run it at once.
func (a *API) Watch(ctx context.Context) {
	a.Broker.Every(ctx, watchEvery, "check the balances", func(ctx context.Context) error {
		return errors.Join(a.compare(ctx, func(string) bool { return true }), a.followUp(ctx))
	})
}

func confirmedHeight(status *pb.ChainStatus) int64 {
	if status == nil || status.ConfirmedHeight == nil {
		return ledger.NoHeight
	}
	return int64(status.GetConfirmedHeight())
}

// isFillingGap reports whether an indexer is reading blocks behind the tip, as after a stop. Until it is done, balances
// differ for a known reason.
func isFillingGap(status *pb.ChainStatus, now time.Time) bool {
	return len(chainstatus.Unread(status)) > 0 && now.Sub(time.Unix(0, status.GetUnreadSince())) < fillingFor
}

// askProducer waits out a change of the chain's owner.
func (a *API) askProducer(ctx context.Context, chainGID string, question *pb.BlocksQuestion) (answer *pb.BlocksAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, longWait)
	defer cancel()
	err = a.Broker.Retry(ctx, "ask where a chain's blocks stand", func() error {
		answer, err = request.AskProducer(ctx, a.Broker, chainGID, question)
		return err
	})
	return answer, err
}

// awaitRecorder waits for the history to hold every fact that the producers have published.
func (a *API) awaitRecorder(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longWait)
	defer cancel()
	return a.Broker.Await(ctx, broker.QueueRecordBatches)
}

// compare deals with the readings that wait on some chains.
func (a *API) compare(ctx context.Context, isWanted func(chainGID string) bool) error {
	all, err := a.History.Balances.ReadingBlocks(ctx)
	ofChain := map[string][]balances.ReadingBlock{}
	for _, block := range all {
		if isWanted(block.ChainGID) {
			ofChain[block.ChainGID] = append(ofChain[block.ChainGID], block)
		}
	}
	for chainGID, blocks := range ofChain {
		for len(blocks) > 0 {
			some := blocks[:min(len(blocks), askedBlocks)]
			blocks = blocks[len(some):]
			err = errors.Join(err, a.compareAt(ctx, chainGID, some))
		}
	}
	return err
}

func (a *API) compareAt(ctx context.Context, chainGID string, blocks []balances.ReadingBlock) error {
	question := &pb.BlocksQuestion{}
	for _, block := range blocks {
		question.Blocks = append(question.Blocks, &pb.Block{Hash: block.Hash, Height: uint64(block.Height)})
	}
	answer, err := a.askProducer(ctx, chainGID, question)
	if err != nil {
		return err
	}
	var confirmed []balances.ReadingBlock
	for i, state := range answer.GetStates() {
		block := blocks[i]
		// Above the confirmed height, a block that the chain lacks may be on a branch that is about to win.
		isPassed := block.Height <= confirmedHeight(answer.GetStatus())
		switch {
		case state == pb.BlockState_BLOCK_STATE_CONFIRMED:
			confirmed = append(confirmed, block)
		case state != pb.BlockState_BLOCK_STATE_INCLUDED && isPassed, time.Since(block.ReadAt) > balances.ReadingLife:
			if err := a.History.Balances.DropReadings(ctx, block, time.Now()); err != nil {
				return err
			}
		}
	}
	if len(confirmed) == 0 {
		return nil
	}
	if err := errors.Join(a.awaitRecorder(ctx), a.Catalog.Sync(ctx)); err != nil {
		return err
	}
	audience, err := a.trackedOn(ctx, chainGID)
	if err != nil {
		return err
	}
	for _, block := range confirmed {
		done, err := a.History.Balances.CompareReadings(ctx, block, audience, time.Now())
		countLookups(ctx, chainGID, string(ledger.BalanceAgrees), int(done.Agree))
		countLookups(ctx, chainGID, string(ledger.BalanceDiffers), int(done.Differ))
		if err != nil {
			return err
		}
	}
	return nil
}
