package demo

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
)

const ethereum = "eip155:1"

var (
	ether  = ingest.Token{GID: ethereum + "/slip44:60", Symbol: "ETH", Name: "Ether", Decimals: 18}
	dollar = ingest.Token{
		GID:      ethereum + "/erc20:0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48",
		Symbol:   "USDC",
		Name:     "USD Coin",
		Decimals: 6,
	}

	// wallets are the labels of the tracked addresses, each of which is made from its label.
	wallets = []string{
		"Customer 101", "Customer 102", "Customer 103", "Customer 104", "Customer 105",
		"Merchant 1042", "Merchant 1187", "Hot wallet", "Payroll", "Treasury",
	}
)

func hash(of ...any) string       { return fmt.Sprintf("0x%x", sha256.Sum256(fmt.Append(nil, of...))) }
func address(label string) string { return hash("address", label)[:42] }

// transfer is a made-up payment to or from a wallet.
type transfer struct {
	serial     int
	wallet     string
	outgoing   bool
	token      ingest.Token
	hundredths int64
}

// chain makes up blocks.
type chain struct{ height uint64 }

// mine returns the next block's transactions and then its head.
func (c *chain) mine(transfers ...transfer) []ingest.Record {
	c.height++
	block := &ingest.Block{Hash: hash("block", c.height), Height: c.height}
	var records []ingest.Record
	for _, t := range transfers {
		records = append(records, t.record(block))
	}
	return append(records, ingest.Head{
		ChainGID:        ethereum,
		BlockHeight:     c.height,
		BlockHash:       block.Hash,
		ParentHash:      hash("block", c.height-1),
		FinalizedHeight: new(c.height - 64),
	})
}

// record is in the mempool if block is nil.
func (t transfer) record(block *ingest.Block) ingest.Transaction {
	txid := hash("transaction", t.serial)
	now := time.Now().UTC().Truncate(time.Second)
	from := address(strconv.Itoa(t.serial))
	to := address(t.wallet)
	if t.outgoing {
		from, to = to, from
	}
	kind := "token_transfer"
	if t.token == ether {
		kind = "native_transfer"
	}
	entry := func(address, direction string, hundredths int64) ingest.Activity {
		return ingest.Activity{
			ChainGID: ethereum, TxID: txid, Address: address, AssetGID: t.token.GID,
			Direction: direction, Delta: amount(t.token, hundredths), CreatedAt: now, EntryKind: kind,
		}
	}
	return ingest.Transaction{
		Item: ingest.Item{
			ChainGID: ethereum, TxID: txid, CreatedAt: now,
			Activity: []ingest.Activity{entry(from, "out", -t.hundredths), entry(to, "in", t.hundredths)},
			Details: ingest.Details{
				Family: "evm", IsSuccess: true, Block: block, Fee: ingest.Amount{Base: "420000000000000", Formatted: "0.00042"},
				Events: []ingest.TransactionEvent{
					{
						Kind:        "transfer",
						Operation:   "transfer",
						AssetGID:    t.token.GID,
						Amount:      amount(t.token, t.hundredths),
						FromAddress: from,
						ToAddress:   to,
					},
				},
			},
		},
		References: ingest.References{Tokens: map[string]ingest.Token{t.token.GID: t.token}},
	}
}

func amount(token ingest.Token, hundredths int64) ingest.Amount {
	base := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(token.Decimals-2)), nil)
	return ingest.Amount{Base: base.Mul(base, big.NewInt(hundredths)).String(), Formatted: big.NewRat(hundredths, 100).FloatString(2)}
}
