package record

// Drop is a record of POST /ingest/drops. Its txids are in their one form.
type Drop struct {
	ChainGID, Txid string
	// ReplacedBy is empty for a transaction that was evicted.
	ReplacedBy string
}

var dropFields = []string{"chain_gid", "txid"}

// ParseDrop checks a record. Whether its chain is known is the caller's to check.
func ParseDrop(raw []byte) (*Drop, error) {
	drop := &Drop{}
	err := Read(raw, func(r *Reader) error {
		return r.Object(dropFields, func(name []byte) (err error) {
			switch string(name) {
			case "chain_gid":
				drop.ChainGID, err = r.chainGID()
			case "txid":
				drop.Txid, err = r.hash()
			case "replaced_by":
				if !r.Null() {
					drop.ReplacedBy, err = r.hash()
				}
			default:
				err = r.Skip()
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if drop.ReplacedBy == drop.Txid {
		return nil, Invalid("replaced_by", "must differ from txid")
	}
	return drop, nil
}
