package tron

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	// idDigits is how much of the end of the genesis block's id names a chain.
	idDigits         = 8
	rememberedBlocks = 512
)

// Family reads java-tron's HTTP API.
var Family = source.Family{Window: 8, MaxInFlight: 16, Sources: func(opts source.Options) func(*rpc.Client) source.Source {
	tokens := token.NewCache(opts.Log)
	return func(client *rpc.Client) source.Source {
		return &node{
			client: client, opts: opts, tokens: tokens,
			headers: source.Recent[string, signedHeader]{Limit: rememberedBlocks},
			calls:   source.Recent[uint64, calls]{Limit: rememberedBlocks},
		}
	}
}}

type node struct {
	client *rpc.Client
	opts   source.Options
	tokens *token.Cache
	chain  atomic.Pointer[family.Chain]
	// These are set for a node that is too old to give a block without its transactions, that doesn't serve
	// /walletsolidity, and that runs no contract for a caller.
	noHeaders, noSolidity, noConstants rpc.Pause

	mu sync.Mutex
	// headers are by hash, and calls by number.
	headers source.Recent[string, signedHeader]
	calls   source.Recent[uint64, calls]
}

type byNumber struct {
	Number uint64 `json:"num"`
}

func (s *node) Chain(ctx context.Context) (source.Chain, error) {
	genesis, err := s.Header(ctx, 0)
	if err != nil {
		return source.Chain{}, err
	}
	id := genesis.Hash[max(len(genesis.Hash)-idDigits, 0):]
	chain := family.ChainOf("tron:0x" + id)
	s.chain.Store(&chain)
	return source.NewChain(chain, "tron "+id, "trx"+id), nil
}

// CheckSynced goes by the node's peers. It thinks that it may be behind any new one, so it takes most of them.
func (s *node) CheckSynced(ctx context.Context) error {
	info, err := rpc.Post[struct {
		Tip   string `json:"block"`
		Peers []struct {
			IsAhead bool `json:"needSyncFromPeer"`
		} `json:"peerList"`
	}](ctx, s.client, "/wallet/getnodeinfo", struct{}{})
	if errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet) {
		return nil
	}
	if err != nil {
		return err
	}
	ahead := 0
	for _, peer := range info.Peers {
		if peer.IsAhead {
			ahead++
		}
	}
	// One that has only just started has no peers to say so.
	if 2*ahead > len(info.Peers) || strings.HasPrefix(info.Tip, "Num:0,") {
		return source.ErrSyncing
	}
	return nil
}

func (s *node) Latest(ctx context.Context) (source.Header, error) {
	header, err := s.header(ctx, "/wallet", nil)
	return header.Header, err
}

func (s *node) Header(ctx context.Context, number uint64) (source.Header, error) {
	header, err := s.header(ctx, "/wallet", &number)
	return header.Header, noBlock(err)
}

// header takes nil for the newest block.
func (s *node) header(ctx context.Context, api string, number *uint64) (signedHeader, error) {
	if s.noHeaders.Remaining() <= 0 {
		request := struct {
			Number string `json:"id_or_num,omitempty"`
			Detail bool   `json:"detail"`
		}{}
		if number != nil {
			request.Number = strconv.FormatUint(*number, 10)
		}
		block, err := s.block(ctx, api+"/getblock", request, number)
		if !errors.Is(err, rpc.ErrRefused) && !errors.Is(err, rpc.ErrNotYet) {
			return block.signed(), err
		}
	}
	path := api + "/getnowblock"
	request := any(struct{}{})
	if number != nil {
		path, request = api+"/getblockbynum", byNumber{*number}
	}
	block, err := s.block(ctx, path, request, number)
	if err == nil && s.noHeaders.Remaining() <= 0 {
		s.noHeaders.Extend(time.Minute)
	}
	return block.signed(), err
}

func (b *Block) signed() signedHeader { return signedHeader{b.link(), b.Header.Raw.Producer} }

