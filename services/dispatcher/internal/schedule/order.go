package schedule

import (
	"maps"
	"time"
)

// anyEntity stands for entities that are not known, or are too many to remember.
const anyEntity = ""

// order keeps an ordered endpoint's jobs behind those of their entity that are parked. Other entities' jobs pass, so a
// healthy endpoint goes on while the history is down.
type order struct {
	parked map[string]*mark
	// evicted follows the jobs that left the queue. They are older than some that the history has already.
	evicted mark
}

// mark follows parked jobs on their way to the history.
type mark struct {
	unstored int
	storedAt time.Time
}

func (m *mark) isRecorded(until time.Time) bool { return m.unstored == 0 && !m.storedAt.After(until) }

func (o *order) isBehind(entity string) bool {
	return entity != "" && (o.parked[entity] != nil || o.parked[anyEntity] != nil)
}

// isUnsettled reports whether a claim could pass a job that has yet to reach the history.
func (o *order) isUnsettled(recordedUntil time.Time) bool {
	return !o.evicted.isRecorded(recordedUntil)
}

// markOf returns an entity's mark, which it makes if need be.
func (o *order) markOf(entity string, most int) *mark {
	if o.parked[entity] == nil && len(o.parked) >= most {
		entity = anyEntity
	}
	if o.parked == nil {
		o.parked = map[string]*mark{}
	}
	if o.parked[entity] == nil {
		o.parked[entity] = &mark{}
	}
	return o.parked[entity]
}

// drained says that the history has nothing more of what was parked until a time.
func (o *order) drained(until time.Time) {
	maps.DeleteFunc(o.parked, func(_ string, m *mark) bool { return m.isRecorded(until) })
}
