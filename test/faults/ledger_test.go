//go:build unix

package faults_test

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// failOneIn is how many notifications there are for each whose first request is answered 500.
const failOneIn = 12

// key names a notification without its id: by the path that it goes to, and its txid or entity.
type key struct{ path, subject string }

// entry is what was published for a notification, and what its endpoint saw.
type entry struct {
	// acknowledged says that everything that makes it due was answered 202.
	acknowledged bool
	id           string
	body         []byte
	// successes counts the requests answered 200.
	requests, successes int
	// abandoned says that a sender went away before the answer, and resumedAt when the next request came.
	abandoned bool
	resumedAt time.Time
}

// ledger is the endpoint of the load, and the record of what it is owed.
type ledger struct {
	seed uint64
	// answers holds every reply back while it is shut.
	answers gate
	// reached is about the height of the last block notified.
	reached atomic.Int64

	mu      sync.Mutex
	entries map[key]*entry
	wrong   []string
}

// expect comes before the publishing, since a notification may overtake the 202.
func (l *ledger) expect(keys []key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range keys {
		l.entries[k] = &entry{}
	}
}

func (l *ledger) acknowledge(keys []key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range keys {
		l.entries[k].acknowledged = true
	}
}

func (l *ledger) complain(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wrong = append(l.wrong, fmt.Sprintf(format, args...))
}

func (l *ledger) answer(w http.ResponseWriter, r *http.Request, got harness.Request) {
	k := key{strings.TrimPrefix(got.URI, "/"), cmp.Or(got.Get("item.txid").Str, got.Get("entityId").Str)}
	l.reached.Store(max(l.reached.Load(), got.Get("item.details.block.block_height").Int()))
	e, fail, err := l.arrive(k, got)
	if err != nil {
		l.complain("%v: %v", k, err)
		return
	}
	select {
	case <-l.answers.opened():
	case <-r.Context().Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case r.Context().Err() != nil:
		e.abandoned, e.resumedAt = true, time.Time{}
		w.WriteHeader(http.StatusServiceUnavailable)
	case fail:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		e.successes++
	}
}

func (l *ledger) arrive(k key, got harness.Request) (e *entry, fail bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e = l.entries[k]
	switch {
	case e == nil:
		return nil, false, fmt.Errorf("%s was sent, and nothing published calls for it", got.EventID())
	case e.requests == 0:
		e.id, e.body = got.EventID(), got.Body
		fail = crc32.ChecksumIEEE(fmt.Append(nil, l.seed, k))%failOneIn == 0
	case e.id != got.EventID():
		return nil, false, fmt.Errorf("came as %s and as %s", e.id, got.EventID())
	case !bytes.Equal(e.body, got.Body):
		return nil, false, fmt.Errorf("%s came with two bodies", e.id)
	}
	e.requests++
	if e.abandoned && e.resumedAt.IsZero() {
		e.resumedAt = got.At
	}
	return e, fail, nil
}

// snapshot copies the entries.
func (l *ledger) snapshot() map[key]entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := make(map[key]entry, len(l.entries))
	for k, e := range maps.All(l.entries) {
		entries[k] = *e
	}
	return entries
}

// complaints returns the rules that have been broken since the last call.
func (l *ledger) complaints() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	wrong := l.wrong
	l.wrong = nil
	return wrong
}
