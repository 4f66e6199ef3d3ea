package retryscheduler

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestNext(t *testing.T) {
	channel := policy{steps: []time.Duration{10 * time.Second, 2 * time.Hour}, maxAttempts: 4, disables: true}
	outbound := policy{steps: channel.steps, maxAttempts: 4}
	for name, tc := range map[string]struct {
		policy  policy
		failure failure
		wait    time.Duration
		giveUp  string
	}{
		"the lowest roll takes a tenth off":      {channel, failure{attempt: 1}, 9 * time.Second, ""},
		"the last step repeats":                  {channel, failure{attempt: 3, roll: 0.5}, 2 * time.Hour, ""},
		"the first attempt counts":               {channel, failure{attempt: 4}, 0, "attempts_exhausted"},
		"a lowered max_attempts ends it":         {channel, failure{attempt: 9}, 0, "attempts_exhausted"},
		"410 ends it at once":                    {channel, failure{attempt: 1, status: 410}, 0, "gone"},
		"but not for an outbound endpoint":       {outbound, failure{attempt: 1, status: 410}, 9 * time.Second, ""},
		"Retry-After never shortens":             {channel, failure{attempt: 1, retryAfter: time.Second}, 9 * time.Second, ""},
		"Retry-After lengthens":                  {channel, failure{attempt: 1, retryAfter: time.Minute}, time.Minute, ""},
		"up to an hour":                          {channel, failure{attempt: 1, retryAfter: 99 * time.Hour}, time.Hour, ""},
		"or to twice the step if that is longer": {channel, failure{attempt: 2, retryAfter: 99 * time.Hour}, 4 * time.Hour, ""},
	} {
		if wait, giveUp := tc.policy.next(tc.failure); wait != tc.wait || giveUp != tc.giveUp {
			t.Errorf("%s: got %s, %q; want %s, %q", name, wait, giveUp, tc.wait, tc.giveUp)
		}
	}
}

func TestAWaitIsWithinATenthOfItsStep(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		step := time.Millisecond + time.Duration(random.Int64N(int64(MaxStep)))
		wait, _ := policy{steps: []time.Duration{step}, maxAttempts: 10}.next(failure{attempt: 1 + random.IntN(9), roll: random.Float64()})
		if (wait - step).Abs() > step/10+1 {
			t.Fatalf("step %s gave %s", step, wait)
		}
	}
}
