// Package cluster says how safely the broker's servers keep the streams: whose replicas are missing, and when each syncs.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const (
	// answersEnd is the silence after which every server is taken to have answered. Their number isn't known.
	answersEnd = 300 * time.Millisecond
	// SubjectServerSettings asks every server for its JetStream settings. Only the system account may, unless it exports
	// the subject.
	SubjectServerSettings = "$SYS.REQ.SERVER.PING.JSZ"
)

// ServerAnswer is what one server says to a monitoring request.
type ServerAnswer[T any] struct {
	Server struct{ Name string }
	Data   T
}

// AskServers sends a monitoring request. No server answers an account that may not ask.
func AskServers[T any](ctx context.Context, b *broker.Broker, subject string) ([]ServerAnswer[T], error) {
	inbox, err := b.Conn.SubscribeSync(b.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if err := b.Conn.PublishRequest(subject, inbox.Subject, nil); err != nil {
		return nil, err
	}
	var answers []ServerAnswer[T]
	for ctx.Err() == nil {
		msg, err := inbox.NextMsg(answersEnd)
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
			return answers, nil
		}
		if err != nil {
			return nil, err
		}
		var answer ServerAnswer[T]
		if err := json.Unmarshal(msg.Data, &answer); err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return nil, ctx.Err()
}

// Syncing is what can be seen of when the broker writes to its disks.
type Syncing struct {
	// Always names the servers that sync before each acknowledgement, and Every has the others' intervals.
	Always []string
	Every  map[string]time.Duration
	// AsyncStreams have persist_mode async, which overrides their server's setting.
	AsyncStreams []string
}

// ReadSyncing asks the servers and reads the streams' settings.
func ReadSyncing(ctx context.Context, b *broker.Broker) (Syncing, error) {
	type settings struct {
		Config struct {
			Interval time.Duration `json:"sync_interval"`
			Always   bool          `json:"sync_always"`
		}
	}
	answers, err := AskServers[settings](ctx, b, SubjectServerSettings)
	if err != nil {
		return Syncing{}, err
	}
	found := Syncing{Every: map[string]time.Duration{}}
	for _, answer := range answers {
		// A server without JetStream has neither.
		config := answer.Data.Config
		switch {
		case config.Always:
			found.Always = append(found.Always, answer.Server.Name)
		case config.Interval > 0:
			found.Every[answer.Server.Name] = config.Interval
		}
	}
	streams, _, err := layout.ListStreams(ctx, b)
	for name, info := range streams {
		if info.Config.PersistMode == jetstream.AsyncPersistMode {
			found.AsyncStreams = append(found.AsyncStreams, name)
		}
	}
	slices.Sort(found.Always)
	slices.Sort(found.AsyncStreams)
	return found, err
}
