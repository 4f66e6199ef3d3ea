package sre_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	traceID     = "5eed5eed5eed5eed5eed5eed5eed5eed"
	indexerSpan = "00000000000000a1"
	// private is in every part of the story that telemetry must not carry.
	private = "for-the-tenant-only"
)

// story is one deposit that waits for two confirmations, fails twice and then succeeds.
type story struct {
	*harness.Installation
	channel  harness.Channel
	txid     string
	requests []harness.Request
	// history is the notification as the API shows it.
	history gjson.Result
}

func tellStory(t *testing.T, env ...string) story {
	t.Helper()
	s := story{Installation: separate(t, append(env, "CHAINBELL_RETRY_SCHEDULE=200ms")...), txid: harness.Txid(1)}
	receiver := harness.NewReceiver(t)
	receiver.Answering(func(w http.ResponseWriter, r *http.Request, _ harness.Request) {
		switch len(receiver.Requests()) {
		case 1:
			// A request that breaks on a reused connection is sent again within its attempt.
			w.Header().Set("Connection", "close")
			http.Error(w, private+"-reply", http.StatusServiceUnavailable)
		case 2:
			// Go's error for a broken connection quotes the URL.
			panic(http.ErrAbortHandler)
		}
	})
	url := strings.Replace(receiver.URL, "//", "//user:"+private+"@", 1) + "/" + private + "?token=" + private
	api, ingest := s.API(), s.Ingest()
	s.channel = api.Channel(url, `"headers":{"X-Token":"`+private+`"}`)
	api.Track(private+"-label", wallet)
	api.Subscribe(s.channel, `{"kind":"block","after_blocks":2}`, `"filter":{"addresses":["`+wallet+`"]}`)

	tx := harness.Tx{Txid: s.txid, Address: wallet, Block: harness.Block{Height: 100}, Extra: `"memo":"` + private + `",`}
	ingest.Must(202, "POST", "/ingest/transactions", tx.String(), "traceparent", "00-"+traceID+"-"+indexerSpan+"-01")
	ingest.Heads(harness.Heads("", 100, 102)...)
	s.history = api.Await("/notifications/"+receiver.Await(3)[0].EventID(), "item.status", "delivered").Get("item")
	s.requests = receiver.Expect(3)
	return s
}

// deliverAnother adds a delivery that succeeds at once, which is the kind whose latency is measured.
func (s story) deliverAnother(t *testing.T) {
	t.Helper()
	receiver := harness.NewReceiver(t)
	s.API().Watch(harness.Address(2), receiver.URL)
	s.Ingest().Publish(harness.Deposit(2, harness.Address(2)))
	s.API().Await("/notifications/"+receiver.Await(1)[0].EventID(), "item.status", "delivered")
}

// stop ends the services, which export what they still hold, and returns their logs.
func (s story) stop() (logs string) {
	for _, replicas := range s.Services {
		replicas[0].Stop()
		logs += replicas[0].Output()
	}
	return logs
}

// storySpans are the story's spans in order of time, each with its parent's place here. -1 is the indexer's span.
var storySpans = []struct {
	name   string
	parent int
}{
	{"chainbell-api: POST /v1/ingest/transactions", -1},
	{"chainbell-producer: match", 0},
	{"chainbell-producer: wait for confirmations", 1},
	{"chainbell-producer: notify", 2},
	{"chainbell-dispatcher: POST", 3},
	{"chainbell-retry-scheduler: wait for retry", 4},
	{"chainbell-dispatcher: POST", 3},
	{"chainbell-retry-scheduler: wait for retry", 6},
	{"chainbell-dispatcher: POST", 3},
}

// queueSpans are written only for a wait of some milliseconds, so a quick story may lack any of them.
var queueSpans = []string{"wait for indexer", "wait for producer", "wait for dispatcher", "wait for endpoint"}

