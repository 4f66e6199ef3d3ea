package schedule

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	quick = Answer{Attempted: true, Took: 2 * time.Millisecond}
	slow  = Answer{Attempted: true, Took: 1500 * time.Millisecond}
	hung  = Answer{Attempted: true, TimedOut: true, Took: 10 * time.Second}
	fault = Answer{OwnFault: true, Took: time.Millisecond}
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
				w.settings[id] = settings
			}
		}
		for range 60 {
			switch id := ids[random.IntN(len(ids))]; random.IntN(11) {
			case 10:
				w.isDown = random.IntN(3) == 0
			case 0:
				set(id, []State{Disabled, Disabled, Active, Active, Active, Gone}[random.IntN(6)])
			case 1, 2:
				w.replies[id] = []Answer{quick, quick, slow, hung, fault}[random.IntN(5)]
			case 3, 4:
				w.pass(time.Duration(random.IntN(1500)) * time.Millisecond)
			default:
				for range 1 + random.IntN(15) {
					w.arrive(id, fmt.Sprint(random.IntN(3)), random.IntN(12) == 0)
				}
			}
			for _, e := range w.endpoints {
				w.require(len(e.queue) <= small.ProjectJobs+3*small.Claimed, "%s has %d jobs in memory", e.id, len(e.queue))
			}
		}

		for _, id := range ids {
			w.replies[id] = quick
			set(id, Active)
		}
		w.isDown = false
		w.pass(time.Minute)
		for _, id := range ids {
			if w.settings[id].State == Gone {
				for _, j := range w.table[id] {
					w.ended[j.Delivery.(int)]++
				}
			}
		}
		for n := 1; n <= w.made; n++ {
			w.require(w.ended[n] == 1, "job %d ended %d times", n, w.ended[n])
		}
		w.now = w.now.Add(forgetAfter)
		w.pass(time.Second)
		w.require(w.total == usage{} && w.busy+len(w.endpoints)+len(w.projects)+len(w.queued)+len(w.wanting) == 0, "left %+v and %d endpoints", w.total, len(w.endpoints))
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
		w.pass(9 * time.Second)
		if w.InFlight() != want {
			t.Errorf("%d in flight, want %d", w.InFlight(), want)
		}
	}
	w.replies["a"] = quick
	w.pass(4 * time.Second)
	if len(w.ended) != 1000 {
		t.Errorf("%d were sent once it answered again", len(w.ended))
	}
}

func TestAHealthyEndpointNeedsNoHistory(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		w := newWorld(t, Usual)
		w.settings["a"], w.replies["a"], w.isDown = Settings{State: Active, MaxInFlight: 64, Ordered: ordered}, quick, true
		w.made++
		w.Arrive(&Job{ProjectID: "a", EndpointID: "a", Entity: "old", MayRepeat: true, Delivery: w.made}, w.now)
		follower := w.arrive("a", "old", false)
		for i := range 10_000 {
			w.arrive("a", fmt.Sprint(i), false)
		}
		w.pass(time.Second)
		want := map[bool]int{false: 10_001, true: 10_000}[ordered]
		if len(w.ended) != want || w.sentAt[follower].IsZero() != ordered {
			t.Errorf("ordered %t: %d were sent with the history down, want %d", ordered, len(w.ended), want)
		}
		w.isDown = false
		w.pass(2 * time.Second)
		if len(w.ended) != w.made {
			t.Errorf("ordered %t: %d of %d were sent once it was back", ordered, len(w.ended), w.made)
		}
	}
}

func TestOurOwnFaultsBackOff(t *testing.T) {
	w := newWorld(t, Usual)
	w.settings["a"], w.replies["a"] = Settings{State: Active, MaxInFlight: 64}, fault
	for range 301 {
		w.arrive("a", "", false)
	}
	// The first 64 start together, and after them one at a time tries.
	w.pass(10 * time.Minute)
	if w.sends > 64+45 || len(w.table["a"]) != 301 {
		t.Errorf("%d requests in ten minutes, and %d of 301 are parked", w.sends, len(w.table["a"]))
	}
	w.replies["a"] = quick
	w.pass(longestRest + 2*time.Second)
	if len(w.ended) != 301 {
		t.Errorf("%d were sent once the fault was mended", len(w.ended))
	}
}

func TestParkedJobsGetAShareOfABusyEndpoint(t *testing.T) {
	w := newWorld(t, Usual)
	w.settings["a"], w.replies["a"] = Settings{State: Disabled, MaxInFlight: 1}, Answer{Attempted: true, Took: 10 * time.Millisecond}
	for range 200 {
		w.arrive("a", "", false)
	}
	w.settings["a"] = Settings{State: Active, MaxInFlight: 1}
	// New jobs come twice as fast as the endpoint takes them.
	for range 600 {
		for range 5 {
			w.arrive("a", "", false)
		}
		w.pass(Slice)
	}
	for n := 1; n <= 200; n++ {
		w.require(w.ended[n] == 1, "job %d, which was held, ended %d times", n, w.ended[n])
	}
}

func TestARateLimitedBacklogIsParkedOnce(t *testing.T) {
	w := newWorld(t, Usual)
	w.settings["a"], w.replies["a"] = Settings{State: Active, MaxInFlight: 64, RateLimit: 10}, quick
	for range 600 {
		w.arrive("a", "", false)
	}
	w.pass(61 * time.Second)
	if len(w.ended) != 600 || w.parks > 600 {
		t.Errorf("%d of 600 were sent at 10 a second in 61 seconds, after %d parks", len(w.ended), w.parks)
	}
}

func TestAStopParksWhatHasNotBegun(t *testing.T) {
	w := newWorld(t, Usual)
	w.settings["a"], w.replies["a"] = Settings{State: Active, MaxInFlight: 2}, slow
	for range 10 {
		w.arrive("a", "", false)
	}
	w.Stop()
	w.arrive("a", "", false)
	w.pass(time.Minute)
	if len(w.ended) != 2 || len(w.table["a"]) != 9 {
		t.Errorf("%d were sent and %d parked, want 2 and 9", len(w.ended), len(w.table["a"]))
	}
}

func TestAClaimMayOutlastItsEndpoint(t *testing.T) {
	w := newWorld(t, small)
	w.settings["a1"] = Settings{State: Active, MaxInFlight: 1}
	start := time.Now()
	w.FoundParked("a", "a1", start)
	wants := w.Wants(start)
	later := start.Add(2 * forgetAfter)
	w.Tick(later)
	w.require(len(wants) == 1 && len(w.endpoints) == 0, "%d wants and %d endpoints", len(wants), len(w.endpoints))
	w.Claimed(wants, nil, later)
	w.FoundParked("a", "a1", later)
	w.require(len(w.Wants(later)) == 1, "it wants nothing once it is found again")
}
