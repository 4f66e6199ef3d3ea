package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/internal/cluster"
)

// checkSync says whether a power loss can take what the broker has acknowledged.
func (d *doctor) checkSync(ctx context.Context) {
	if d.NATSURL == "" {
		if d.SyncInterval > 0 {
			d.say("sync", Warning, "a power loss can take the last %s: leave --sync-interval at always", d.SyncInterval)
		}
		return
	}
	found, err := cluster.ReadSyncing(ctx, d.broker)
	if d.failed("sync", err) {
		return
	}
	for _, server := range slices.Sorted(maps.Keys(found.Every)) {
		d.say("sync", Warning, "the server %s syncs every %s, all of which a power loss can take: give it `sync_interval: always`",
			server, found.Every[server])
	}
	for _, stream := range found.AsyncStreams {
		d.say("sync", Warning, "%s has persist_mode async, so a crash can take what it acknowledged: back up, and restore with --overwrite",
			stream)
	}
	switch {
	case len(found.Every) > 0 || len(found.AsyncStreams) > 0:
	case len(found.Always) > 0:
		d.say("sync", OK, "these sync before each acknowledgement: %s", strings.Join(found.Always, ", "))
	default:
		d.say("sync", Warning, "not checked, since the account doesn't import %s: see that each server has `sync_interval: always`",
			cluster.SubjectServerSettings)
	}
}
