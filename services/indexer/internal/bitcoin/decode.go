package bitcoin

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// Header is what getblockheader and getblock have in common.
type Header struct {
	Hash   string `json:"hash"`
	Parent string `json:"previousblockhash"`
	Height uint64 `json:"height"`
	Time   uint64 `json:"time"`
	Count  int    `json:"nTx"`
}

// Block is getblock's answer with verbosity 2 or 3.
type Block struct {
	Header
	Transactions []Transaction `json:"tx"`
	// RawTx is where btcd puts them.
	RawTx []Transaction `json:"rawtx"`
}

// Transaction is also getrawtransaction's answer.
type Transaction struct {
	TxID      string   `json:"txid"`
	Inputs    []Input  `json:"vin"`
	Outputs   []Output `json:"vout"`
	BlockHash string   `json:"blockhash"`
}

// Input spends an output, which only verbosity 3 gives.
type Input struct {
	Coinbase *string `json:"coinbase"`
	TxID     string  `json:"txid"`
	Vout     uint32  `json:"vout"`
	Prevout  *Output `json:"prevout"`
	// Litecoin's confidential inputs and outputs show neither an amount nor an address.
	IsMWEB bool `json:"ismweb"`
}

// Output pays to a script.
type Output struct {
	Value  *satoshis `json:"value"`
	N      uint32    `json:"n"`
	IsMWEB bool      `json:"ismweb"`
	Script struct {
		Hex     string `json:"hex"`
		Type    string `json:"type"`
		Address string `json:"address"`
		// Addresses is from before Bitcoin Core 22.
		Addresses []string `json:"addresses"`
	} `json:"scriptPubKey"`
}

// satoshis is read from the digits of an amount in coins, never through a float.
type satoshis uint64

func (s *satoshis) UnmarshalJSON(number []byte) error {
	text := string(number)
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) <= decimals {
		n, err := strconv.ParseUint(whole+fraction+"00000000"[len(fraction):], 10, 63)
		if err == nil {
			*s = satoshis(n)
			return nil
		}
	}
	// btcd writes exponents. A long one would take for ever to expand.
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(exponent) <= 3 && len(text) <= 40 {
		if coins, ok := new(big.Rat).SetString(text); ok {
			n := coins.Mul(coins, big.NewRat(1e8, 1))
			if n.IsInt() && n.Sign() >= 0 && n.Num().IsInt64() {
				*s = satoshis(n.Num().Int64())
				return nil
			}
		}
	}
	return fmt.Errorf("%.40s is not an amount in whole satoshis", text)
}

func (s satoshis) String() string { return strconv.FormatUint(uint64(s), 10) }

func (h Header) link() source.Header {
	parent := h.Parent
	if parent == "" { // the genesis block
		parent = strings.Repeat("0", 64)
	}
	return source.Header{Number: h.Height, Height: h.Height, Hash: h.Hash, Parent: parent, Time: source.BlockTime(h.Time)}
}

func (in *Input) spendsOutput() bool { return in.Coinbase == nil && !in.IsMWEB }

// Decode turns a block, each of whose inputs has its Prevout, into records.
func (c *Chain) Decode(block Block, withSpends bool) source.Block {
	out := source.Block{Header: block.link(), Transactions: make([]source.Transaction, len(block.Transactions))}
	for i := range block.Transactions {
		out.Transactions[i] = c.decode(&block.Transactions[i], &out.Header, block.Time, withSpends)
	}
	return out
}

func (c *Chain) decode(tx *Transaction, block *source.Header, unixSeconds uint64, withSpends bool) source.Transaction {
	r := source.NewTransaction(c.GID, family.Bitcoin, tx.TxID, block, unixSeconds)
	r.Item.Activity = make([]ingest.Activity, 0, len(tx.Inputs)+len(tx.Outputs))
	isCoinbase := len(tx.Inputs) > 0 && tx.Inputs[0].Coinbase != nil
	r.Item.Details.IsCoinbase = &isCoinbase
	r.Item.Details.Memo = tx.memo()
	var spent, paid satoshis
	for i := range tx.Inputs {
		in := &tx.Inputs[i]
		if in.spendsOutput() {
			spent += *in.Prevout.Value
			entry := r.Out(source.NativeTransfer, c.Coin.GID, c.address(in.Prevout), in.Prevout.Value.String())
			entry.Spend = in.TxID + ":" + strconv.FormatUint(uint64(in.Vout), 10)
			if withSpends {
				r.Spends = append(r.Spends, entry.Spend)
			}
		}
	}
	for i := range tx.Outputs {
		out := &tx.Outputs[i]
		if !out.IsMWEB && (*out.Value > 0 || out.Script.Type != "nulldata") {
			paid += *out.Value
			r.In(source.NativeTransfer, c.Coin.GID, c.address(out), out.Value.String()).Vout = new(out.N)
		}
	}
	r.Item.Details.Fee.Base = (spent - min(paid, spent)).String()
	r.Describe(c.Coin.GID, c.tokens)
	return r
}
