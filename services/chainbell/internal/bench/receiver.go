package bench

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// endpoint is one channel's receiver.
type endpoint struct {
	kind   endpointKind
	secret string
}

type endpointKind int

const (
	healthy endpointKind = iota
	hung
	failing
	// counting is the neighbour's, whose deliveries are only counted.
	counting
)

// verifier checks a request's signature and returns its event id.
type verifier func(header http.Header, body []byte, secret string) (eventID string, ok bool)

// tally follows the transactions of one run, whose sequences start at first.
type tally struct {
	first  int
	verify verifier
	// endpointOf says where a sequence belongs.
	endpointOf func(sequence int) int
	began      time.Time

	// sentAt, receivedAt and eventIDs have a place for each transaction. Times count from began.
	sentAt, receivedAt []atomic.Int64
	eventIDs           []atomic.Uint64

	accepted, received, repeated, wrong atomic.Int64
	done                                chan struct{}
}

func newTally(first, count int, verify verifier, endpointOf func(int) int) *tally {
	return &tally{
		first: first, verify: verify, endpointOf: endpointOf, began: time.Now(), done: make(chan struct{}),
		sentAt: make([]atomic.Int64, count), receivedAt: make([]atomic.Int64, count), eventIDs: make([]atomic.Uint64, count),
	}
}

// receiver serves every endpoint, at /<its index>.
type receiver struct {
	url       string
	endpoints []endpoint
	tally     atomic.Pointer[tally]
	// refused counts the attempts that the failing endpoint has put off, and counted those of the counting one.
	refused, counted atomic.Int64
	server           *http.Server
}

var (
	bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	seed   = maphash.MakeSeed()
)

func listen(address string, endpoints []endpoint) (*receiver, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--receiver-listen: %w", err)
	}
	r := &receiver{url: "http://" + listener.Addr().String() + "/", endpoints: endpoints}
	r.server = &http.Server{Handler: r}
	// It ends with Close. Any earlier failure shows as lost deliveries.
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *receiver) urlOf(index int) string { return r.url + strconv.Itoa(index) }

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	_, readErr := body.ReadFrom(http.MaxBytesReader(w, req.Body, 1<<20))
	index, err := strconv.Atoi(strings.TrimPrefix(req.URL.Path, "/"))
	t := r.tally.Load()
	if readErr != nil || err != nil || index < 0 || index >= len(r.endpoints) {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	e := &r.endpoints[index]
	switch e.kind {
	case hung:
		<-req.Context().Done()
	case failing:
		r.refused.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	case counting:
		r.counted.Add(1)
	case healthy:
		if t != nil {
			t.count(index, req.Header, body.Bytes(), e.secret)
		}
	}
}

func (t *tally) count(index int, header http.Header, body []byte, secret string) {
	_, txid, _ := bytes.Cut(body, []byte(txidStart))
	if len(txid) < txidRandom+txidSequence {
		t.wrong.Add(1)
		return
	}
	sequence, err := strconv.ParseInt(string(txid[txidRandom:][:txidSequence]), 16, 64)
	i := int(sequence) - t.first
	if err == nil && i < 0 {
		t.repeated.Add(1) // of an earlier run
		return
	}
	eventID, signed := t.verify(header, body, secret)
	if err != nil || !signed || i >= len(t.sentAt) || t.endpointOf(int(sequence)) != index {
		t.wrong.Add(1)
		return
	}
	id := maphash.String(seed, eventID) | 1
	switch {
	case t.eventIDs[i].CompareAndSwap(0, id):
		t.receivedAt[i].Store(int64(time.Since(t.began)))
		if t.received.Add(1) == int64(len(t.sentAt)) {
			close(t.done)
		}
	case t.eventIDs[i].Load() == id:
		t.repeated.Add(1)
	default:
		t.wrong.Add(1)
	}
}
