// Package snapshot copies streams out of the broker and restores them.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/jsapi"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const (
	chunkBytes = 128 << 10
	// chunkWait bounds a silence of the server during a copy, and restoreWait its work on the last chunk.
	chunkWait, restoreWait = 30 * time.Second, time.Hour
)

// Snapshot describes a stream's copy in the server's own format, which keeps sequences, times and consumers.
type Snapshot struct {
	Stream string          `json:"stream"`
	State  json.RawMessage `json:"state"`
	// Due are the retries that fell due during the copy. A timer stops for nobody, and may have left before it was copied.
	Due []Due `json:"due,omitempty"`
}

// Due is a stored retry.
type Due struct {
	Header nats.Header `json:"header,omitempty"`
	Data   []byte      `json:"data"`
}

// BackupOrder has the witness first, so that it claims nothing that the others lack, and the catalog last, so that it
// knows of all that they hold.
func BackupOrder(format int) []string {
	names := layout.Lasting(format)
	at := slices.Index(names, broker.BucketStream(broker.BucketWitness))
	if at < 0 {
		return names
	}
	return slices.Concat(names[at:at+1], names[:at], names[at+1:])
}

// Take copies a stream.
func Take(ctx context.Context, b *broker.Broker, stream string, w io.Writer) (Snapshot, error) {
	chunks, err := b.Conn.SubscribeSync(b.Conn.NewInbox())
	if err != nil {
		return Snapshot{}, err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	// A bucket's consumers are mirrors, which end with their processes.
	request := fmt.Appendf(
		nil,
		`{"deliver_subject":%q,"chunk_size":%d,"no_consumers":%t}`,
		chunks.Subject,
		chunkBytes,
		strings.HasPrefix(stream, broker.BucketStream("")),
	)
	answer, err := jsapi.Ask(ctx, b, chunkWait, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+stream, request)
	for err == nil {
		var chunk *nats.Msg
		waiting, cancel := context.WithTimeout(ctx, chunkWait)
		chunk, err = chunks.NextMsgWithContext(waiting)
		cancel()
		if err != nil {
			break
		}
		if len(chunk.Data) == 0 {
			status := chunk.Header.Get("Status")
			if status != "" && status != "204" {
				err = fmt.Errorf("the broker gave up: %s %s", status, chunk.Header.Get("Description"))
			}
			break
		}
		_, err = w.Write(chunk.Data)
		if err == nil && chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
	}
	snapshot := Snapshot{Stream: stream, State: answer.State}
	if err == nil && stream == broker.StreamRetries {
		snapshot.Due, err = dueSince(ctx, b, answer.State)
	}
	return snapshot, err
}

func dueSince(ctx context.Context, b *broker.Broker, copied json.RawMessage) (due []Due, err error) {
	var before jetstream.StreamState
	if err := json.Unmarshal(copied, &before); err != nil {
		return nil, err
	}
	now, err := b.Info(ctx, broker.StreamRetries)
	for next := before.LastSeq + 1; err == nil && next <= now.LastSeq; {
		var m *jetstream.RawStreamMsg
		m, err = b.Stream(broker.StreamRetries).GetMsg(ctx, next, jetstream.WithGetMsgSubject(broker.SubjectDue))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return due, nil
		} else if err == nil {
			maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
			due = append(due, Due{m.Header, m.Data})
			next = m.Sequence + 1
		}
	}
	return due, err
}

// RestoreFleeting creates the streams that no backup has, since they forget within a minute.
func RestoreFleeting(ctx context.Context, b *broker.Broker, plan layout.Plan) error {
	for _, cfg := range plan.Wanted {
		if slices.Contains(layout.Lasting(plan.Format), cfg.Name) {
			continue
		}
		cfg.Replicas = b.Config.Replicas
		cfg.Metadata = layout.FormatStamp(plan.Format)
		if _, err := b.JS.CreateStream(ctx, cfg); err != nil {
			return fmt.Errorf("restore %s: %w", cfg.Name, layout.Explain(b, err))
		}
	}
	return nil
}

// Restore creates a stream from its copy, with the replicas and the limits that suit this broker.
func Restore(ctx context.Context, b *broker.Broker, plan layout.Plan, snapshot Snapshot, r io.Reader) error {
	at := slices.IndexFunc(plan.Wanted, func(cfg jetstream.StreamConfig) bool { return cfg.Name == snapshot.Stream })
	if at < 0 {
		return errors.New("the backup's format has no such stream")
	}
	cfg := plan.Wanted[at]
	cfg.Replicas = b.Config.Replicas
	cfg.Metadata = layout.FormatStamp(plan.Format)
	request, err := json.Marshal(struct {
		Config jetstream.StreamConfig `json:"config"`
		State  json.RawMessage        `json:"state"`
	}{cfg, snapshot.State})
	if err != nil {
		return err
	}
	answer, err := jsapi.Ask(ctx, b, chunkWait, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+cfg.Name, request)
	for chunk := make([]byte, chunkBytes); err == nil; {
		n, readErr := io.ReadFull(r, chunk)
		if readErr != nil && readErr != io.EOF && readErr != io.ErrUnexpectedEOF {
			return readErr
		}
		// An empty chunk ends the copy, and is answered when the stream is there.
		_, err = jsapi.Ask(ctx, b, restoreWait, answer.DeliverSubject, chunk[:n])
		if n == 0 {
			break
		}
	}
	if err != nil {
		return layout.Explain(b, err)
	}
	var due []broker.Message
	for _, d := range snapshot.Due {
		due = append(due, broker.Message{Subject: broker.SubjectDue, Header: d.Header, Data: d.Data})
	}
	return b.PublishWithRetry(ctx, due...)
}
