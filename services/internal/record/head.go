package record

import "time"

// The values of a head's read.
const (
	ReadAll      = "all"
	ReadNoTraces = "no_traces"
	ReadNone     = "none"
)

// Head is a record of POST /ingest/heads. Its hashes are in their one form.
type Head struct {
	ChainGID string
	Block
	ParentHash      string
	FinalizedHeight *uint64
	// BlockTime is zero if the head gave none.
	BlockTime time.Time
	Read      string
}

var headFields = []string{"chain_gid", "block_height", "block_hash", "parent_hash"}

// ParseHead checks a record. Whether its chain is known is the caller's to check.
func ParseHead(raw []byte) (*Head, error) {
	head := &Head{Read: ReadAll}
	err := Read(raw, func(r *Reader) error {
		return r.Object(headFields, func(name []byte) (err error) {
			switch string(name) {
			case "chain_gid":
				head.ChainGID, err = r.chainGID()
			case "parent_hash":
				head.ParentHash, err = r.hash()
			case "finalized_height":
				if !r.Null() {
					head.FinalizedHeight = new(uint64)
					*head.FinalizedHeight, err = r.Height()
				}
			case "block_time":
				if !r.Null() {
					head.BlockTime, err = r.Time()
				}
			case "read":
				if !r.Null() {
					head.Read, err = r.OneOf(ReadAll, ReadNoTraces, ReadNone)
				}
			default:
				err = head.readField(r, name)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if head.ParentHash == head.Hash {
		return nil, Invalid("parent_hash", "must differ from block_hash")
	}
	return head, nil
}

// OverstatesFinality reports whether the head calls a block above itself final, which is ignored.
func (h *Head) OverstatesFinality() bool {
	return h.FinalizedHeight != nil && *h.FinalizedHeight > h.Height
}
