package schedule

import (
	"testing"
	"time"
)

func TestScales(t *testing.T) {
	slow := Answer{Attempted: true, Delivered: true, Took: time.Second}
	for name, tc := range map[string]struct {
		settings    Settings
		answer      Answer
		dispatchers int
		want        bool
	}{
		"a slow endpoint":                      {answer: slow, dispatchers: 9, want: true},
		"a rate limit that is out of reach":    {settings: Settings{RateLimit: 10}, answer: slow, dispatchers: 4, want: true},
		"the same once the replicas reach it":  {settings: Settings{RateLimit: 10}, answer: slow, dispatchers: 5},
		"a rate limit that one replica meets":  {settings: Settings{RateLimit: 1}, answer: slow, dispatchers: 1},
		"an endpoint that one dispatcher owns": {settings: Settings{Ordered: true}, answer: slow, dispatchers: 1},
		"an endpoint that fails":               {answer: Answer{Attempted: true, Took: time.Second}, dispatchers: 1},
		"an endpoint that hangs":               {answer: Answer{Attempted: true, TimedOut: true, Took: time.Second}, dispatchers: 1},
		"a fault of ours":                      {answer: Answer{OwnFault: true}, dispatchers: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Usual)
			tc.settings.State = Active
			tc.settings.MaxInFlight = 2
			w.settings["a"] = tc.settings
			w.replies["a"] = tc.answer
			for range 100 {
				w.arrive("a", "entity", false)
			}
			w.pass(10 * time.Second)
			if got := w.Scales("a", tc.dispatchers); got != tc.want {
				t.Errorf("Scales() = %t, want %t", got, tc.want)
			}
		})
	}
}

func TestReachCountsEachProjectOnce(t *testing.T) {
	w := newWorld(t, Usual)
	attempt := func(unanswered bool, endpointIDs ...string) {
		for _, id := range endpointIDs {
			w.settings[id] = Settings{State: Active, MaxInFlight: 1}
			w.replies[id] = Answer{Attempted: true, Unanswered: unanswered, Took: time.Millisecond}
			w.arrive(id, "", false)
		}
		w.pass(time.Second)
	}
	expect := func(when string, wantReached, wantUnreached int) {
		t.Helper()
		if reached, unreached := w.Reach(); reached != wantReached || unreached != wantUnreached {
			t.Errorf("%s: Reach() = %d, %d; want %d, %d", when, reached, unreached, wantReached, wantUnreached)
		}
	}
	attempt(false, "a1", "b1")
	attempt(true, "b2", "c1", "c2", "c3")
	expect("with one project wholly down, and one partly", 2, 1)
	w.pass(reachedFor)
	attempt(true, "a1", "b1")
	expect("once no project has replied for a while", 0, 3)
	w.pass(2 * forgetAfter)
	expect("with no recent attempts", 0, 0)
}