func TestOneTraceTellsTheWholeStory(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			receiver := newOTLPReceiver(t)
			s := tellStory(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+receiver.addrs[protocol], "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "CHAINBELL_LOG_LEVEL=debug")
			logs := s.stop()
			spans, metrics, wire := receiver.received()

			spans = slices.DeleteFunc(spans, func(s span) bool {
				return s.traceID() != traceID || slices.Contains(queueSpans, s.GetName())
			})
			equal(t, "spans in the trace", len(spans), len(storySpans))
			checkAttempts(t, s, connected(t, spans))
			equal(t, "the history's trace id", s.history.Get("trace_id").Str, traceID)
			equal(t, "attempts exported as a metric", slices.Contains(metrics, "chainbell.attempts"), true)

			var logged []string
			for line := range strings.Lines(logs) {
				if !gjson.Valid(line) {
					t.Errorf("a log line is not JSON: %s", line)
				}
				if entry := gjson.Parse(line); entry.Get("msg").Str == "attempt" && entry.Get("trace_id").Str == traceID {
					logged = append(logged, entry.Get("outcome").Str)
				}
			}
			equal(t, "attempts logged with the trace id", fmt.Sprint(logged), "[http_error connection success]")

			_, signature, _ := strings.Cut(s.requests[0].Header.Get("X-Webhook-Signature"), "v1=")
			basic := base64.StdEncoding.EncodeToString([]byte("user:" + private))
			_, encryptionKey, _ := strings.Cut(s.Env[1], "=")
			for _, secret := range []string{private, basic, wallet, signature, s.channel.Secret, s.APIKey, s.IngestKey, encryptionKey} {
				equal(t, secret+" in the telemetry", strings.Contains(wire, secret), false)
				equal(t, secret+" in the logs", strings.Contains(logs, secret), false)
			}
		})
	}
}

// connected follows the parent links down from the indexer's span, and returns the spans in the order of storySpans.
func connected(t *testing.T, spans []span) (chain []span) {
	t.Helper()
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.GetStartTimeUnixNano(), b.GetStartTimeUnixNano()) })
	for _, want := range storySpans {
		parent := indexerSpan
		if want.parent >= 0 {
			parent = chain[want.parent].id()
		}
		i := slices.IndexFunc(spans, func(s span) bool { return s.parentID() == parent })
		if i < 0 {
			t.Fatalf("the trace breaks before %q", want.name)
		}
		equal(t, "the next span", spans[i].service+": "+spans[i].GetName(), want.name)
		chain = append(chain, spans[i])
		spans = slices.Delete(spans, i, i+1)
	}
	return chain
}

func checkAttempts(t *testing.T, s story, chain []span) {
	t.Helper()
	equal(t, "the ingest's route", chain[0].attribute("http.route"), "/v1/ingest/transactions")
	equal(t, "the match's messaging system", chain[1].attribute("messaging.system"), "nats")
	for _, one := range chain[1:] {
		equal(t, one.GetName()+": txid", one.attribute("chainbell.txid"), s.txid)
		equal(t, one.GetName()+": chain", one.attribute("chainbell.chain"), harness.Ethereum)
	}
	for _, one := range chain[3:] {
		equal(t, one.GetName()+": project", one.attribute("chainbell.project.id"), s.ProjectID)
		equal(t, one.GetName()+": channel", one.attribute("chainbell.channel.id"), s.channel.ID)
		equal(t, one.GetName()+": event id", one.attribute("chainbell.event.id"), s.requests[0].EventID())
	}
	for i, status := range []string{"503", "", "200"} {
		attempt := chain[4+2*i]
		equal(t, "attempt", attempt.attribute("chainbell.attempt"), strconv.Itoa(i+1))
		equal(t, "HTTP status", attempt.attribute("http.response.status_code"), status)
		equal(t, "marked as failed", attempt.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR, i < 2)
		equal(t, "the receiver's traceparent", s.requests[i].Header.Get("Traceparent"), "00-"+traceID+"-"+attempt.id()+"-01")
	}
}
