package bitcoin

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	opReturnHex = "6a"
	// These are followed by the length of their data, in 1, 2 and 4 bytes.
	opPushData1, opPushData4 = 0x4c, 0x4e
)

// memo joins the texts of the OP_RETURN outputs.
func (tx *Transaction) memo() string {
	var texts []string
	for i := range tx.Outputs {
		rest, isData := strings.CutPrefix(tx.Outputs[i].Script.Hex, opReturnHex)
		if !isData {
			continue
		}
		script, _ := hex.DecodeString(rest) // a script that is cut short pushes nothing
		text := source.Memo(pushed(script))
		if text != "" {
			texts = append(texts, text)
		}
	}
	return source.Memo([]byte(strings.Join(texts, "; ")))
}

// pushed returns all the data of a script that only pushes data, and nil for any other.
func pushed(script []byte) (data []byte) {
	for len(script) > 0 {
		op := script[0]
		script = script[1:]
		if op > opPushData4 {
			return nil
		}
		size := uint64(op)
		if op >= opPushData1 {
			var length [4]byte
			script = script[copy(length[:1<<(op-opPushData1)], script):]
			size = uint64(binary.LittleEndian.Uint32(length[:]))
		}
		if size > uint64(len(script)) {
			return nil
		}
		data = append(data, script[:size]...)
		script = script[size:]
	}
	return data
}
