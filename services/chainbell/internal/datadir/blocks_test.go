package datadir

import (
	"bytes"
	"log/slog"
	"os"
	"path"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// realBlock has the embedded server write three messages, of which the second has a header.
func realBlock(t testing.TB) []byte {
	t.Helper()
	dir := Dir(t.TempDir())
	server, err := embedded.Start(embedded.Config{Dir: dir.Broker(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	b, err := layout.Open(t.Context(), server.BrokerConfig())
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	plain := broker.Message{Subject: broker.SubjectAside, Data: []byte("a body")}
	headed := broker.Message{Subject: broker.SubjectAside, Data: []byte("another"), Header: nats.Header{"Why": {"a test"}}}
	if err := b.Publish(t.Context(), plain, headed, plain); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(dir.path(path.Join(streamsPath, broker.StreamAside, "msgs", "1.blk")))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(data []byte) reading { return newBlock(broker.StreamAside, 1, data).read() }

func TestBlocksOfTheEmbeddedServer(t *testing.T) {
	data := realBlock(t)
	if r := read(data); r.faultAt != -1 || r.last != 3 {
		t.Fatalf("a whole block reads as %+v: has nats-server changed its files?", r)
	}
	size := int(le.Uint32(data))
	starts := map[int]bool{0: true, size: true, len(data) - size: true}

	for cut := 1; cut < len(data); cut++ {
		if r := read(data[:cut]); r.unfinished == starts[cut] || r.last == 3 {
			t.Errorf("cut at %d reads as unfinished: %t, up to %d", cut, r.unfinished, r.last)
		}
	}
	for bit := range 8 * len(data) {
		at, flipped := bit/8, bytes.Clone(data)
		// Nothing can show a subject that is only a little shorter or longer.
		if starts[at-20] {
			continue
		}
		flipped[at] ^= 1 << (bit % 8)
		r := read(flipped)
		if r.faultAt < 0 || r.unfinished {
			t.Errorf("a flip in byte %d reads as fault at %d, unfinished: %t", at, r.faultAt, r.unfinished)
		}
		kept := newBlock(broker.StreamAside, 1, flipped).salvage(7, 1)
		lost := len(data) + recordHead + recordSum - len(kept)
		if r := read(kept); r.faultAt != -1 || r.last != 7 || lost != size && lost != len(data)-2*size {
			t.Errorf("the salvage of a flip in byte %d lost %d bytes, and reads as fault at %d, up to %d", at, lost, r.faultAt, r.last)
		}
	}
}

func FuzzBlock(f *testing.F) {
	f.Add(realBlock(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r := read(newBlock(broker.StreamAside, 1, data).salvage(0, 0)); r.faultAt != -1 {
			t.Errorf("a salvaged block is damaged at %d", r.faultAt)
		}
	})
}
