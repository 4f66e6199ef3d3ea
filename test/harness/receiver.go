package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Request is one that a Receiver got.
type Request struct {
	Header http.Header
	// URI is the path and query, as sent.
	URI  string
	Body []byte
	At   time.Time
}

// Get reads the body by a gjson path.
func (r Request) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// EventID is the X-Webhook-Event-Id header.
func (r Request) EventID() string { return r.Header.Get("X-Webhook-Event-Id") }

// Receiver is an endpoint that keeps what it gets.
type Receiver struct {
	URL string
	// Connections counts those accepted.
	Connections atomic.Int64

	t        testing.TB
	mu       sync.Mutex
	requests []Request
	answer   Answer
}

// Answer writes the reply to a request, which is also given whole.
type Answer func(w http.ResponseWriter, r *http.Request, got Request)

// Status answers with a status alone.
func Status(code int) Answer {
	return func(w http.ResponseWriter, _ *http.Request, _ Request) { w.WriteHeader(code) }
}

// Hang answers only when the sender has given up.
func Hang(_ http.ResponseWriter, r *http.Request, _ Request) { <-r.Context().Done() }

// NewReceiver answers 200 until told otherwise.
func NewReceiver(t testing.TB) *Receiver {
	rc := &Receiver{t: t, answer: Status(http.StatusOK)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		got := Request{r.Header, r.RequestURI, body, time.Now()}
		rc.mu.Lock()
		rc.requests = append(rc.requests, got)
		answer := rc.answer
		rc.mu.Unlock()
		answer(w, r, got)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			rc.Connections.Add(1)
		}
	}
	server.Start()
	// The sender may outlive the receiver, and Close alone would wait for its hung requests.
	t.Cleanup(func() { server.Config.Close() })
	rc.URL = server.URL
	return rc
}

// Answering changes the reply.
func (rc *Receiver) Answering(answer Answer) *Receiver {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.answer = answer
	return rc
}

// Requests returns those so far, in order of arrival.
func (rc *Receiver) Requests() []Request {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return slices.Clip(rc.requests)
}

// Await waits for n requests, and returns all so far. It waits for as long as they keep coming, in thousands.
func (rc *Receiver) Await(n int) []Request {
	rc.t.Helper()
	defer func() {
		got := len(rc.Requests())
		if got < n {
			rc.t.Logf("the receiver got %d", got)
		}
	}()
	for got := 0; got < n; got = len(rc.Requests()) {
		Eventually(rc.t, fmt.Sprintf("%d requests", n), func() bool { return len(rc.Requests()) >= min(got+1000, n) })
	}
	return rc.Requests()
}

// Expect waits for n requests and fails the test if there are more.
func (rc *Receiver) Expect(n int) []Request {
	rc.t.Helper()
	requests := rc.Await(n)
	if len(requests) != n {
		rc.t.Fatalf("the receiver got %d requests, want %d", len(requests), n)
	}
	return requests
}
