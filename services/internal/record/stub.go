package record

import (
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// stubDigestField stands beside a stub's item, where no receiver sees it.
const stubDigestField = "stub_digest"

// Stub returns the least record that says which transaction this is, in which block, and whether another record of it
// has the same addresses.
func (tx *Transaction) Stub() []byte {
	out := appendText(make([]byte, 0, 384), `{"item":{"chain_gid":`, tx.ChainGID)
	out = appendText(out, `,"txid":`, tx.Txid)
	out = append(tx.CreatedAt.AppendFormat(append(out, `,"created_at":"`...), time.RFC3339Nano), '"')
	out = appendText(out, `,"activity":[],"details":{"family":`, tx.Family)
	if tx.Block.Hash != "" {
		out = appendText(out, `,"block":{"block_hash":`, tx.Block.Hash)
		out = append(strconv.AppendUint(append(out, `,"block_height":`...), tx.Block.Height, 10), '}')
	}
	out = strconv.AppendUint(append(out, `}},"`+stubDigestField+`":`...), tx.AddressDigest(), 10)
	return append(out, '}')
}

// AddressDigest stands for the addresses of the activity, in any order. A stub has that of the record that it replaces.
func (tx *Transaction) AddressDigest() uint64 {
	if len(tx.Activity) == 0 {
		return tx.stubDigest
	}
	var sum uint64
	for i := range tx.Activity {
		sum += xxhash.Sum64String(tx.Activity[i].Address)
	}
	// Any JSON reader holds this many bits.
	return sum % (1 << 53)
}
