package api

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/proto"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const (
	alice = "0xAe2Fc483527B8EF99EB5D9B44875F005ba1FaE13"
	bob   = "0x6b75d8af000000e20b7a7ddf000ba900b4009a80"
	// hook is never contacted: these tests run no dispatcher.
	hook = "https://hooks.example.com/chainbell"
)

// installation is what the replicas of a test share.
type installation struct {
	t       testing.TB
	server  *embedded.Server
	box     *secret.Box
	history *history.Store
	// skew is added to the API's clock.
	skew          atomic.Int64
	logs          lockedBuffer
	stopRecording func()
	catalog.Credentials
}

// replica is a running API, with a client for it.
type replica struct {
	*installation
	url     string
	broker  *broker.Broker
	catalog *catalog.Catalog
	service *Service
	client  *http.Client
	stop    func()
}

func setup(t testing.TB, options ...func(*Config)) *replica {
	t.Helper()
	in := &installation{t: t, server: brokertest.Server(t)}
	in.box = must(secret.NewBox(secret.NewEncryptionKey()))
	in.history = must(history.Open(t.Context(), historytest.SQLiteURL(t)))
	t.Cleanup(func() { _ = in.history.Close() })
	r := in.start(options...)
	r.recordAudit()
	in.Credentials = must(r.catalog.Install(t.Context(), func(catalog.Credentials) error { return nil }))
	return r
}

// recordAudit moves audit entries to the history, as a recorder would, until stopRecording.
func (r *replica) recordAudit() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { audit.Log{Broker: r.broker, Logger: slog.New(slog.DiscardHandler)}.Record(ctx, r.history) })
	r.stopRecording = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stopRecording)
}

// start adds a replica.
func (in *installation) start(options ...func(*Config)) *replica {
	t := in.t
	log := slog.New(slog.NewTextHandler(&in.logs, nil))
	r := &replica{installation: in, broker: brokertest.Connect(t, in.server)}
	r.catalog = must(catalog.Open(t.Context(), catalog.Config{Broker: r.broker, Box: in.box, WithAddresses: true, Logger: log}))
	t.Cleanup(r.catalog.Close)
	cfg := Config{
		Listener: must(net.Listen("tcp", "127.0.0.1:0")), Broker: r.broker, Catalog: r.catalog, History: in.history, Logger: log,
		Guard: egress.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}},
		now:   func() time.Time { return time.Now().Add(time.Duration(in.skew.Load())) },
	}
	for _, option := range options {
		option(&cfg)
	}
	r.url, r.service = "http://"+cfg.Listener.Addr().String(), must(New(cfg))
	r.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: time.Minute}

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.service.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		r.client.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run() = %v", err)
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (in *installation) advance(d time.Duration) { in.skew.Add(int64(d)) }

// reply is an answer, read in full.
type reply struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	body    string
}

// send makes a request such as "POST /channels". headers are names and values in turn.
func (r *replica) send(key, request, body string, headers ...string) reply {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequest(method, r.url+"/v1"+path, strings.NewReader(body)))
	if key != "" {
		req.Header.Set("X-Api-Key", key)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return r.roundTrip(req)
}

func (r *replica) roundTrip(req *http.Request) reply {
	r.t.Helper()
	answer := reply{t: r.t, request: req.Method + " " + req.URL.Path}
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Errorf("%s: %v", answer.request, err)
		return answer
	}
	defer resp.Body.Close()
	answer.status, answer.header, answer.body = resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))
	return answer
}

func (r *replica) api(request, body string, headers ...string) reply {
	r.t.Helper()
	return r.send(r.APIKey, request, body, headers...)
}

func (r *replica) manage(request, body string, headers ...string) reply {
	r.t.Helper()
	return r.send(r.ManagementKey, request, body, headers...)
}

func (r *replica) publish(request, body string, headers ...string) reply {
	r.t.Helper()
	return r.send(r.IngestKey, request, body, headers...)
}

// want checks the status, that an error is a problem document, and that the body holds each of parts.
func (r reply) want(status int, parts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s = %d %.600s; want %d", r.request, r.status, r.body, status)
	}
	if status >= http.StatusBadRequest {
		p := as[problem.Problem](r)
		if r.header.Get("Content-Type") != problem.MediaType || p.Status != status || p.Title == "" || p.Detail == "" ||
			!strings.Contains(p.Type, "/errors/") || strings.HasSuffix(p.Type, "/") {
			r.t.Errorf("%s is not a whole problem document: %s", r.request, r.body)
		}
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Errorf("%s = %.1500s; want %s in it", r.request, r.body, part)
		}
	}
	return r
}

// wantInvalid checks for a 400 that names the field.
func (r reply) wantInvalid(field string) reply {
	r.t.Helper()
	fields := as[problem.Problem](r.want(http.StatusBadRequest)).Fields
	if !slices.ContainsFunc(fields, func(f problem.Field) bool { return f.Name == field && f.Reason != "" }) {
		r.t.Errorf("%s = %.600s; want the field %s", r.request, r.body, field)
	}
	return r
}

func (r reply) without(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.body, part) {
			r.t.Errorf("%s = %.600s; want no %s in it", r.request, r.body, part)
		}
	}
	return r
}

func (r reply) wantRetryAfter() {
	r.t.Helper()
	if r.header.Get("Retry-After") == "" {
		r.t.Errorf("%s has no Retry-After", r.request)
	}
}

func as[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		r.t.Fatalf("%s = %.600s: %v", r.request, r.body, err)
	}
	return value
}

func itemOf[T any](r reply) T {
	r.t.Helper()
	return as[model.One[T]](r).Item
}

// channel creates a channel, with more members of its config if any are given.
func (r *replica) channel(config ...string) model.CreatedChannel {
	r.t.Helper()
	members := strings.Join(append(config, `"url":"`+hook+`"`), ",")
	return as[model.CreatedChannel](r.api("POST /channels", `{"name":"Deposits","config":{`+members+`}}`).want(201))
}

func (r *replica) destination(channelID string) catalog.Destination {
	return must(r.catalog.Channels.Get(channelID).Open(r.box))
}

// key stores a key of the first project or workspace, and returns its text.
func (r *replica) key(keyType catalog.KeyType, change func(*catalog.Key)) string {
	key, text := catalog.NewKey(keyType, "test", r.WorkspaceID, "", time.Now())
	switch keyType {
	case catalog.KeyAPI:
		key.ProjectID = r.ProjectID
	case catalog.KeyIngest:
		key.WorkspaceID = ""
	}
	if change != nil {
		change(key)
	}
	check(r.catalog.Keys.Create(r.t.Context(), key))
	return text
}

// stored is a message in the broker.
type stored[M any] struct {
	subject, traceparent, tracestate string
	body                             *M
}

func messages[M any, P interface {
	*M
	proto.Message
}](r *replica, stream string) []stored[M] {
	var all []stored[M]
	state := must(r.broker.Info(r.t.Context(), stream))
	for sequence := max(state.FirstSeq, 1); sequence <= state.LastSeq; sequence++ {
		msg := must(r.broker.Stream(stream).GetMsg(r.t.Context(), sequence))
		body := new(M)
		check(broker.Decode(msg.Header, msg.Data, P(body)))
		all = append(all, stored[M]{msg.Subject, msg.Header.Get("traceparent"), msg.Header.Get("tracestate"), body})
	}
	return all
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v; want %v", what, got, want)
	}
}

func numbered(i int) string { return fmt.Sprintf("0x%040x", i) }

// must and check are for set-up that can't fail unless the test itself is broken.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
