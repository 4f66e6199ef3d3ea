package broker

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

// A body is copied a dozen times on its way through the broker, and cached there, so a quick compression saves more than
// it costs. The thorough one is for a body that would not fit otherwise.
const (
	encodingHeader  = "Chainbell-Encoding"
	quick, thorough = "s2", "zstd"

	quickFrom = 1 << 10
	// thoroughAbove: only a record near its limit, together with many labels, gets here.
	thoroughAbove = 900 << 10
)

var (
	compressor   = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) })
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(32<<20))
	})
	scratches = sync.Pool{New: func() any { return new(scratch) }}
)

type scratch struct{ plain, squeezed []byte }

// pack returns a body's bytes, and their encoding or "".
func pack(body proto.Message) (data []byte, encoding string, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.plain, err = (proto.MarshalOptions{}).MarshalAppend(s.plain[:0], body)
	if err != nil {
		return nil, "", Permanent(fmt.Errorf("encode a message: %w", err))
	}
	switch {
	case len(s.plain) > thoroughAbove:
		data, err = packThoroughly(s.plain)
		return data, thorough, err
	case len(s.plain) >= quickFrom:
		s.squeezed = s2.Encode(s.squeezed[:cap(s.squeezed)], s.plain) //nolint:staticcheck // The server links S2 already; its successor would be one more module.
		return bytes.Clone(s.squeezed), quick, nil
	}
	return bytes.Clone(s.plain), "", nil
}

func packThoroughly(plain []byte) ([]byte, error) {
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(plain, nil), nil
}

// unpack may use the room given.
func unpack(encoding string, data, room []byte) ([]byte, error) {
	switch encoding {
	case "":
		return data, nil
	case quick:
		size, err := s2.DecodedLen(data)
		if err != nil || size > thoroughAbove {
			return nil, errors.New("the message's compressed body is damaged")
		}
		return s2.Decode(room[:cap(room)], data)
	case thorough:
		decoder, err := decompressor()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(data, room[:0])
	}
	return nil, fmt.Errorf("the message has the unknown encoding %.20q", encoding)
}

// Plain returns a stored message's protobuf bytes.
func Plain(header nats.Header, data []byte) ([]byte, error) {
	return unpack(header.Get(encodingHeader), data, nil)
}

// Decode reads a stored message.
func Decode(header nats.Header, data []byte, into proto.Message) error {
	encoding := header.Get(encodingHeader)
	if encoding == "" {
		return proto.Unmarshal(data, into)
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	var err error
	s.plain, err = unpack(encoding, data, s.plain)
	if err != nil {
		return err
	}
	return proto.Unmarshal(s.plain, into)
}

// Size is about how much memory a message takes once decoded, which is what bounds a batch.
func Size(msg jetstream.Msg) int {
	switch msg.Headers().Get(encodingHeader) {
	case quick:
		size, err := s2.DecodedLen(msg.Data())
		if err == nil {
			return min(size, thoroughAbove)
		}
	case thorough:
		return 2 * MaxPayload
	}
	return len(msg.Data())
}
