package parking

import (
	"context"
	"errors"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	// A project's lanes may use 1/projectParts of the broker's storage, and at most mostShare bytes.
	projectParts, mostShare = 16, 64 << 20
	// All lanes together may use lanesShares/projectParts of it, and the waiting retries timersShares/projectParts.
	lanesShares, timersShares = 4, 2
	// Each timer costs the broker memory. Once there are mostTimers, a retry gets one only if its wait is at most soon.
	mostTimers, soon = 20_000, 5 * time.Second
)

// budget is the room that waiting deliveries have left in the broker.
type budget struct {
	// share is one project's, in bytes.
	share int
	// lanes counts each lane's deliveries, and projects each project's bytes.
	lanes    map[string]uint64
	projects map[string]int

	lanesRoom, timersRoom, timers int
}

// occupancy is what the broker says. It doesn't tell a lane's bytes, so each delivery counts as the average.
type occupancy struct {
	limit                  uint64
	lanes                  map[string]uint64
	laneBytes, laneCount   uint64
	timerBytes, timerCount uint64
}

func survey(ctx context.Context, b *broker.Broker, c *catalog.Catalog) (*budget, error) {
	lanes, err1 := b.Lanes(ctx)
	all, err2 := b.Info(ctx, broker.StreamLanes)
	timers, err3 := b.Info(ctx, broker.StreamRetries)
	storage, err4 := b.Storage(ctx)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	return newBudget(occupancy{storage.Limit, lanes, all.Bytes, all.Msgs, timers.Bytes, timers.Msgs}, func(id string) string { return projectOf(c, id) }), nil
}

// projectOf gives a lane's project, which for a project's own lane is its id.
func projectOf(c *catalog.Catalog, laneID string) string {
	if endpoint := c.Channels.Get(laneID); endpoint != nil {
		return endpoint.ProjectID
	}
	return laneID
}

func newBudget(o occupancy, projectOf func(laneID string) string) *budget {
	// With no known limit there is still a disk.
	part := 16 * mostShare
	if o.limit > 0 {
		part = min(int(o.limit/projectParts), part)
	}
	b := &budget{
		share: min(part, mostShare), lanes: o.lanes, projects: map[string]int{},
		lanesRoom: lanesShares * part, timersRoom: timersShares*part - int(o.timerBytes), timers: int(o.timerCount),
	}
	for id, count := range o.lanes {
		bytes := int(count * (o.laneBytes / max(o.laneCount, 1)))
		b.projects[projectOf(id)] += bytes
		b.lanesRoom -= bytes
	}
	return b
}

// hasRoom reports whether a project is within its share. When the lanes are full, each project still has a sixteenth of one.
func (b *budget) hasRoom(projectID string) bool {
	used := b.projects[projectID]
	return used < b.share && (b.lanesRoom > 0 || used < b.share/projectParts)
}

// takeLane reports whether a delivery may go into its lane, and counts it if so.
func (b *budget) takeLane(projectID, laneID string, bytes int) bool {
	if !b.hasRoom(projectID) {
		return false
	}
	b.addToLane(projectID, laneID, bytes)
	return true
}

func (b *budget) addToLane(projectID, laneID string, bytes int) {
	b.lanes[laneID]++
	b.projects[projectID] += bytes
	b.lanesRoom -= bytes
}

// takeTimer reports whether a retry may wait on the broker's timer, and counts it if so.
func (b *budget) takeTimer(bytes int, wait time.Duration) bool {
	if b.timersRoom <= 0 || b.timers >= mostTimers && wait > soon {
		return false
	}
	b.timersRoom, b.timers = b.timersRoom-bytes, b.timers+1
	return true
}
