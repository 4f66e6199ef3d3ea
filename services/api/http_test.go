package api

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/record"
)

func TestUnknownRoutesAreProblems(t *testing.T) {
	r := setup(t)
	r.api("GET /chanels", "").want(404)
	r.api("GET /channels/", "").want(404)
	r.roundTrip(must(http.NewRequest(http.MethodGet, r.url+"/channels", nil))).want(404, "/v1")
	equal(t, "Allow", r.api("PUT /channels", "{}").want(405).header.Get("Allow"), "GET, POST")
	r.api("HEAD /channels", "").want(200)
}

func TestPanicIsAProblem(t *testing.T) {
	r := setup(t)
	rest.Handle(r.service.router.Group("Bugs", ""), rest.Route{Pattern: "GET /bug", Permission: "api:channel:read"},
		func(context.Context, *rest.Call, rest.None) (rest.None, error) { panic("inner detail") })
	r.inProcess(&auth.Principal{WorkspaceID: r.WorkspaceID, ProjectID: r.ProjectID, Permissions: []string{"api:channel:read"}}, "GET /bug", "").
		want(500).without("inner detail")
	equal(t, "the panic is logged", strings.Contains(r.logs.String(), "inner detail"), true)
}

func TestBodyForms(t *testing.T) {
	r := setup(t)
	body := func(i int) string { return `{"value":"` + numbered(i) + `"}` }
	r.api("POST /addresses", body(1), "Content-Type", "application/x-www-form-urlencoded").want(201).without("$schema")
	r.api("POST /addresses", "\uFEFF"+body(2)+"\r\n", "Content-Type", "application/json; charset=utf-8").want(201)
	r.api("POST /addresses", gzipped(body(3)), "Content-Encoding", "gzip").want(201)
	r.api("POST /addresses", body(4), "Content-Encoding", "gzip").wantInvalid("body")
	r.api("POST /addresses", body(4), "Content-Encoding", "br").want(415)

	for body, field := range map[string]string{
		``:                          "value",
		`null`:                      "body",
		`[]`:                        "body",
		`{"value":`:                 "body",
		body(4) + body(5):           "body",
		"{\"value\":\"\xff\"}":      "body",
		`{"value":5}`:               "value",
		`{"value":null}`:            "value",
		`{"Value":"` + bob + `"}`:   "Value",
		`{"value":"a","value":"b"}`: "value",
		`{"value":"a","tag":1}`:     "tag",
	} {
		r.api("POST /addresses", body).wantInvalid(field)
	}
	r.api("POST /addresses", `{"label":`+strings.Repeat("[", 100_000)).want(400, "limit of 64")
}

func gzipped(text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	must(io.WriteString(w, text))
	check(w.Close())
	return buf.String()
}

// begin sends a request's head, and leaves its body to the test.
func (r *replica) begin(key, path string, headers ...string) (net.Conn, func() int) {
	conn := must(net.Dial("tcp", strings.TrimPrefix(r.url, "http://")))
	r.t.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(20 * time.Second)))
	must(fmt.Fprintf(conn, "POST /v1%s HTTP/1.1\r\nHost: chainbell\r\nX-Api-Key: %s\r\n%s\r\n\r\n", path, key, strings.Join(headers, "\r\n")))
	replies := bufio.NewReader(conn)
	return conn, func() int {
		resp, err := http.ReadResponse(replies, nil)
		check(err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
}

func TestBodyLimits(t *testing.T) {
	r := setup(t)
	_, status := r.begin(r.IngestKey, "/ingest/heads", fmt.Sprint("Content-Length: ", record.MaxBodyBytes+1))
	equal(t, "the status before any of a declared excess is sent", status(), 413)

	blank := func(size int) string { return "[]" + strings.Repeat(" ", size-2) }
	r.publish("POST /ingest/heads", blank(record.MaxBodyBytes)).want(202)
	r.publish("POST /ingest/heads", gzipped(blank(record.MaxBodyBytes+1)), "Content-Encoding", "gzip").want(413, "16 MiB")

	chunked := must(http.NewRequest(http.MethodPost, r.url+"/v1/channels", io.MultiReader(strings.NewReader(blank(record.MaxRecordBytes+1)))))
	chunked.Header.Set("X-Api-Key", r.APIKey)
	r.roundTrip(chunked).want(413, "768 KiB")
}

func TestSlowSenderTimesOut(t *testing.T) {
	r := setup(t).start(func(cfg *Config) { cfg.readTimeout = 500 * time.Millisecond })
	conn, status := r.begin(r.APIKey, "/addresses", "Content-Length: 100")
	must(io.WriteString(conn, "{"))
	equal(t, "the status", status(), 408)
}

func TestStopDrainsRequests(t *testing.T) {
	r := setup(t)
	body := `{"value":"` + alice + `"}`
	conn, status := r.begin(r.APIKey, "/addresses", fmt.Sprint("Content-Length: ", len(body)), "Expect: 100-continue")
	equal(t, "the first status", status(), 100)
	go r.stop()
	eventually(t, "the listener closes", func() bool {
		probe, err := net.Dial("tcp", conn.RemoteAddr().String())
		return err != nil || probe.Close() != nil
	})
	must(io.WriteString(conn, body))
	equal(t, "the status", status(), 201)
}

func TestBrokerAwayIs503(t *testing.T) {
	r := setup(t)
	r.api("GET /channels", "").want(200)
	r.broker.Conn.Close()
	r.publish("POST /ingest/transactions", transaction("0x1", alice)).want(503).wantRetryAfter()
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(503).wantRetryAfter()
	r.api("GET /channels", "").want(503).wantRetryAfter()
}

func TestBadSettings(t *testing.T) {
	good := setup(t).service.cfg
	for setting, spoil := range map[string]func(*Config){
		"--public-url":     func(cfg *Config) { cfg.PublicURL = "example.com" },
		"--key-rate-limit": func(cfg *Config) { cfg.KeyRateLimit = -1 },
		"--max-backlog":    func(cfg *Config) { cfg.MaxBacklog = -1 },
		"--rpc-upstream":   func(cfg *Config) { cfg.RPCUpstreams = map[string]string{"eip155:1": "wss://node.example/hush"} },
	} {
		cfg := good
		spoil(&cfg)
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), setting) || strings.Contains(err.Error(), "hush") {
			t.Errorf("New() = %v; want an error that names %s", err, setting)
		}
	}
}
