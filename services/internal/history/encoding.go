package history

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
)

var errDamaged = errors.New("the history holds a damaged row")

// compressor reuses its memory from one value to the next.
type compressor struct{ squeezed []byte }

func (c *compressor) bytes(plain []byte) []byte {
	c.squeezed = s2.Encode(c.squeezed[:cap(c.squeezed)], plain) //nolint:staticcheck // The broker links S2 already; its successor would be one more module.
	return append([]byte{}, c.squeezed...)
}

func decompress(data []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, data)
	return plain, damaged(err)
}

func decode(data []byte, into proto.Message) error { return damaged(proto.Unmarshal(data, into)) }

func decodeFacts(data []byte) (*hpb.Transaction, error) {
	facts := &hpb.Transaction{}
	if err := decode(data, facts); err != nil {
		return nil, err
	}
	if int(facts.GetShown()) >= len(facts.GetVersions()) {
		return nil, fmt.Errorf("%w: a transaction has no facts", errDamaged)
	}
	return facts, nil
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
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