func (s *node) block(ctx context.Context, path string, request any, number *uint64) (Block, error) {
	block, err := rpc.Post[Block](ctx, s.client, path, request)
	raw := block.Header.Raw
	switch {
	case err != nil:
		return block, err
	case block.ID == "" || number != nil && raw.Number != *number:
		return block, fmt.Errorf("%s gave another block: %w", path, rpc.ErrNotYet)
	case raw.Number > 0 && raw.Parent == "" && number == nil:
		return block, nil // of the newest block, the number is enough
	case raw.Number > 0 && raw.Parent == "":
		return block, fmt.Errorf("%s left out the block's parent: %w", path, rpc.ErrNotYet)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.headers.Put(block.ID, block.signed())
	return block, nil
}

func (s *node) infos(ctx context.Context, number uint64) ([]Info, error) {
	return rpc.Post[[]Info](ctx, s.client, "/wallet/gettransactioninfobyblocknum", byNumber{number})
}

func noBlock(err error) error {
	switch {
	case errors.Is(err, rpc.ErrNotYet):
		return fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	case err != nil && rpc.Says(err.Error(), "lite fullnode"):
		return fmt.Errorf("%w, or needs node.openHistoryQueryWhenLiteFN: %w", source.ErrPruned, err)
	}
	return err
}

func (s *node) HeaderByHash(ctx context.Context, hash string) (source.Header, error) {
	block, err := s.block(ctx, "/wallet/getblockbyid", map[string]string{"value": hash}, nil)
	if errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet) {
		err = fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	}
	return block.link(), err
}

func (s *node) Block(ctx context.Context, number uint64) (source.Block, error) {
	block, err := s.block(ctx, "/wallet/getblockbynum", byNumber{number}, &number)
	if err != nil {
		return source.Block{}, noBlock(err)
	}
	if number > 0 && block.Header.Raw.Milliseconds == 0 {
		return source.Block{}, fmt.Errorf("the node left out the block's time: %w", rpc.ErrNotYet)
	}
	var infos []Info
	if number == 0 { // its transactions never ran
		block.Transactions = nil
	} else {
		infos, err = s.infos(ctx, number)
		// Some versions answer {} for an empty block.
		if err != nil && (len(block.Transactions) > 0 || !errors.Is(err, rpc.ErrNotYet)) {
			return source.Block{}, err
		}
	}
	// An outcome names its block only by number and time, and a rival block has another time.
	if len(infos) > 0 && infos[0].Milliseconds != block.Header.Raw.Milliseconds {
		now, err := s.Header(ctx, number)
		if err != nil || now.Hash != block.ID {
			return source.Block{}, fmt.Errorf("the block changed while it was read: %w", rpc.ErrNotYet)
		}
	}
	chain := s.chain.Load()
	decoded, err := Decode(chain, &block, infos)
	if err == nil && !s.opts.NoTraces {
		err = s.checkInternal(ctx, number, countCalls(infos))
	}
	if err != nil {
		return source.Block{}, err
	}
	decoded.Untraced = s.opts.NoTraces
	s.tokens.Describe(ctx, s.call, tokenPrefix(chain.GID), source.Token(chain.Coin), decoded.Transactions)
	return decoded, nil
}

func (s *node) Locate(ctx context.Context, txid string) (uint64, error) {
	var id data
	txid = strings.TrimPrefix(txid, "0x")
	if id.UnmarshalText([]byte(txid)) != nil || len(id) != wordBytes {
		return 0, source.ErrNoTransaction
	}
	info, err := rpc.Post[Info](ctx, s.client, "/wallet/gettransactioninfobyid", map[string]string{"value": txid})
	if errors.Is(err, rpc.ErrNotYet) {
		return 0, source.ErrNoTransaction
	}
	return info.BlockNumber, noBlock(err)
}

var errNoConstants = errors.New("the node runs no contract for a caller: set vm.supportConstant = true")

func (s *node) call(ctx context.Context, contract string, getter token.Getter) ([]byte, error) {
	return s.callWith(ctx, "/wallet", address(contract), getter.Signature, "")
}

// callWith runs a contract's function with arguments in hex, on the state under /wallet or /walletsolidity.
func (s *node) callWith(ctx context.Context, api string, contract address, signature, arguments string) ([]byte, error) {
	if s.noConstants.Remaining() > 0 {
		return nil, errNoConstants
	}
	answer, err := rpc.Post[struct {
		Results []data `json:"constant_result"`
		Outcome struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"result"`
	}](ctx, s.client, api+"/triggerconstantcontract", map[string]string{
		"owner_address": zeroAddress.hex(), "contract_address": contract.hex(),
		"function_selector": signature, "parameter": arguments,
	})
	// The message is in hex, unless a proxy has asked for text.
	decoded, _ := hex.DecodeString(answer.Outcome.Message)
	message := fmt.Sprint(string(decoded), answer.Outcome.Message, err)
	switch {
	case len(answer.Results) == 0 && rpc.Says(message, "not support constant"):
		s.noConstants.Extend(time.Minute)
		return nil, errNoConstants
	case err != nil:
		return nil, err
	case len(answer.Results) == 0 || answer.Outcome.Code != "" && answer.Outcome.Code != "SUCCESS" || answer.Outcome.Message != "":
		return nil, rpc.ErrReverted
	}
	return answer.Results[0], nil
}
