package api

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
	// spelled is JSON that an encoder would write otherwise.
	spelled = `"odd": [1.10, 1e3, 115792089237316195423570985008687907853269984665640564039457584007913129639935, "<\u0026> é"]`
)

func transaction(txid string, addresses ...string) string {
	var activity []string
	for _, address := range addresses {
		activity = append(activity, `{"address":"`+address+`","asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":"5"}}`)
	}
	return `{"item":{"chain_gid":"eip155:1","txid":"` + txid + `","created_at":"2026-01-31T12:00:00Z",` + spelled +
		`,"activity":[` + strings.Join(activity, ",") + `],"details":{"family":"evm"}}}`
}

func padded(tx string, size int) string {
	return `{"pad":"` + strings.Repeat("x", size-len(tx)-len(`"pad":"",`)) + `",` + tx[1:]
}

func head(chain string, height int) string {
	return fmt.Sprintf(`{"chain_gid":%q,"block_height":%d,"block_hash":"0xb%d","parent_hash":"0xb%d"}`, chain, height, height, height-1)
}

func event(projectID string) string {
	return `{"projectId":"` + projectID + `","eventType":"balance.updated","entityType":"balance","entityId":"7:ETH",` +
		`"timestamp":"2026-01-31T12:00:00Z","data":{"vaultAccountId":"7","assetId":"ETH"}}`
}

func TestIngestKeepsBytesInEveryForm(t *testing.T) {
	r := setup(t)
	a, b := transaction("0xa", alice), transaction("0xb", bob)
	r.publish("POST /ingest/transactions", a).want(202, `{"accepted":1}`)
	r.publish("POST /ingest/transactions", "[\n"+b+",\n"+a+"\n]").want(202, `{"accepted":2}`)
	r.publish("POST /ingest/transactions", "\uFEFF"+b+"\r\n\r\n"+a+"\r\n").want(202, `{"accepted":2}`)
	r.publish("POST /ingest/transactions", "[]").want(202, `{"accepted":0}`)

	var got []string
	for _, m := range messages[chainbellv1.ChainRecords](r, broker.StreamIngest) {
		equal(t, "the subject", m.subject, broker.PrefixIngestChain+"eip155:1")
		for _, rec := range m.body.GetRecords() {
			got = append(got, string(rec.GetTransaction()))
		}
	}
	equal(t, "the records", strings.Join(got, "|"), strings.Join([]string{a, b, a, b, a}, "|"))
}

func TestIngestPacksEachChainInOrder(t *testing.T) {
	r := setup(t)
	var body strings.Builder
	for height := 1; height <= record.MaxRecords/2; height++ {
		body.WriteString(head("eip155:1", height) + "\n" + head("tron:mainnet", height) + "\n")
	}
	r.publish("POST /ingest/heads", body.String()+head("eip155:1", 1)).want(413, "10000 records")
	r.publish("POST /ingest/heads", body.String()).want(202, `"accepted":10000`)

	heights := map[string]uint64{}
	for _, m := range messages[chainbellv1.ChainRecords](r, broker.StreamIngest) {
		equal(t, "the records of a message", len(m.body.GetRecords()), 500)
		for _, rec := range m.body.GetRecords() {
			h := must(record.ParseHead(rec.GetHead()))
			heights[m.subject]++
			if h.Height != heights[m.subject] || m.subject != broker.PrefixIngestChain+h.ChainGID {
				t.Fatalf("head %d of %s is number %d on %s", h.Height, h.ChainGID, heights[m.subject], m.subject)
			}
		}
	}
	equal(t, "the last height", heights[broker.PrefixIngestChain+"tron:mainnet"], record.MaxRecords/2)
}

func TestIngestTakesRecordsAtTheirLimit(t *testing.T) {
	r := setup(t)
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
	largest := padded(transaction("0xa", alice), record.MaxRecordBytes)
	r.publish("POST /ingest/transactions", strings.Repeat(largest+"\n", 3)).want(202)
	r.publish("POST /ingest/transactions", largest+padded(transaction("0xa", alice), record.MaxRecordBytes+1)).want(413, "768 KiB", `"[1]"`)
	equal(t, "the messages", len(messages[chainbellv1.ChainRecords](r, broker.StreamIngest)), 3)
}

