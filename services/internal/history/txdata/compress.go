package txdata

import (
	"github.com/klauspost/compress/s2"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// compressor reuses its memory from one value to the next.
type compressor struct{ squeezed []byte }

func (c *compressor) bytes(plain []byte) []byte {
	c.squeezed = s2.Encode(c.squeezed[:cap(c.squeezed)], plain) //nolint:staticcheck // The broker links S2 already; its successor would be one more module.
	return append([]byte{}, c.squeezed...)
}

// Decompress reads the data of a stored record or part.
func Decompress(data []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, data)
	return plain, sqldb.Damaged(err)
}
