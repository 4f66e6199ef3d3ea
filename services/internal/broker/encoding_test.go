package broker

import (
	"bytes"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestBodiesOfEverySizeComeBackWhole(t *testing.T) {
	for size, want := range map[int]string{0: "", quickFrom - 10: "", quickFrom: quick, thoroughAbove - 10: quick, thoroughAbove: thorough, 3 << 20: thorough} {
		body := wrapperspb.Bytes(bytes.Repeat([]byte{7}, size))
		msg, err := Message{Body: body}.Encode()
		if err != nil || msg.Header.Get(encodingHeader) != want {
			t.Fatalf("%d bytes are encoded as %q (%v), want %q", size, msg.Header.Get(encodingHeader), err, want)
		}
		var got wrapperspb.BytesValue
		if err := Decode(msg.Header, msg.Data, &got); err != nil {
			t.Fatal(err)
		}
		// The next message reuses the scratch space, which must not be what got points into.
		if _, _, err := pack(wrapperspb.String(strings.Repeat("x", size))); err != nil || !proto.Equal(&got, body) {
			t.Errorf("%d bytes came back changed (%v)", size, err)
		}
	}
}

func TestDamagedBodiesAreRefused(t *testing.T) {
	for encoding, data := range map[string]string{quick: "\xff\xff\xff\xff\x07 claims 2 GiB", thorough: "not zstd", "gzip": ""} {
		if _, err := Plain(nats.Header{encodingHeader: {encoding}}, []byte(data)); err == nil {
			t.Errorf("%q was read as %s", data, encoding)
		}
	}
}
