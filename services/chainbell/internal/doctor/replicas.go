package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/chainbell/chainbell/services/internal/cluster"
)

// checkReplicas warns of each server whose copies of the streams are missing, and reports whether all are there.
func (d *doctor) checkReplicas(ctx context.Context) (isWhole bool) {
	missing, err := cluster.MissingReplicas(ctx, d.broker)
	if d.failed("broker", err) {
		return false
	}
	for _, server := range slices.Sorted(maps.Keys(missing)) {
		if server == cluster.NoServer {
			d.say("broker", Warning, "redundancy is gone: %d streams have a replica on no server: add one", missing[server])
			continue
		}
		d.say("broker", Warning, "redundancy is gone: the server %s doesn't answer for its copies of %d streams, "+
			"and losing another may stop everything: start it again, or replace it", server, missing[server])
	}
	return len(missing) == 0
}
