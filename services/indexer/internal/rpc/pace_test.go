package rpc

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fakeNode answers a request's body, on virtual time.
type fakeNode func(body string) (status int, answer string)

func (f fakeNode) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	status, answer := f(string(body))
	time.Sleep(20 * time.Millisecond)
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(answer))}, err
}

func (f fakeNode) client(t *testing.T, perSecond float64) *Client {
	c, err := New(Config{
		URL: "http://127.0.0.1", MaxInFlight: 8, Rate: perSecond, Backoff: 250 * time.Millisecond,
		Observe: func(context.Context, string, string) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	c.http.Transport = f
	return c
}

// limited takes some calls in any second. Past that it refuses, and goes on refusing for a time.
type limited struct {
	perSecond int
	suspends  time.Duration
	status    int
	refusal   string

	mu          sync.Mutex
	taken       []time.Time
	until       time.Time
	suspensions int
}

func (l *limited) answer(string) (int, string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, n := time.Now(), len(l.taken)
	if now.After(l.until) && n >= l.perSecond && now.Sub(l.taken[n-l.perSecond]) < time.Second {
		l.until = now.Add(l.suspends)
		l.suspensions++
	}
	if !now.After(l.until) {
		return l.status, l.refusal
	}
	l.taken = append(l.taken, now)
	return http.StatusOK, `{"result":1}`
}

// saturate calls as fast as some clients allow, and returns how many of each one's calls a second succeeded.
func saturate(t *testing.T, lasting time.Duration, clients ...*Client) []float64 {
	ctx, cancel := context.WithTimeout(t.Context(), lasting)
	defer cancel()
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
	)
	rates := make([]float64, len(clients))
	for i := range 8 * len(clients) {
		callers.Go(func() {
			for ctx.Err() == nil {
				if _, err := Call[int](ctx, clients[i/8], "read"); err != nil {
					Sleep(ctx, time.Second)
					continue
				}
				mu.Lock()
				rates[i/8] += 1 / lasting.Seconds()
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return rates
}

func TestKeepsNearANodesLimit(t *testing.T) {
	const tronGrid = `{"Error":"request rate exceeded the allowed_rps(3), and the query server is suspended for 5 s"}`
	const plain = `{"Error":"exceeded the allowed_rps(3)"}`
	for name, node := range map[string]*limited{
		"status 200":          {perSecond: 3, suspends: 5 * time.Second, status: 200, refusal: plain},
		"status 403":          {perSecond: 3, suspends: 5 * time.Second, status: 403, refusal: plain},
		"status 429":          {perSecond: 3, suspends: 5 * time.Second, status: 429, refusal: tronGrid},
		"status 503, in text": {perSecond: 3, suspends: 5 * time.Second, status: 503, refusal: "lack of computing resources"},
		"a long suspension":   {perSecond: 15, suspends: 30 * time.Second, status: 403, refusal: plain},
		"-32005 for all":      {perSecond: 3, suspends: 5 * time.Second, status: 200, refusal: `{"error":{"code":-32005,"message":"limit exceeded"}}`},
		"no suspension":       {perSecond: 25, status: 429},
	} {
		synctest.Test(t, func(t *testing.T) {
			rate := saturate(t, 20*time.Minute, fakeNode(node.answer).client(t, 0))[0]
			if rate < 0.6*float64(node.perSecond) || node.suspends > 0 && node.suspensions > 8 {
				t.Errorf("%s: %.1f calls a second of %d, and %d suspensions", name, rate, node.perSecond, node.suspensions)
			}
		})
	}
}

func TestAChanceRefusalIsSoonForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once sync.Once
		c := fakeNode(func(string) (status int, answer string) {
			status = http.StatusOK
			once.Do(func() { status = http.StatusTooManyRequests })
			return status, `{"result":1}`
		}).client(t, 0)
		saturate(t, 40*time.Second, c)
		if c.IsSlowed() {
			t.Error("still slowed")
		}
	})
}

func TestAGivenRateGoesToTheLiveChainFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &limited{perSecond: 3, suspends: 5 * time.Second, status: 429}
		live := fakeNode(node.answer).client(t, 3)
		rates := saturate(t, time.Minute, live, live.Behind(8))
		if rates[0] < 2.7 || rates[1] > 0.1 || node.suspensions > 0 {
			t.Errorf("%.1f calls a second, and %d suspensions", rates, node.suspensions)
		}
	})
}

func TestAMethodThatIsSwitchedOffSlowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isOff := true
		c := fakeNode(func(body string) (int, string) {
			if isOff && strings.Contains(body, "receipts") {
				return http.StatusOK, `{"error":{"code":-32005,"message":"limit exceeded"}}`
			}
			return http.StatusOK, `{"result":1}`
		}).client(t, 0)
		call := func(method string) error {
			_, err := Call[int](t.Context(), c, method)
			return err
		}
		if err := errors.Join(call("chain"), call("receipts"), call("receipts")); !errors.Is(err, ErrRefused) || errors.Is(err, ErrRateLimited) || c.IsSlowed() {
			t.Errorf("slowed: %t, after %v", c.IsSlowed(), err)
		}
		isOff = false
		if err := call("receipts"); err != nil {
			t.Error(err)
		}
	})
}

func TestAPaceThatIsEnoughStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &limited{perSecond: 3, suspends: 5 * time.Second, status: 403, refusal: `{"Error":"exceeded the allowed_rps(3)"}`}
		c := fakeNode(node.answer).client(t, 0)
		// A block every three seconds takes five calls.
		for due, end := time.Now(), time.Now().Add(20*time.Minute); due.Before(end); due = due.Add(3 * time.Second) {
			time.Sleep(time.Until(due))
			for range 5 {
				if _, err := Call[int](t.Context(), c, "read"); err != nil {
					t.Fatal(err)
				}
			}
			if late := time.Since(due); late > 20*time.Second {
				t.Fatalf("a block is %s late", late)
			}
		}
		if node.suspensions > 2 {
			t.Errorf("%d suspensions", node.suspensions)
		}
	})
}
