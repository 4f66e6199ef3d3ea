package producer

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// answeringApplier says where its chain's blocks stand, for the checks of balances.
type answeringApplier struct {
	*chainApplier
	lease *lease.Lease
	// applying keeps an answer from telling of what is not yet stored.
	applying  sync.Mutex
	hasFailed bool
}

// answerBetweenSteps returns an applier that also answers questions until stop is called, if it is a chain's.
func answerBetweenSteps(logic applier, held *lease.Lease) (_ applier, stop func(), err error) {
	ofChain, isChain := logic.(*chainApplier)
	if !isChain {
		return logic, func() {}, nil
	}
	a := &answeringApplier{chainApplier: ofChain, lease: held}
	stop, err = request.Answer(a.Broker, broker.SubjectBlocks(a.gid), a.answer)
	return a, stop, err
}

func (a *answeringApplier) apply(ctx context.Context, batch []input) error {
	a.applying.Lock()
	defer a.applying.Unlock()
	err := a.chainApplier.apply(ctx, batch)
	a.hasFailed = err != nil
	return err
}

func (a *answeringApplier) answer(question *pb.BlocksQuestion) (proto.Message, error) {
	a.applying.Lock()
	defer a.applying.Unlock()
	if a.hasFailed || !a.lease.IsValid() {
		return nil, errors.New("the chain is passing to another producer")
	}
	answer := &pb.BlocksAnswer{Status: proto.CloneOf(a.status)}
	if a.status != nil && a.status.ConfirmedHeight != nil {
		answer.ConfirmedHash = a.state.HashAt(a.status.GetConfirmedHeight())
	}
	for _, b := range question.GetBlocks() {
		state := pb.BlockState_BLOCK_STATE_UNSPECIFIED
		blockState, isRemembered := a.state.StateOf(chain.Block{Hash: b.GetHash(), Height: b.GetHeight()})
		if isRemembered {
			state = blockStates[blockState]
		}
		answer.States = append(answer.States, state)
	}
	for _, at := range question.GetTimes() {
		answer.NextHeights = append(answer.NextHeights, a.state.HeightAfter(at))
	}
	return answer, nil
}
