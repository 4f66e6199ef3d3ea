package producer

import (
	"slices"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// rules is what a partition derives from the subscriptions. A project's index is built when first needed.
type rules struct {
	version  uint64
	projects map[string]*match.Index
	// depths are those that triggers wait for, and network says whether any waits for confirmation.
	depths   []uint64
	network  bool
	trackers []catalog.Tracker
}

func (r *rules) refresh(c *catalog.Catalog) {
	version := c.Subscriptions.Version()
	if r.projects != nil && version == r.version {
		return
	}
	*r = rules{version: version, projects: map[string]*match.Index{}}
	for _, s := range c.Subscriptions.All() {
		r.network = r.network || s.Trigger.Kind == catalog.TriggerNetwork
		if s.Trigger.AfterBlocks > 0 {
			r.depths = append(r.depths, s.Trigger.AfterBlocks)
		}
	}
	slices.Sort(r.depths)
	r.depths = slices.Compact(r.depths)
}

func (r *rules) of(c *catalog.Catalog, projectID string) *match.Index {
	if r.projects[projectID] == nil {
		r.projects[projectID] = match.NewIndex(c.Subscriptions.Of(projectID))
	}
	return r.projects[projectID]
}

// owners finds, for each project that tracks an address of the transaction, its own activity.
func (r *rules) owners(c *catalog.Catalog, tx *record.Transaction) map[string][]record.Own {
	var owners map[string][]record.Own
	for i := range tx.Activity {
		r.trackers = c.Addresses.AppendTrackers(r.trackers[:0], tx.Activity[i].Address)
		for _, tracker := range r.trackers {
			if owners == nil {
				owners = map[string][]record.Own{}
			}
			owners[tracker.ProjectID] = append(owners[tracker.ProjectID], record.Own{Index: i, Label: tracker.Label})
		}
	}
	return owners
}
