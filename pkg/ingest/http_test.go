package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
)

const (
	key         = "vilna_ing_0123456789abcdefghijklmnABCDEF"
	traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

var head = Head{ChainGID: "eip155:1", BlockHeight: 1, BlockHash: "b", ParentHash: "a"}

func traced(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// setupAPI serves the scripted answers in turn and then accepts everything. requests lists what arrived.
func setupAPI(t *testing.T, script ...http.HandlerFunc) (client *Client, requests func() []string) {
	t.Helper()
	var (
		mu   sync.Mutex
		seen []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Header.Get("X-Api-Key") != key || r.ContentLength > maxRequestBytes {
			t.Errorf("a request of %d bytes with key %q", r.ContentLength, r.Header.Get("X-Api-Key"))
		}
		var records []json.RawMessage
		if r.Method == http.MethodPost {
			if err := json.NewDecoder(r.Body).Decode(&records); err != nil {
				t.Error(err)
			}
		}
		seen = append(seen, strings.TrimSpace(fmt.Sprintln(path.Base(r.URL.Path), len(records), r.Header.Get("Traceparent"))))
		if len(seen) <= len(script) {
			script[len(seen)-1](w, r)
			return
		}
		answer(http.StatusAccepted, fmt.Sprintf(`{"accepted":%d}`, len(records)))(w, r)
	}))
	t.Cleanup(server.Close)
	client, err := NewHTTP(server.URL+"/", key, WithHTTPClient(server.Client()), WithRetryFor(20*time.Second))
	if err != nil {
		t.Fatal(err)
	}
	return client, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestHTTPBatches(t *testing.T) {
	small := padded(100)
	for name, tc := range map[string]struct {
		records []Record
		want    []string
	}{
		"nothing":  {nil, nil},
		"in order": {[]Record{small, small, head, small, RawEvent(`{}`)}, []string{"transactions 2", "heads 1", "transactions 1", "events 1"}},
		"by count": {slices.Repeat([]Record{small}, 10_001), []string{"transactions 10000", "transactions 1"}},
		"by size":  {slices.Repeat([]Record{padded(512 << 10)}, 32), []string{"transactions 31", "transactions 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			client, requests := setupAPI(t)
			if err := client.Publish(t.Context(), tc.records...); err != nil || !slices.Equal(requests(), tc.want) {
				t.Errorf("Publish() = %v with requests %q; want %q", err, requests(), tc.want)
			}
		})
	}
}

func TestHTTPRetriesBeforeSendingTheHead(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	client, requests := setupAPI(t, hangUp, answer(502, "<html>"), answer(429, "{}", "Retry-After", "1"))
	start := time.Now()
	if err := client.Publish(traced(t.Context()), padded(100), head); err != nil {
		t.Fatal(err)
	}
	want := append(slices.Repeat([]string{"transactions 1 " + traceparent}, 4), "heads 1 "+traceparent)
	if !slices.Equal(requests(), want) {
		t.Errorf("requests = %q; want %q", requests(), want)
	}
	if took := time.Since(start); took < time.Second {
		t.Errorf("came back after %v, before Retry-After had passed", took)
	}
}

func TestHTTPRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		answer http.HandlerFunc
		want   *Error
	}{
		"invalid": {
			answer(400, `{"type":"/errors/invalid","title":"T","status":400,"detail":"D","fields":[{"name":"[0].txid","reason":"R"}]}`),
			&Error{Status: 400, Type: "/errors/invalid", Title: "T", Detail: "D", Fields: []FieldError{{"[0].txid", "R"}}},
		},
		"an echo of the key":    {answer(401, `{"detail":"bad `+key+`"}`), &Error{Status: 401, Detail: "bad [key]"}},
		"a redirect":            {answer(307, "", "Location", "/elsewhere"), &Error{Status: 307}},
		"a wait past the limit": {answer(503, "", "Retry-After", "60"), &Error{Status: 503, RetryAfter: time.Minute}},
		"some other server":     {answer(200, "<html>"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			client, requests := setupAPI(t, tc.answer)
			err := client.Publish(t.Context(), padded(100), head)
			got, _ := errors.AsType[*Error](err)
			if err == nil || !reflect.DeepEqual(got, tc.want) || strings.Contains(err.Error(), key) || len(requests()) != 1 {
				t.Errorf("Publish() = %v after %q; want %v after one request", err, requests(), tc.want)
			}
		})
	}
}

func TestBadRecordSendsNothing(t *testing.T) {
	client, requests := setupAPI(t)
	err := client.Publish(t.Context(), head, padded(MaxRecordBytes+1))
	if !errors.Is(err, ErrRecordTooLarge) || !strings.Contains(err.Error(), "record 1") || len(requests()) != 0 {
		t.Errorf("Publish() = %v after %q", err, requests())
	}
}

func TestChainRoutes(t *testing.T) {
	const chainJSON = `{"name":"n","short_name":"s","family":"evm","confirmation":{"after_blocks":0}}`
	expect := func(request, body string, then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if got, _ := io.ReadAll(r.Body); r.Method+" "+r.URL.Path != request || string(got) != body {
				t.Errorf("got %s %s %s; want %s %s", r.Method, r.URL.Path, got, request, body)
			}
			then(w, r)
		}
	}
	client, _ := setupAPI(t,
		answer(404, "{}"),
		answer(200, "{}"),
		expect("GET /v1/ingest/heads/eip155:5", "", answer(200, `{"item":{"chain_gid":"eip155:5","block_height":9,`+
			`"block_hash":"b","parent_hash":"a","finalized_height":null,"lowest_missing_height":4}}`)),
		expect("GET /v1/ingest/blockchains/eip155:5", "", answer(200, `{"item":`+chainJSON+`}`)),
		expect("PUT /v1/ingest/blockchains/eip155:5", chainJSON, answer(200, "{}")),
	)
	if _, err := client.Tip(t.Context(), "eip155:5"); !errors.Is(err, ErrNotFound) {
		t.Errorf("Tip() of a 404 = %v", err)
	}
	if _, err := client.Tip(t.Context(), "eip155:5"); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("Tip() of an answer with no item = %v", err)
	}
	want := Tip{ChainGID: "eip155:5", BlockHeight: 9, BlockHash: "b", ParentHash: "a", LowestMissingHeight: new(uint64(4))}
	if tip, err := client.Tip(t.Context(), "eip155:5"); err != nil || !reflect.DeepEqual(tip, want) {
		t.Errorf("Tip() = %+v, %v", tip, err)
	}
	chain, err := client.Blockchain(t.Context(), "eip155:5")
	if err != nil {
		t.Fatal(err)
	}
	if err := client.PutBlockchain(t.Context(), "eip155:5", chain); err != nil {
		t.Error(err)
	}
}

func TestNewHTTPRefuses(t *testing.T) {
	for name, args := range map[string][2]string{
		"swapped":      {key, "http://127.0.0.1"},
		"no scheme":    {"127.0.0.1:8080", key},
		"with /v1":     {"http://127.0.0.1/v1/", key},
		"a query":      {"http://127.0.0.1?key=" + key, key},
		"no key":       {"http://127.0.0.1", ""},
		"a line break": {"http://127.0.0.1", key + "\n"},
	} {
		if _, err := NewHTTP(args[0], args[1]); err == nil || strings.Contains(err.Error(), key) {
			t.Errorf("%s: NewHTTP() = %v", name, err)
		}
	}
}
