package snapshot

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/layout"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// interrupted is a copy during which something happens.
type interrupted struct {
	bytes.Buffer
	happen func()
}

func (w *interrupted) Write(chunk []byte) (int, error) {
	w.happen()
	return w.Buffer.Write(chunk)
}

func TestACatalogThatChangesDuringItsCopyIsRestoredWhole(t *testing.T) {
	b, ctx := brokertest.New(t), t.Context()
	bucket := b.Bucket(broker.BucketCatalog)
	// The server reads ahead of its client, so the entries that change must be far behind the first.
	filler := make([]byte, 512<<10)
	for i := range 48 {
		rand.Read(filler)
		_, err := bucket.Put(ctx, "filler."+strconv.Itoa(i), filler)
		check(t, err)
	}
	put := func(key, value string) {
		_, err := bucket.PutString(ctx, key, value)
		check(t, err)
	}
	put("edited", "before")
	put("deleted", "before")
	file := &interrupted{happen: sync.OnceFunc(func() {
		put("edited", "after")
		check(t, bucket.Delete(ctx, "deleted"))
	})}
	copied, err := Take(ctx, b, broker.StreamCatalog, file)
	check(t, err)
	plan, err := layout.MakePlan(ctx, b, broker.Format)
	check(t, err)

	check(t, layout.DeleteStreams(ctx, b, broker.StreamCatalog))
	check(t, Restore(ctx, b, plan, copied, bytes.NewReader(file.Bytes())))
	check(t, layout.CheckComplete(ctx, b))
	entry, err := bucket.Get(ctx, "edited")
	if err != nil || string(entry.Value()) != "after" {
		t.Errorf("the edited entry is %v: %v", entry, err)
	}
	if _, err := bucket.Get(ctx, "deleted"); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Errorf("reading the deleted entry gives %v", err)
	}

	for i := range plan.Wanted {
		plan.Wanted[i].MaxBytes = 1 << 20
	}
	if err := copied.CheckFits(plan); err == nil || !strings.Contains(err.Error(), "24 MiB") {
		t.Errorf("on a small account it gives %v", err)
	}
}

func TestARestoreThatIsCutOffInTheCatalogIsRefused(t *testing.T) {
	b, ctx := brokertest.New(t), t.Context()
	filler := make([]byte, 512<<10)
	for i := range 8 {
		rand.Read(filler)
		_, err := b.Bucket(broker.BucketCatalog).Put(ctx, "filler."+strconv.Itoa(i), filler)
		check(t, err)
	}
	var file bytes.Buffer
	copied, err := Take(ctx, b, broker.StreamCatalog, &file)
	check(t, err)
	plan, err := layout.MakePlan(ctx, b, broker.Format)
	check(t, err)
	check(t, layout.DeleteStreams(ctx, b, broker.StreamCatalog))

	errKilled := errors.New("killed")
	cutOff := io.MultiReader(io.LimitReader(&file, 3<<20), iotest.ErrReader(errKilled))
	if err := Restore(ctx, b, plan, copied, cutOff); !errors.Is(err, errKilled) {
		t.Fatalf("the restore gives %v", err)
	}
	if err := layout.CheckComplete(ctx, b); err == nil || !strings.Contains(err.Error(), "restore did not finish") {
		t.Errorf("a start gives %v", err)
	}
}
