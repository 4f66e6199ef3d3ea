// Package snapshot copies streams out of the broker and restores them.
package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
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
	// Late are the messages that took the place of others during the copy, which may then have neither: the retries that
	// fell due, and the catalog's changes.
	Late []Message `json:"due,omitempty"`
}

// Message is a stored message. With no subject, it is a retry that is due.
type Message struct {
	Subject string      `json:"subject,omitempty"`
	Header  nats.Header `json:"header,omitempty"`
	Data    []byte      `json:"data"`
}

// lateSubjects are those of the streams that go on replacing messages while the services are paused.
var lateSubjects = map[string]string{
	broker.StreamRetries: broker.SubjectDue,
	broker.StreamCatalog: broker.BucketPrefix(broker.BucketCatalog) + ">",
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
	if err == nil && lateSubjects[stream] != "" {
		snapshot.Late, err = snapshot.readLate(ctx, b)
	}
	return snapshot, err
}

func (s Snapshot) state() (state jetstream.StreamState, err error) {
	err = json.Unmarshal(s.State, &state)
	return state, err
}

// readLate reads to the stream's very end, since a message that is replaced again meanwhile moves there.
func (s Snapshot) readLate(ctx context.Context, b *broker.Broker) (late []Message, err error) {
	copied, err := s.state()
	if err != nil {
		return nil, err
	}
	for next := copied.LastSeq + 1; ; {
		m, err := b.Stream(s.Stream).GetMsg(ctx, next, jetstream.WithGetMsgSubject(lateSubjects[s.Stream]))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return late, nil
		}
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		late = append(late, Message{m.Subject, m.Header, m.Data})
		next = m.Sequence + 1
	}
}

// CheckFits refuses a copy that is larger than its stream may be on this broker, which would drop its oldest messages.
func (s Snapshot) CheckFits(plan layout.Plan) error {
	cfg, err := s.config(plan)
	if err != nil {
		return err
	}
	copied, err := s.state()
	if err == nil && cfg.MaxAge == 0 && cfg.MaxBytes > 0 && copied.Bytes > uint64(cfg.MaxBytes) {
		return fmt.Errorf("the backup's %s holds %s, and its share of this NATS account is %s: give the account more storage",
			s.Stream, humanize.IBytes(copied.Bytes), humanize.IBytes(uint64(cfg.MaxBytes)))
	}
	return err
}

func (s Snapshot) config(plan layout.Plan) (jetstream.StreamConfig, error) {
	at := slices.IndexFunc(plan.Wanted, func(cfg jetstream.StreamConfig) bool { return cfg.Name == s.Stream })
	if at < 0 {
		return jetstream.StreamConfig{}, fmt.Errorf("the backup's format has no stream %s", s.Stream)
	}
	return plan.Wanted[at], nil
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
	cfg, err := snapshot.config(plan)
	if err != nil {
		return err
	}
	cfg.Replicas = b.Config.Replicas
	cfg.Metadata = layout.FormatStamp(plan.Format)
	if cfg.Name != broker.StreamCatalog {
		return fill(ctx, b, cfg, snapshot, r)
	}
	// The catalog comes last, and the server keeps what it has of a stream if its restore is cut off.
	unfinished := cfg
	unfinished.Metadata = layout.RestoringStamp(plan.Format)
	if err := fill(ctx, b, unfinished, snapshot, r); err != nil {
		return err
	}
	return b.Retry(ctx, "finish the restore", func() error {
		_, err := b.JS.UpdateStream(ctx, cfg)
		return err
	})
}

func fill(ctx context.Context, b *broker.Broker, cfg jetstream.StreamConfig, snapshot Snapshot, r io.Reader) error {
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
	// One at a time, since a key's later value must win.
	for _, m := range snapshot.Late {
		late := broker.Message{Subject: cmp.Or(m.Subject, broker.SubjectDue), Header: m.Header, Data: m.Data}
		if err := b.PublishWithRetry(ctx, late); err != nil {
			return err
		}
	}
	return nil
}
