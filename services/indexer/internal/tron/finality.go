package tron

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// solidProducers is how many of the 27 producers must have built on a block before it can't be replaced.
	solidProducers = 19
	// maxUnsolid bounds the search for them. It is several rounds, in each of which every producer has a slot.
	maxUnsolid = 128
	// solidityRetry is how long /walletsolidity is left alone after it has failed.
	solidityRetry = time.Minute
)

// signedHeader is a header with the producer that signed it, if the node says.
type signedHeader struct {
	source.Header
	producer address
}

// Finalized asks /walletsolidity, which java-tron serves on another port, and else counts producers as the node does.
func (s *node) Finalized(ctx context.Context) (source.Header, error) {
	if s.noSolidity.Remaining() <= 0 {
		solid, err := s.header(ctx, "/walletsolidity", nil)
		if err == nil || errors.Is(err, rpc.ErrRateLimited) {
			return solid.Header, err
		}
		s.noSolidity.Extend(solidityRetry)
	}
	return s.solidByProducers(ctx)
}

// solidByProducers goes down from the tip to the block of the nineteenth different producer.
func (s *node) solidByProducers(ctx context.Context) (source.Header, error) {
	header, err := s.header(ctx, "/wallet", nil)
	producers := map[address]bool{}
	for depth := 0; err == nil; depth++ {
		if header.producer != "" {
			producers[header.producer] = true
		}
		if len(producers) == solidProducers {
			return header.Header, nil
		}
		if header.Number <= 1 || depth == maxUnsolid {
			return s.noneSolid()
		}
		header, err = s.parent(ctx, header.Header)
	}
	return source.Header{}, err
}

// noneSolid still gives a finality where depth alone must not confirm: that of the genesis block.
func (s *node) noneSolid() (source.Header, error) {
	if s.chain.Load().AlsoNeedsFinality {
		return source.Header{}, nil
	}
	return source.Header{}, fmt.Errorf("the last blocks have fewer than %d producers: %w", solidProducers, rpc.ErrNotYet)
}

func (s *node) parent(ctx context.Context, child source.Header) (signedHeader, error) {
	s.mu.Lock()
	parent, isKnown := s.headers.Get(child.Parent)
	s.mu.Unlock()
	if isKnown {
		return parent, nil
	}
	parent, err := s.header(ctx, "/wallet", new(child.Number-1))
	if err == nil && parent.Hash != child.Parent {
		err = fmt.Errorf("block %d changed while it was read: %w", parent.Number, rpc.ErrNotYet)
	}
	return parent, err
}
