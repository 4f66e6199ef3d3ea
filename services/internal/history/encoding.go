package history

import (
	"fmt"

	"github.com/klauspost/compress/s2"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// compressor reuses its memory from one value to the next.
type compressor struct{ squeezed []byte }

func (c *compressor) bytes(plain []byte) []byte {
	c.squeezed = s2.Encode(c.squeezed[:cap(c.squeezed)], plain) //nolint:staticcheck // The broker links S2 already; its successor would be one more module.
	return append([]byte{}, c.squeezed...)
}

func decompress(data []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, data)
	return plain, sqldb.Damaged(err)
}

func decodeFacts(data []byte) (*hpb.Transaction, error) {
	facts := &hpb.Transaction{}
	if err := sqldb.Decode(data, facts); err != nil {
		return nil, err
	}
	if int(facts.GetShown()) >= len(facts.GetVersions()) {
		return nil, fmt.Errorf("%w: a transaction has no facts", sqldb.ErrDamaged)
	}
	return facts, nil
}
