package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// world is the dispatcher, the broker and the endpoints, on virtual time.
type world struct {
	*Scheduler
	t        *testing.T
	seed     uint64
	now      time.Time
	settings map[string]Settings
	replies  map[string]Answer
	events   []event
	// lanes holds the parked jobs by endpoint, flying those in flight, and ended counts each job's ends.
	lanes, flying map[string][]*Job
	ended         map[int]int
	sentAt        map[int]time.Time
	// lastSent is the number of each entity's latest job.
	lastSent map[string]int
	made     int
}

type event struct {
	at  time.Time
	run func()
}

var small = Limits{Spare: 8, InFlight: 16, Starting: 4, EndpointJobs: 6, ProjectJobs: 12, ProjectBytes: 1000, LeastJobs: 2, Patience: time.Second, Tests: 2}

func newWorld(t *testing.T, limits Limits) *world {
	w := &world{
		t: t, now: time.Unix(1e9, 0), settings: map[string]Settings{}, replies: map[string]Answer{},
		lanes: map[string][]*Job{}, flying: map[string][]*Job{}, ended: map[int]int{}, sentAt: map[int]time.Time{}, lastSent: map[string]int{},
	}
	w.Scheduler = New(limits, func(id string) Settings { return w.settings[id] }, w)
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
	if w.t.Helper(); !holds {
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
		w.lastSent[entity] = n
	}
	w.flying[j.EndpointID], w.sentAt[n] = append(w.flying[j.EndpointID], j), w.now
	answer, wait := w.replies[j.EndpointID], time.Duration(0)
	if rate > 0 {
		wait = time.Second / time.Duration(rate)
		w.after(wait, func() { w.Paced(j, w.now) })
	}
	w.after(wait+answer.Took, func() {
		w.flying[j.EndpointID] = slices.DeleteFunc(w.flying[j.EndpointID], func(other *Job) bool { return other == j })
		w.ended[n]++
		w.Done(j, answer, w.now)
	})
}

func (w *world) Park(j *Job) {
	w.require(!j.IsTest && !j.FromLane, "parked a test, or a job again")
	w.after(time.Millisecond, func() {
		w.lanes[j.EndpointID] = append(w.lanes[j.EndpointID], j)
		w.Parked(j)
	})
}

func (w *world) Return(j *Job) {
	w.lanes[j.EndpointID] = append(w.lanes[j.EndpointID], j)
	slices.SortFunc(w.lanes[j.EndpointID], func(a, b *Job) int { return a.Delivery.(int) - b.Delivery.(int) })
}

func (w *world) Discard(j *Job) {
	w.require(w.settings[j.EndpointID].State == Gone, "discarded a job of %s", j.EndpointID)
	w.ended[j.Delivery.(int)]++
}

func (w *world) Refuse(j *Job) {
	w.require(j.IsTest, "refused what is no test")
	w.ended[j.Delivery.(int)]++
}

func (w *world) Read(projectID, id string) {
	w.after(time.Millisecond, func() {
		want := w.Want(id)
		if want.Jobs == 0 {
			return
		}
		taken := w.lanes[id][:min(want.Jobs, len(w.lanes[id]))]
		if w.lanes[id] = w.lanes[id][len(taken):]; len(taken) == 0 {
			w.FoundNothing(id, want)
			return
		}
		for _, j := range slices.Clone(taken) {
			w.Arrive(&Job{ProjectID: projectID, EndpointID: id, Entity: j.Entity, FromLane: true, Bytes: j.Bytes, Delivery: j.Delivery}, w.now)
		}
		w.Read(projectID, id)
	})
}

var (
	quick = Answer{Attempted: true, Took: 2 * time.Millisecond}
	slow  = Answer{Attempted: true, Took: 1500 * time.Millisecond}
	hung  = Answer{Attempted: true, TimedOut: true, Took: 10 * time.Second}
)

