package evm

import (
	"cmp"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	selectorBytes        = 4
	transferSelector     = "a9059cbb" // transfer(address,uint256)
	transferFromSelector = "23b872dd" // transferFrom(address,address,uint256)

	zkSyncFromLayer1 label = "0xff"
)

// Executed is a transaction with what running it did.
type Executed struct {
	Transaction
	Index   int
	Receipt Receipt
	// Trace is nil without traces.
	Trace *Trace
}

func (e *Executed) succeeded() bool {
	if e.Receipt.Status == nil { // before Byzantium, only a trace tells
		return e.Trace == nil || !e.Trace.Failed
	}
	return *e.Receipt.Status == 1
}

// move is some of an asset changing hands.
type move struct {
	from, to Address
	amount   *big.Int
}

// record builds one transaction.
type record struct {
	source.Transaction
	chain  Chain
	sender Address
	// unclassified counts what looked like a transfer and gave no entry.
	unclassified int
}

func (c Chain) newRecord(tx Transaction, block *source.Header, unixSeconds uint64) *record {
	r := &record{Transaction: source.NewTransaction(c.GID, family.EVM, string(tx.Hash), block, unixSeconds), chain: c}
	r.sender = cmp.Or(tx.From, zeroAddress) // a system transaction may have none
	r.Item.Details.EVM = &ingest.EVM{FromAddress: string(r.sender)}
	if tx.To != "" {
		r.Item.Details.ToAddress = new(string(tx.To))
	}
	nonce := tx.nonce()
	if nonce != nil {
		r.Item.Details.Nonce = nonce
		r.Spends = []string{string(r.sender) + ":" + strconv.FormatUint(*nonce, 10)}
	}
	if tx.To != "" && tx.Value.Int().Sign() > 0 {
		r.Item.Details.Memo = source.Memo(tx.Input)
	}
	return r
}

// Decode turns a block into records. fungible holds the tokens among [Chain.Doubtful] that have decimals.
func (c Chain) Decode(block Block, txs []Executed, fungible map[string]ingest.Token) source.Block {
	out := source.Block{Header: block.link(), Transactions: make([]source.Transaction, 0, len(txs)+len(block.Withdrawals))}
	for i := range txs {
		r := c.mined(block.Header, &txs[i], fungible)
		out.Transactions = append(out.Transactions, r.Transaction)
		out.Unclassified += r.unclassified
	}
	for _, w := range block.Withdrawals {
		switch {
		case w.Gwei != nil && w.Gwei.Int().Sign() == 0:
		// Gnosis pays these in a token and not in its coin, and Berachain gives its issuance one index in every block.
		case c.id == 100 || c.id == 10200 || w.Index == math.MaxUint64 || w.Address == "" || w.Gwei == nil:
			out.Unclassified++
		default:
			txid := "withdrawal-" + strconv.FormatUint(uint64(w.Index), 10)
			tx := source.NewTransaction(c.GID, family.EVM, txid, &out.Header, uint64(block.Timestamp))
			tx.In("withdrawal", c.native.GID, string(w.Address), new(big.Int).Mul(w.Gwei.Int(), big.NewInt(1e9)).String())
			out.Transactions = append(out.Transactions, tx)
		}
	}
	return out
}

func (h Header) link() source.Header {
	return source.Header{
		Number: uint64(h.Number), Height: uint64(h.Number), Hash: string(h.Hash), Parent: string(h.ParentHash),
		Time: source.BlockTime(uint64(h.Timestamp)),
	}
}

func (c Chain) mined(block Header, tx *Executed, fungible map[string]ingest.Token) *record {
	r := c.newRecord(tx.Transaction, new(block.link()), uint64(block.Timestamp))
	details := &r.Item.Details
	details.IsSuccess = tx.succeeded()
	details.TransactionIndex, details.GasUsed = new(uint64(tx.Index)), new(uint64(tx.Receipt.GasUsed))
	bySystem, rebate := tx.systemMoves()
	logs := r.payFee(tx, rebate)

	mint := tx.Mint
	if details.IsSuccess && (tx.Type == arbitrumDeposit || tx.Type == arbitrumRetry) {
		mint = tx.Value // it comes from layer 1, which no field says
	}
	r.coin(source.NativeTransfer, move{zeroAddress, r.sender, mint.Int()}) // a deposit mints even if its call then fails
	if mint != nil {                                                       // its nonce is not the sender's choice
		r.Spends = nil
		details.Nonce = nil
	}
	if details.IsSuccess {
		inner, logs := r.coinMoves(tx, logs)
		approvals := r.tokenLogs(logs, fungible)
		// A new kind goes last, so that a block that is read again keeps the others' event_index.
		for _, log := range approvals {
			m, _ := log.erc20(approvalTopic)
			r.Event("approval", "approve", c.tokenGID(log.Address), string(m.from), string(m.to), m.amount.String())
		}
		r.nftLogs(logs)
		for _, m := range inner {
			r.coin(source.InternalTransfer, m)
		}
		r.wrapLogs(logs)
	}
	for _, m := range bySystem {
		r.coin(source.InternalTransfer, m)
	}
	if details.Nonce != nil {
		r.involveSender()
	}
	return r
}

// involveSender gives a sender who has no entry, as when a sponsor pays, a fee of zero. Only an entry takes a record to
// a project, which must learn that the nonce is used.
func (r *record) involveSender() {
	isSenders := func(entry ingest.Activity) bool { return entry.Address == string(r.sender) }
	if !slices.ContainsFunc(r.Item.Activity, isSenders) {
		r.Out(source.Fee, cmp.Or(r.Item.Details.FeeAssetGID, r.chain.native.GID), string(r.sender), "0")
	}
}

// Pending decodes what a mempool transaction says it will move. ERC-721 has the same transferFrom call as ERC-20,
// so for that one mayBeNFT is true, and the entries stand only if the contract proves to have decimals.
func (c Chain) Pending(tx Transaction, seenAt time.Time) (_ source.Transaction, mayBeNFT bool) {
	r := c.newRecord(tx, nil, uint64(seenAt.Unix()))
	r.coin(source.NativeTransfer, move{r.sender, tx.To, tx.Value.Int()})

	if tx.To != "" && tx.Value.Int().Sign() == 0 && len(tx.Input) > selectorBytes && !c.mirrorsCoin(tx.To) {
		selector, args := hex.EncodeToString(tx.Input[:selectorBytes]), Data(tx.Input[selectorBytes:])
		switch {
		case selector == transferSelector && len(args) >= 2*wordBytes:
			r.token(tx.To, move{r.sender, args.word(0).address(), args.word(1).number()})
		case selector == transferFromSelector && len(args) >= 3*wordBytes:
			r.token(tx.To, move{args.word(0).address(), args.word(1).address(), args.word(2).number()})
			mayBeNFT = true
		}
	}
	return r.Transaction, mayBeNFT
}

// coin skips a value of zero, which is every plain contract call.
func (r *record) coin(kind string, m move) {
	if m.amount.Sign() > 0 {
		r.Transfer(kind, r.chain.native.GID, string(m.from), string(m.to), m.amount.String())
	}
}

func (r *record) token(contract Address, m move) {
	r.Transfer(source.TokenTransfer, r.chain.tokenGID(contract), string(m.from), string(m.to), m.amount.String())
}
