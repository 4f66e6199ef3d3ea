package harness

import (
	"cmp"
	"fmt"
	"time"
)

// Ethereum is a built-in chain.
const Ethereum = "eip155:1"

// Address is the nth made-up EVM address.
func Address(n int) string { return fmt.Sprintf("0xadd%037x", n) }

// Txid is the nth made-up txid.
func Txid(n int) string { return fmt.Sprintf("0xfee%061x", n) }

// Block is a made-up block. Blocks of different branches have different hashes.
type Block struct {
	Height int
	Branch string
}

// Hash is the block's hash.
func (b Block) Hash() string { return fmt.Sprintf("0xb%x%060x", b.Branch, b.Height) }

// Head is the block's head on Ethereum, as a child of the block below it on a branch.
func (b Block) Head(parentBranch string) string {
	return fmt.Sprintf(
		`{"chain_gid":%q,"block_height":%d,"block_hash":%q,"parent_hash":%q}`,
		Ethereum,
		b.Height,
		b.Hash(),
		Block{b.Height - 1, parentBranch}.Hash(),
	)
}

// Heads returns the heads of a branch from one height to another.
func Heads(branch string, from, to int) []string {
	var heads []string
	for height := from; height <= to; height++ {
		heads = append(heads, Block{height, branch}.Head(branch))
	}
	return heads
}

// Tx is a made-up deposit of 1 wei. The zero values give an Ethereum transaction of this moment, in the mempool.
type Tx struct {
	Txid, Address string
	Block         Block
	Chain, Family string
	CreatedAt     time.Time
	// Extra holds further members of the item, each followed by a comma.
	Extra string
}

// Deposit is the nth transaction, to an address, in block 100.
func Deposit(n int, address string) string {
	return Tx{Txid: Txid(n), Address: address, Block: Block{Height: 100}}.String()
}

// Deposits are the transactions from first up to, but without, end.
func Deposits(first, end int, address string) []string {
	var records []string
	for n := first; n < end; n++ {
		records = append(records, Deposit(n, address))
	}
	return records
}

// String is the ingest record.
func (tx Tx) String() string {
	chain := cmp.Or(tx.Chain, Ethereum)
	at := cmp.Or(tx.CreatedAt, time.Now()).UTC().Format(time.RFC3339Nano)
	block := ""
	if tx.Block.Height > 0 {
		block = fmt.Sprintf(`,"block":{"block_hash":%q,"block_height":%d}`, tx.Block.Hash(), tx.Block.Height)
	}
	return fmt.Sprintf(`{"item":{%s"chain_gid":%q,"txid":%q,"created_at":%q,"activity":[{"chain_gid":%[2]q,"txid":%[3]q,"address":%[5]q,`+
		`"asset_gid":"%[2]s/slip44:60","direction":"in","delta":{"base":"1"},"created_at":%[4]q,"entry_kind":"native_transfer"}],`+
		`"details":{"family":%[6]q,"events":[],"is_success":true,"fee":{"base":"0"}%[7]s}}}`,
		tx.Extra, chain, tx.Txid, at, tx.Address, cmp.Or(tx.Family, "evm"), block)
}
