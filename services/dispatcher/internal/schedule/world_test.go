package schedule

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// world is the dispatcher, the history and the endpoints, on virtual time.
type world struct {
	*Scheduler
	t        *testing.T
	seed     uint64
	now      time.Time
	settings map[string]Settings
	replies  map[string]Answer
	events   []event
	// table holds the parked jobs by endpoint, flying those in flight, and ended counts each job's ends.
	table, flying map[string][]*Job
	// lag is how long a parked job takes to reach the table.
	lag                time.Duration
	isDown, isClaiming bool
	parks, sends       int
	ended              map[int]int
	sentAt             map[int]time.Time
	// lastSent is the number of each entity's latest job.
	lastSent map[string]int
	made     int
}

type event struct {
	at  time.Time
	run func()
}

var small = Limits{
	Spare: 8, InFlight: 16, Starting: 4, ProjectJobs: 12, ProjectBytes: 1000, LeastJobs: 2, LongestWait: time.Second,
	Tests: 2, Claimed: 6, ParkedEntities: 2,
}

func newWorld(t *testing.T, limits Limits) *world {
	w := &world{
		t: t, now: time.Unix(1e9, 0), settings: map[string]Settings{}, replies: map[string]Answer{},
		lag: 100 * time.Millisecond, table: map[string][]*Job{}, flying: map[string][]*Job{}, ended: map[int]int{}, sentAt: map[int]time.Time{}, lastSent: map[string]int{},
	}
	w.Scheduler = New(limits, func(id string) Settings { return w.settings[id] }, w)
	w.list()
	return w
}

func (w *world) after(d time.Duration, run func()) {
	at := w.now.Add(d)
	i, _ := slices.BinarySearchFunc(w.events, at.Add(1), func(e event, at time.Time) int { return e.at.Compare(at) })
	w.events = slices.Insert(w.events, i, event{at, run})
}

func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		next := w.now.Add(Slice)
		for len(w.events) > 0 && !w.events[0].at.After(next) {
			e := w.events[0]
			w.events, w.now = w.events[1:], e.at
			e.run()
		}
		w.now = next
		w.Tick(next)
	}
}

// arrive makes a job for an endpoint, whose project is its first letter.
func (w *world) arrive(endpointID, entity string, isTest bool) int {
	w.made++
	w.Arrive(&Job{ProjectID: endpointID[:1], EndpointID: endpointID, Entity: entity, IsTest: isTest, Bytes: 50, Delivery: w.made}, w.now)
	return w.made
}

func (w *world) require(holds bool, format string, args ...any) {
	w.t.Helper()
	if !holds {
		w.t.Fatalf("seed %d: "+format, append([]any{w.seed}, args...)...)
	}
}

func (w *world) Send(j *Job, rate, _ int) {
	settings, n := w.settings[j.EndpointID], j.Delivery.(int)
	w.require(settings.State == Active || j.IsTest && settings.State == Disabled, "sent to %s in state %d", j.EndpointID, settings.State)
	w.require(len(w.flying[j.EndpointID]) < settings.MaxInFlight, "%s is past its max_in_flight", j.EndpointID)
	if entity := j.EndpointID + j.Entity; settings.Ordered && !j.IsTest {
		w.require(!slices.ContainsFunc(w.flying[j.EndpointID], func(other *Job) bool { return other.Entity == j.Entity && !other.IsTest }), "two of %s at once", entity)
		w.require(w.lastSent[entity] < n, "job %d of %s was sent after %d", n, entity, w.lastSent[entity])
		if w.replies[j.EndpointID].Attempted {
			w.lastSent[entity] = n
		}
	}
	w.flying[j.EndpointID], w.sentAt[n] = append(w.flying[j.EndpointID], j), w.now
	w.sends++
	answer, wait := w.replies[j.EndpointID], time.Duration(0)
	// The dispatcher fails a test that it can't send.
	answer.Attempted = answer.Attempted || j.IsTest
	if rate > 0 {
		wait = time.Second / time.Duration(rate)
		w.after(wait, func() { w.Paced(j, w.now) })
	}
	w.after(wait+answer.Took, func() {
		w.flying[j.EndpointID] = slices.DeleteFunc(w.flying[j.EndpointID], func(other *Job) bool { return other == j })
		if answer.Attempted {
			w.ended[n]++
		}
		w.Done(j, answer, w.now)
	})
}

func (w *world) Park(j *Job) {
	w.require(!j.IsTest || w.stopped, "parked a test")
	w.parks++
	w.after(time.Millisecond, func() { w.Parked(j, w.now) })
	w.after(w.lag, func() {
		rows := w.table[j.EndpointID]
		at, _ := slices.BinarySearchFunc(rows, j, func(a, b *Job) int { return a.Delivery.(int) - b.Delivery.(int) })
		w.table[j.EndpointID] = slices.Insert(rows, at, j)
		if !w.isDown {
			w.FoundParked(j.ProjectID, j.EndpointID, w.now)
		}
	})
}

func (w *world) Discard(j *Job) {
	w.require(w.settings[j.EndpointID].State == Gone, "discarded a job of %s", j.EndpointID)
	w.ended[j.Delivery.(int)]++
}

func (w *world) Refuse(j *Job) {
	w.require(j.IsTest, "refused what is no test")
	w.ended[j.Delivery.(int)]++
}

// Claim makes one claim at a time, whose answer takes a moment to come.
func (w *world) Claim() {
	if w.isClaiming || w.isDown {
		return
	}
	w.isClaiming = true
	w.after(time.Millisecond, func() {
		wants, recordedUntil := w.Wants(w.now), w.now.Add(-w.lag)
		var claimed []*Job
		drained := map[string]bool{}
		for _, want := range wants {
			rows := w.table[want.EndpointID]
			count := min(want.Jobs, len(rows))
			claimed = append(claimed, rows[:count]...)
			w.table[want.EndpointID], drained[want.EndpointID] = rows[count:], count == len(rows)
		}
		w.after(5*time.Millisecond, func() {
			w.Recorded(recordedUntil)
			for _, j := range claimed {
				w.Arrive(&Job{ProjectID: j.ProjectID, EndpointID: j.EndpointID, Entity: j.Entity, IsClaimed: true, Bytes: j.Bytes, Delivery: j.Delivery}, w.now)
			}
			w.Claimed(wants, drained, w.now)
			w.isClaiming = false
			if len(w.wanting) > 0 {
				w.Claim()
			}
		})
	})
}

// list tells the scheduler of the table every second.
func (w *world) list() {
	switch {
	case w.isClaiming:
		w.after(time.Millisecond, w.list)
		return
	case !w.isDown:
		due := map[string]bool{}
		for id, rows := range w.table {
			due[id] = len(rows) > 0 && w.settings[id].State != Gone
		}
		w.Recorded(w.now.Add(-w.lag))
		w.FoundOnly(due)
		for _, id := range slices.Sorted(maps.Keys(due)) {
			if due[id] {
				w.FoundParked(id[:1], id, w.now)
			}
		}
		w.Claim()
	}
	w.after(time.Second, w.list)
}