func TestIngestRefusesTheWholeRequest(t *testing.T) {
	r := setup(t)
	good := transaction("0xa", alice) + "\n"
	for _, tc := range []struct{ route, body, field string }{
		{"transactions", "", "body"},
		{"transactions", good + `{"item":`, "[1]"},
		{"transactions", good + good + good + transaction("", alice), "[3].item.txid"},
		{"transactions", good + strings.Replace(good, "eip155:1", "eip155:999", 1), "[1].item.chain_gid"},
		{"heads", head("eip155:1", 1) + head("eip155:999", 1), "[1].chain_gid"},
		{"events", event(r.ProjectID) + event(uuid.NewString()), "[1].projectId"},
		{"events", strings.Replace(event(r.ProjectID), `"assetId"`, `"asset"`, 1), "[0].data.assetId"},
	} {
		r.publish("POST /ingest/"+tc.route, tc.body).wantInvalid(tc.field)
	}
	equal(t, "the messages stored", must(r.broker.Info(t.Context(), broker.StreamIngest)).Msgs, 0)

	r.publish("POST /ingest/events", event(r.ProjectID)).want(202)
	m := messages[chainbellv1.Events](r, broker.StreamIngest)[0]
	equal(t, "the subject", m.subject, broker.SubjectEvents)
	equal(t, "the event", string(m.body.GetEvents()[0]), event(r.ProjectID))
}

func TestIngestTraceHeaders(t *testing.T) {
	r := setup(t)
	one := head("eip155:1", 1)
	r.publish("POST /ingest/heads", one+one, "traceparent", traceparent, "tracestate", "vendor=1").want(202)
	r.publish("POST /ingest/heads", one, "traceparent", "nonsense").want(202)
	r.publish("POST /ingest/heads", one+one).want(202)
	r.publish("POST /ingest/heads", strings.Repeat(one, 50), "traceparent", traceparent, "tracestate", "vendor=1").want(202)
	m := messages[chainbellv1.ChainRecords](r, broker.StreamIngest)
	// A small request may share its message, so its trace goes with each record.
	for _, record := range m[0].body.GetRecords() {
		equal(t, "the publisher's trace is continued", strings.Contains(record.GetTraceparent(), traceID), true)
		equal(t, "tracestate", record.GetTracestate(), "vendor=1")
	}
	equal(t, "the traceparent of a head, which is worth no span", m[1].body.GetRecords()[0].GetTraceparent(), "")
	equal(t, "the traceparent of several records", m[2].traceparent+m[2].body.GetRecords()[0].GetTraceparent(), "")
	equal(t, "a large request's trace is continued", strings.Contains(m[3].traceparent, traceID), true)
	equal(t, "its tracestate", m[3].tracestate, "vendor=1")
}

func TestConcurrentRequestsAreEachStoredOnceWithTheirOwnTrace(t *testing.T) {
	r := setup(t)
	const requests = 200
	var publishing sync.WaitGroup
	for i := range requests {
		publishing.Go(func() {
			r.publish("POST /ingest/heads", head("eip155:1", i+1), "traceparent", fmt.Sprintf("00-%032d-00f067aa0ba902b7-01", i+1)).want(202)
		})
	}
	publishing.Wait()
	stored := map[string]int{}
	for _, m := range messages[chainbellv1.ChainRecords](r, broker.StreamIngest) {
		for _, record := range m.body.GetRecords() {
			stored[record.GetTraceparent()[3:35]+string(record.GetHead())]++
		}
	}
	for i := range requests {
		equal(t, "copies of a head", stored[fmt.Sprintf("%032d", i+1)+strings.TrimSpace(head("eip155:1", i+1))], 1)
	}
}

func TestIngestPausesBehindABacklog(t *testing.T) {
	r := setup(t, func(cfg *Config) { cfg.MaxBacklog = 1 })
	channel := r.channel().Item.ID
	for range 2 {
		r.api("POST /channels/"+channel+"/actions/test", "").want(202)
	}
	eventually(t, "ingest pauses", func() bool { return r.publish("POST /ingest/transactions", "[]").status == 503 })
	r.publish("POST /ingest/transactions", "[]").want(503, "backlog").wantRetryAfter()
	r.publish("POST /ingest/heads", head("eip155:1", 1)).want(202)
	r.api("GET /channels", "").want(200)
	check(r.broker.Stream(broker.StreamNotifications).Purge(t.Context()))
	eventually(t, "ingest resumes", func() bool { return r.publish("POST /ingest/transactions", "[]").status == 202 })
}