func TestNothingIsLostAndNoLimitIsPassed(t *testing.T) {
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t, small)
		w.seed = seed
		var ids []string
		for i := range 9 {
			id := fmt.Sprint(string(rune('a'+i%3)), i)
			ids = append(ids, id)
			w.settings[id] = Settings{State: Active, MaxInFlight: 1 + random.IntN(8), RateLimit: []int{0, 0, 20}[random.IntN(3)], Ordered: random.IntN(3) == 0}
		}
		set := func(id string, state State) {
			if settings := w.settings[id]; settings.State != Gone {
				settings.State = state
				if w.settings[id] = settings; state == Active {
					w.FoundLane(id[:1], id, w.now)
				}
			}
		}
		for range 60 {
			switch id := ids[random.IntN(len(ids))]; random.IntN(10) {
			case 0:
				set(id, []State{Disabled, Disabled, Active, Active, Active, Gone}[random.IntN(6)])
			case 1, 2:
				w.replies[id] = []Answer{quick, slow, hung}[random.IntN(3)]
			case 3, 4:
				w.pass(time.Duration(random.IntN(1500)) * time.Millisecond)
			default:
				for range 1 + random.IntN(15) {
					w.arrive(id, fmt.Sprint(random.IntN(3)), random.IntN(12) == 0)
				}
			}
			for _, e := range w.endpoints {
				w.require(len(e.queue) <= 4*small.EndpointJobs+8, "%s has %d jobs in memory", e.id, len(e.queue))
			}
		}

		for _, id := range ids {
			w.replies[id] = quick
			set(id, Active)
		}
		w.pass(30 * time.Second)
		for _, id := range ids {
			if w.settings[id].State == Gone {
				for _, j := range w.lanes[id] {
					w.ended[j.Delivery.(int)]++
				}
			}
		}
		for n := 1; n <= w.made; n++ {
			w.require(w.ended[n] == 1, "job %d ended %d times", n, w.ended[n])
		}
		w.now = w.now.Add(forgetAfter)
		w.pass(time.Second)
		w.require(w.total == usage{} && w.busy+len(w.endpoints)+len(w.projects)+len(w.queued) == 0, "left %+v and %d endpoints", w.total, len(w.endpoints))
	}
}

func TestNobodyIsStarved(t *testing.T) {
	for name, crowd := range map[string]Answer{"quick": quick, "slow": slow, "hung": hung} {
		w := newWorld(t, Usual)
		for _, id := range []string{"b", "a-healthy"} {
			w.settings[id], w.replies[id] = Settings{State: Active, MaxInFlight: 64}, quick
			w.arrive(id, "", false)
		}
		w.pass(Slice)
		for i := range 3000 {
			id := fmt.Sprint("a", i)
			w.settings[id], w.replies[id] = Settings{State: Active, MaxInFlight: 64}, crowd
			w.arrive(id, "", false)
		}
		if w.InFlight() > Usual.Starting {
			t.Errorf("%s: one project started %d attempts at once beside another", name, w.InFlight())
		}
		for range 40 {
			at, other, own := w.now, w.arrive("b", "", false), w.arrive("a-healthy", "", false)
			w.pass(2 * Slice)
			if !w.sentAt[other].Equal(at) || w.sentAt[own].IsZero() {
				t.Fatalf("%s: another project's job waited %s, and the same project's %s", name, w.sentAt[other].Sub(at), w.sentAt[own].Sub(at))
			}
		}
		if len(w.sentAt) != w.made {
			t.Errorf("%s: %d of %d were sent", name, len(w.sentAt), w.made)
		}
	}
}

func TestAHungEndpointEndsUpWithOneSocket(t *testing.T) {
	w := newWorld(t, Usual)
	w.settings["a"], w.replies["a"] = Settings{State: Active, MaxInFlight: 64}, hung
	for range 1000 {
		w.arrive("a", "", false)
	}
	for _, want := range []int{64, 1} {
		if w.pass(9 * time.Second); w.InFlight() != want {
			t.Errorf("%d in flight, want %d", w.InFlight(), want)
		}
	}
	w.replies["a"] = quick
	if w.pass(3 * time.Second); len(w.ended) != 1000 {
		t.Errorf("%d were sent once it answered again", len(w.ended))
	}
}
