// Package queues runs real message brokers on loopback for channels to publish to, and reads what arrived.
package queues

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"
)

// User and Password sign in to each server.
const User, Password = "tenant", "correct-horse"

// MaxMessageBytes is each server's limit.
const MaxMessageBytes = 200_000

// Message is one that a queue holds.
type Message struct {
	// Header has the names as they were sent.
	Header http.Header
	Body   []byte
	// Key is what the broker identifies or partitions it by.
	Key       string
	Timestamp time.Time
}

// Queue is a place on a server that a channel can be pointed at before it exists.
type Queue interface {
	// Config is a channel's config, without its braces, for a server that is reached at an address.
	Config(address, password string) string
	Create()
	// Messages returns all that have arrived.
	Messages() []Message
}

func newName() string { return "q" + rand.Text() }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
