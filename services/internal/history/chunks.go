package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Bulky messages are compressed together in chunks: neighbours have much in common, and a change of status never
// rewrites them. A row's content column holds its chunk's id, shifted left by slotBits, plus its place in the chunk.
const (
	slotBits = 8
	// chunkSize is where a chunk is closed. Reading one message costs decompressing about this much.
	chunkSize = 20 << 10
)

var errDamaged = errors.New("the history holds a damaged or missing chunk")

// packer fills new chunks. A chunk is a run of messages, each after its length as four bytes.
type packer struct {
	id, slots       int64
	plain, squeezed []byte
	rows            insertion
}

func newPacker(t *tx) (*packer, error) {
	id, err := t.next("chunks", "id")
	return &packer{id: id, rows: insertion{table: "chunks", columns: []string{"id", "live", "data"}}}, err
}

// add returns the value for a content column.
func (p *packer) add(message proto.Message) (int64, error) {
	start := len(p.plain)
	plain, err := appendMessage(append(p.plain, 0, 0, 0, 0), message)
	if err != nil {
		return 0, err
	}
	binary.LittleEndian.PutUint32(plain[start:], uint32(len(plain)-start-4))
	content := p.id<<slotBits | p.slots
	p.plain, p.slots = plain, p.slots+1
	if len(p.plain) >= chunkSize || p.slots == 1<<slotBits {
		p.closeChunk()
	}
	return content, nil
}

func (p *packer) closeChunk() {
	p.squeezed = s2.Encode(p.squeezed[:cap(p.squeezed)], p.plain) //nolint:staticcheck // The broker links S2 already; its successor would be one more module.
	p.rows.add(p.id, p.slots, slices.Clone(p.squeezed))
	p.id, p.slots, p.plain = p.id+1, 0, p.plain[:0]
}

func (p *packer) flush(t *tx) error {
	if p.slots > 0 {
		p.closeChunk()
	}
	return t.insert(&p.rows)
}

// unpack calls visit with each content's index and its message's bytes, which are valid only during the call.
func unpack(t *tx, contents []int64, visit func(index int, message []byte) error) error {
	wanted := map[int64][]int{}
	for i, content := range contents {
		wanted[content>>slotBits] = append(wanted[content>>slotBits], i)
	}
	var id int64
	var data, plain []byte
	err := t.scan(`SELECT id, data FROM chunks WHERE id IN list($1)`,
		[]any{slices.Sorted(maps.Keys(wanted))}, []any{&id, &data}, func() (err error) {
			if plain, err = s2.Decode(plain[:cap(plain)], data); err != nil {
				return fmt.Errorf("%w: %w", errDamaged, err)
			}
			messages := splitChunk(plain)
			for _, i := range wanted[id] {
				slot := int(contents[i] & (1<<slotBits - 1))
				if slot >= len(messages) {
					return errDamaged
				}
				if err := visit(i, messages[slot]); err != nil {
					return err
				}
			}
			delete(wanted, id)
			return nil
		})
	if err == nil && len(wanted) > 0 {
		return errDamaged
	}
	return err
}

func splitChunk(plain []byte) (messages [][]byte) {
	for len(plain) >= 4 {
		end := 4 + uint64(binary.LittleEndian.Uint32(plain))
		if end > uint64(len(plain)) {
			break
		}
		messages, plain = append(messages, plain[4:end]), plain[end:]
	}
	return messages
}

// releaseChunks notes that the rows with these contents are gone, and deletes the chunks that none points at any more.
func releaseChunks(t *tx, contents []int64) error {
	released := map[int64]int64{}
	for _, content := range contents {
		if content != 0 {
			released[content>>slotBits]++
		}
	}
	byCount := map[int64][]int64{}
	for id, count := range released {
		byCount[count] = append(byCount[count], id)
	}
	for count, ids := range byCount {
		if err := t.exec(`DELETE FROM chunks WHERE id IN list($1) AND live <= $2`, ids, count); err != nil {
			return err
		}
		if err := t.exec(`UPDATE chunks SET live = live - $2 WHERE id IN list($1)`, ids, count); err != nil {
			return err
		}
	}
	return nil
}

// appendMessage encodes a message. It mends invalid UTF-8, which would otherwise fail the whole batch for ever.
func appendMessage(buffer []byte, message proto.Message) ([]byte, error) {
	if encoded, err := (proto.MarshalOptions{}).MarshalAppend(buffer, message); err == nil {
		return encoded, nil
	}
	mended := proto.Clone(message)
	mendText(mended.ProtoReflect())
	return proto.MarshalOptions{}.MarshalAppend(buffer, mended)
}

func mendText(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch v := value.Interface().(type) {
		case string:
			message.Set(field, protoreflect.ValueOfString(validText(v)))
		case protoreflect.Message:
			mendText(v)
		case protoreflect.List:
			for i := 0; field.Message() != nil && i < v.Len(); i++ {
				mendText(v.Get(i).Message())
			}
		}
		return true
	})
}
