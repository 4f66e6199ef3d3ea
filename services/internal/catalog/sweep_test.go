package catalog

import (
	"errors"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/integrity"
)

func TestASweepRemovesOnlyOldMarkersAndIsNoLoss(t *testing.T) {
	open, ctx := mirrors(t), t.Context()
	c := open()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, id := range []string{"old", "recent", "kept"} {
		must(c.Channels.Create(ctx, &Channel{ID: id}))
	}
	must(c.Channels.Delete(ctx, "old"))
	between := time.Now()
	must(c.Channels.Delete(ctx, "recent"))
	before, err := integrity.CheckExtent(ctx, c.broker)
	must(errors.Join(err, integrity.NoteExtent(ctx, c.broker, before, before)))

	must(c.Sweep(ctx, between))
	must(c.Channels.Create(ctx, &Channel{ID: "old"}))
	if err := c.Channels.Create(ctx, &Channel{ID: "recent"}); !errors.Is(err, ErrExists) {
		t.Errorf("an id whose marker is recent: %v", err)
	}
	must(c.Channels.Delete(ctx, "old"))
	must(c.Sweep(ctx, time.Now()))
	after, err := integrity.CheckExtent(ctx, c.broker)
	if err != nil || after.Entries >= before.Entries || len(after.Losses) > 0 {
		t.Errorf("%d entries have become %d, with losses %v: %v", before.Entries, after.Entries, after.Losses, err)
	}
	if all := open().Channels.All(); len(all) != 1 || all[0].ID != "kept" {
		t.Errorf("a new mirror has %v", all)
	}

	c.Close()
	long := time.Now().Add(-longestAway - time.Hour)
	c.syncedAt.Store(&long)
	if !errors.Is(c.Sync(ctx), ErrAway) {
		t.Error("a mirror that may have missed a marker caught up")
	}
}
