package sqldb

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Decode reads a stored message.
func Decode(data []byte, into proto.Message) error { return Damaged(proto.Unmarshal(data, into)) }

// AppendMessage encodes a message. It mends invalid UTF-8, which would otherwise fail the whole batch for ever.
func AppendMessage(buffer []byte, message proto.Message) ([]byte, error) {
	encoded, err := (proto.MarshalOptions{}).MarshalAppend(buffer, message)
	if err == nil {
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
			message.Set(field, protoreflect.ValueOfString(ValidText(v)))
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
