package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

type snapshotAnswer struct {
	Error          *jetstream.APIError `json:"error"`
	State          json.RawMessage     `json:"state"`
	DeliverSubject string              `json:"deliver_subject"`
}

func (b *Broker) ask(ctx context.Context, wait time.Duration, subject string, request []byte) (answer snapshotAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	msg, err := b.Conn.RequestWithContext(ctx, subject, request)
	// A cluster may name a subject before every server has heard of it.
	for tries := 0; errors.Is(err, nats.ErrNoResponders) && tries < 50 && Sleep(ctx, 100*time.Millisecond); tries++ {
		msg, err = b.Conn.RequestWithContext(ctx, subject, request)
	}
	if err != nil || len(msg.Data) == 0 {
		return answer, err
	}
	if strings.HasPrefix(string(msg.Data), "-ERR") {
		return answer, errors.New(string(msg.Data))
	}
	if err := json.Unmarshal(msg.Data, &answer); err != nil || answer.Error == nil {
		return answer, err
	}
	return answer, answer.Error
}

// BackupOrder has the witness first, so that it claims nothing that the others lack, and the catalog last, so that it
// knows of all that they hold.
func BackupOrder(format int) []string {
	names := Lasting(format)
	at := slices.Index(names, BucketStream(BucketWitness))
	if at < 0 {
		return names
	}
	return slices.Concat(names[at:at+1], names[:at], names[at+1:])
}

// Snapshot copies a stream.
func (b *Broker) Snapshot(ctx context.Context, stream string, w io.Writer) (Snapshot, error) {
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
		strings.HasPrefix(stream, BucketStream("")),
	)
	answer, err := b.ask(ctx, chunkWait, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+stream, request)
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
	if err == nil && stream == StreamRetries {
		snapshot.Due, err = b.dueSince(ctx, answer.State)
	}
	return snapshot, err
}

func (b *Broker) dueSince(ctx context.Context, copied json.RawMessage) (due []Due, err error) {
	var before jetstream.StreamState
	if err := json.Unmarshal(copied, &before); err != nil {
		return nil, err
	}
	now, err := b.Info(ctx, StreamRetries)
	for next := before.LastSeq + 1; err == nil && next <= now.LastSeq; {
		var m *jetstream.RawStreamMsg
		m, err = b.Stream(StreamRetries).GetMsg(ctx, next, jetstream.WithGetMsgSubject(SubjectDue))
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

// Stored names the streams of Chainbell that the broker has.
func (p Plan) Stored() []string { return slices.Sorted(maps.Keys(p.stored)) }

// RestoreFleeting creates the streams that no backup has, since they forget within a minute.
func (b *Broker) RestoreFleeting(ctx context.Context, plan Plan) error {
	for _, cfg := range plan.wanted {
		if slices.Contains(Lasting(plan.format), cfg.Name) {
			continue
		}
		cfg.Replicas = b.cfg.Replicas
		cfg.Metadata = map[string]string{formatKey: strconv.Itoa(plan.format)}
		if _, err := b.JS.CreateStream(ctx, cfg); err != nil {
			return fmt.Errorf("restore %s: %w", cfg.Name, b.explain(err))
		}
	}
	return nil
}

// Restore creates a stream from its copy, with the replicas and the limits that suit this broker.
func (b *Broker) Restore(ctx context.Context, plan Plan, snapshot Snapshot, r io.Reader) error {
	at := indexOf(plan.wanted, snapshot.Stream)
	if at < 0 {
		return errors.New("the backup's format has no such stream")
	}
	cfg := plan.wanted[at]
	cfg.Replicas = b.cfg.Replicas
	cfg.Metadata = map[string]string{formatKey: strconv.Itoa(plan.format)}
	request, err := json.Marshal(struct {
		Config jetstream.StreamConfig `json:"config"`
		State  json.RawMessage        `json:"state"`
	}{cfg, snapshot.State})
	if err != nil {
		return err
	}
	answer, err := b.ask(ctx, chunkWait, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+cfg.Name, request)
	for chunk := make([]byte, chunkBytes); err == nil; {
		n, readErr := io.ReadFull(r, chunk)
		if readErr != nil && readErr != io.EOF && readErr != io.ErrUnexpectedEOF {
			return readErr
		}
		// An empty chunk ends the copy, and is answered when the stream is there.
		_, err = b.ask(ctx, restoreWait, answer.DeliverSubject, chunk[:n])
		if n == 0 {
			break
		}
	}
	if err != nil {
		return b.explain(err)
	}
	var due []Message
	for _, d := range snapshot.Due {
		due = append(due, Message{Subject: SubjectDue, Header: d.Header, Data: d.Data})
	}
	return b.PublishWithRetry(ctx, due...)
}