func TestBlockchains(t *testing.T) {
	r := setup(t)
	other := r.start()
	const path, base = " /ingest/blockchains/eip155:8453", `{"name":"base","short_name":"base","family":"evm",`
	r.publish("GET"+path, "").want(404)
	for rest, field := range map[string]string{
		`"image_url":""}`:    "confirmation",
		`"confirmation":{}}`: "confirmation",
		`"confirmation":{"after_blocks":1,"finalized":true}}`:           "confirmation",
		`"confirmation":{"after_blocks":10001}}`:                        "confirmation.after_blocks",
		`"confirmation":{"finalized":true},"image_url":"javascript:1"}`: "image_url",
	} {
		r.publish("PUT"+path, base+rest).wantInvalid(field)
	}
	r.publish("PUT /ingest/blockchains/base", base+`"confirmation":{"after_blocks":0}}`).wantInvalid("gid")

	put := r.publish("PUT"+path, base+`"confirmation":{"after_blocks":0}}`).want(200, `"confirmation":{"after_blocks":0}`)
	other.send(r.IngestKey, "POST /ingest/heads", head("eip155:8453", 1)).want(202)
	equal(t, "the chain on another replica", other.publish("GET"+path, "").want(200).body, put.body)
	r.api("GET /blockchains", "").want(200, "eip155:8453", "tron:mainnet", `{"finalized":true}`)
}

// journalTip does what the producer does for a head.
func (r *replica) journalTip(height uint64) {
	ctx := r.t.Context()
	update := &pb.ChainUpdate{ChainGid: "eip155:1", Status: &pb.ChainStatus{Tip: &pb.Block{Hash: fmt.Sprint("0xb", height), Height: height}, FinalizedHeight: new(uint64(0))}}
	must(r.broker.Append(ctx, broker.Message{Subject: broker.SubjectJournal("eip155:1"), Body: update}))
}

func TestTipWaitsForTheProducer(t *testing.T) {
	r := setup(t)
	r.publish("GET /ingest/heads/eip155:999", "").want(404)
	r.publish("GET /ingest/heads/eip155:1", "").want(404)
	r.journalTip(6)
	r.publish("POST /ingest/heads", head("tron:mainnet", 1)+head("eip155:1", 7)).want(202)

	answered := make(chan reply, 1)
	go func() { answered <- r.publish("GET /ingest/heads/eip155:1", "") }()
	select {
	case early := <-answered:
		t.Fatalf("the tip came before the head was applied: %s", early.body)
	case <-time.After(100 * time.Millisecond):
	}
	r.journalTip(7)
	check(r.broker.Stream(broker.StreamIngest).DeleteMsg(t.Context(), 2))
	(<-answered).want(200, `{"item":{"chain_gid":"eip155:1","block_hash":"0xb7","block_height":7,`, `"finalized_height":0,"confirmed_height":null,"coverage":null,"lowest_missing_height":null}}`)
}

// BenchmarkIngest counts the client and the broker too, which share the cores. A record is 2 KB.
func BenchmarkIngest(b *testing.B) {
	for _, records := range []int{1, 100} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			r := setup(b)
			body := strings.Repeat(padded(transaction("0xa", alice, bob, alice, bob, alice, bob), 2048)+"\n", records)
			// No producer runs, so the queue drops its oldest records before it would push back.
			queue := r.broker.Stream(broker.StreamIngest).CachedInfo().Config
			queue.MaxBytes, queue.Discard = 128<<20, jetstream.DiscardOld
			must(r.broker.JS.UpdateStream(b.Context(), queue))
			b.SetParallelism(16)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(loop *testing.PB) {
				for loop.Next() {
					req := must(http.NewRequest(http.MethodPost, r.url+"/v1/ingest/transactions", strings.NewReader(body)))
					req.Header.Set("X-Api-Key", r.IngestKey)
					resp, err := r.client.Do(req)
					check(err)
					must(io.Copy(io.Discard, resp.Body))
					check(resp.Body.Close())
					if resp.StatusCode != http.StatusAccepted {
						b.Errorf("status %d", resp.StatusCode)
					}
				}
			})
			b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
