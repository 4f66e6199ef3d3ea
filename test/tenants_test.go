package test_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// padded is a deposit with bytes that don't compress.
func padded(n int, address string, bytes int) string {
	var pad strings.Builder
	for pad.Len() < bytes {
		pad.WriteString(rand.Text())
	}
	return harness.Tx{Txid: harness.Txid(n), Address: address, Block: harness.Block{Height: 100}, Extra: `"pad":"` + pad.String() + `",`}.String()
}

func TestABacklogPastItsShareRefusesNobodyAndAllArrives(t *testing.T) {
	t.Parallel()
	const batches, each = 40, 25
	in, limited, other := harness.Serve(t, "--max-storage", "32MiB"), harness.NewReceiver(t), harness.NewReceiver(t)
	_, neighbour := in.NewProject()
	channel := in.API().Watch(harness.Address(1), limited.URL, `"rate_limit":1`)
	neighbour.Watch(harness.Address(2), other.URL)
	for batch := range batches {
		records := []string{harness.Deposit(1e6+batch, harness.Address(2))}
		for n := range each {
			records = append(records, padded(batch*each+n, harness.Address(1), 40<<10))
		}
		in.Ingest().Publish(records...)
	}
	other.Await(batches)
	in.API().Must(200, "PATCH", "/channels/"+channel.ID, `{"config":{"rate_limit":null}}`)
	equal(t, "notifications", len(distinct(limited.Expect(batches*each))), batches*each)
}

func TestFullStorageStillTakesTheHeadsThatFreeIt(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t, "--max-storage", "32MiB"), harness.NewReceiver(t)
	in.API().Track("mine", harness.Address(1))
	in.API().Subscribe(in.API().Channel(receiver.URL), atDepth(3))
	taken := 0
	for in.Ingest().Do("POST", "/ingest/transactions", padded(taken, harness.Address(1), 200<<10)).Status == 202 {
		taken++
	}
	in.Ingest().Heads(harness.Heads("", 100, 103)...)
	receiver.Await(taken)
	harness.Eventually(t, "ingest to resume", func() bool {
		return in.Ingest().Do("POST", "/ingest/transactions", harness.Deposit(1e6, harness.Address(2))).Status == 202
	})
}

func sizeOf(directory string) (bytes int64) {
	_ = filepath.WalkDir(directory, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func TestAWideFanOutStoresItsBodyOnce(t *testing.T) {
	t.Parallel()
	const subscriptions = 300
	in, receiver := harness.Serve(t, "--duplicate-window", "1s"), harness.NewReceiver(t)
	in.API().Track("mine", harness.Address(1))
	channel := in.API().Channel(receiver.URL)
	for range subscriptions {
		in.API().Subscribe(channel, harness.OnBlock)
	}
	in.API().Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
	// Reading the audit log waits for its entries, which take room too.
	in.Management().Must(200, "GET", "/workspaces/"+in.WorkspaceID+"/audit-log", "")
	before := sizeOf(in.DataDir)
	in.Ingest().Publish(padded(1, harness.Address(1), 200<<10))
	in.Settle()
	if grown := sizeOf(in.DataDir) - before; grown > subscriptions*200<<10/10 {
		t.Errorf("the data directory grew by %d MB", grown>>20)
	}

	// Once the record has left the broker, the dispatcher has to ask for it.
	in.RestartAfterTrim()
	in.API().Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
	got := receiver.Expect(subscriptions)
	equal(t, "ids", len(distinct(got)), subscriptions)
	equal(t, "the body is whole", len(got[0].Get("item.pad").Str) >= 200<<10, true)
	equal(t, "the payload shown", in.API().Must(200, "GET", "/notifications/"+got[0].EventID(), "").Get("item.payload").Raw, string(got[0].Body))
}

func TestAReplayGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	const count = 4000
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	channel := in.API().Watch(wallet, receiver.URL)
	in.Ingest().Publish(harness.Deposits(0, count, wallet)...)
	receiver.Await(count)
	in.Settle()
	// With one attempt a second, the crash finds hardly any in flight, which it would rightly repeat.
	in.API().Must(200, "PATCH", "/channels/"+channel.ID, `{"config":{"rate_limit":1}}`)
	replay := func() (harness.Reply, error) {
		return in.API().Try("POST", "/channels/"+channel.ID+"/actions/replay", `{"status":"delivered"}`, "Idempotency-Key", "once")
	}
	var first sync.WaitGroup
	first.Go(func() { _, _ = replay() })
	receiver.Await(count + 1)
	in.Serve.Kill()
	first.Wait()
	in.Serve.Start()
	in.Serve.AwaitReady()
	harness.Eventually(t, "the repeat to be taken", func() bool {
		reply, err := replay()
		return err == nil && reply.Get("accepted").Int() == count
	})
	in.API().Must(200, "PATCH", "/channels/"+channel.ID, `{"config":{"rate_limit":null}}`)
	receiver.Await(2 * count)
	in.Settle()
	if got := len(receiver.Requests()); got > 2*count+2 {
		t.Errorf("%d requests for a replay of %d", got-count, count)
	}
}

func TestAPauseOfOurOwnUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	in, paused := harness.Serve(t), make(chan struct{})
	receiver := harness.NewReceiver(t).Answering(func(http.ResponseWriter, *http.Request, harness.Request) { <-paused })
	channel := in.API().Watch(wallet, receiver.URL, `"max_attempts":1`)
	in.Ingest().Publish(harness.Deposits(0, 20, wallet)...)
	receiver.Await(20)
	in.Serve.Signal(syscall.SIGSTOP)
	if _, err := syscall.Wait4(in.Serve.PID(), nil, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	close(paused)
	// The pause must outlast the attempts' timeout.
	time.Sleep(11 * time.Second)
	in.Serve.Signal(syscall.SIGCONT)
	in.API().Await("/notifications?status=delivered", "items.#", "20")
	in.API().Await("/channels/"+channel.ID, "item.status", "active")
}

// Small and large requests keep their connections in different pools.
func TestAnIdleConnectionThatWasClosedUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	for name, deposit := range map[string]func(n int) string{
		"small": func(n int) string { return harness.Deposit(n, wallet) },
		"large": func(n int) string { return padded(n, wallet, 32<<10) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var used sync.Map
			in := harness.Serve(t)
			receiver := harness.NewReceiver(t).Answering(func(_ http.ResponseWriter, r *http.Request, _ harness.Request) {
				if _, isReused := used.LoadOrStore(r.RemoteAddr, true); isReused {
					panic(http.ErrAbortHandler)
				}
			})
			in.API().Watch(wallet, receiver.URL, `"max_attempts":1`)
			for n := range 4 {
				in.Ingest().Publish(deposit(n))
				in.API().Await("/notifications?status=delivered", "items.#", fmt.Sprint(n+1))
			}
			receiver.Expect(6)
		})
	}
}

func TestTheProxysRefusalUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	proxy := harness.NewReceiver(t).Answering(harness.Status(http.StatusProxyAuthRequired))
	in := harness.Serve(t, "--egress-proxy", proxy.URL, "--egress-proxy-resolves")
	// Only the proxy, which is this test's own server, hears of these names.
	in.API().Watch(wallet, "http://only-the-proxy.invalid/", `"max_attempts":1`)
	tunnelled := in.API().Watch(harness.Address(7), "https://only-the-proxy.invalid/", `"max_attempts":1`)
	in.Ingest().Publish(harness.Deposit(1, wallet), harness.Deposit(2, harness.Address(7)))
	harness.Eventually(t, "both to be refused twice", func() bool { return in.Serve.Metric(`chainbell_own_faults_total{cause="proxy"`) >= 4 })
	equal(t, "attempts", in.Serve.Metric("chainbell_attempts_total"), 0)
	in.API().Must(204, "DELETE", "/channels/"+tunnelled.ID, "")
	proxy.Answering(harness.Status(200))
	in.API().Await("/notifications?status=delivered", "items.0.attempt_count", "1")
}

func TestAProxyThatOnlyTakesConnectionsUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	balancer, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer balancer.Close()
	go func() {
		for {
			conn, err := balancer.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	for _, scheme := range []string{"http", "https", "socks5"} {
		in := harness.Serve(t, "--egress-proxy", scheme+"://"+balancer.Addr().String(), "--egress-proxy-resolves")
		in.API().Watch(wallet, "https://only-the-proxy.invalid/", `"max_attempts":1`)
		in.Ingest().Publish(harness.Deposit(1, wallet))
		harness.Eventually(t, "a fault of ours", func() bool { return in.Serve.Metric(`chainbell_own_faults_total{cause="proxy"`) >= 1 })
		equal(t, "attempts through "+scheme, in.Serve.Metric("chainbell_attempts_total"), 0)
	}
}

func TestAProjectsLimits(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--max-channels", "2", "--max-subscriptions", "1")
	api := in.API()
	first, second := api.Channel("http://127.0.0.1:1/"), api.Channel("http://127.0.0.1:1/")
	api.Must(409, "POST", "/channels", `{"config":{"url":"http://127.0.0.1:1/"}}`)
	api.Subscribe(first, harness.OnBlock)
	api.Must(409, "POST", "/subscriptions", `{"channel_id":"`+second.ID+`","trigger":`+harness.OnBlock+`}`)
	api.Must(204, "DELETE", "/channels/"+first.ID, "")
	api.Subscribe(api.Channel("http://127.0.0.1:1/"), harness.OnBlock)
	_, neighbour := in.NewProject()
	neighbour.Channel("http://127.0.0.1:1/")
}

func TestA407ForOneDestinationIsAnAttempt(t *testing.T) {
	t.Parallel()
	proxy := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, r *http.Request, _ harness.Request) {
		if strings.HasPrefix(r.Host, "refused.invalid") {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	// Only the proxy, which is this test's own server, hears of these names.
	in := harness.Serve(t, "--egress-proxy", proxy.URL, "--egress-proxy-resolves")
	in.API().Watch(wallet, "http://refused.invalid/", `"max_attempts":1`)
	in.API().Watch(wallet, "https://refused.invalid/", `"max_attempts":1`)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	causes := in.API().Await("/notifications?status=dead", "items.#", "2").Get("items.#.last_error").Raw
	for _, cause := range []string{"the endpoint answered 407", "the egress proxy refuses this destination"} {
		equal(t, "a notification failed with "+cause, strings.Contains(causes, cause), true)
	}
	equal(t, "our own faults", in.Serve.Metric("chainbell_own_faults_total"), 0)
}

func TestAFanOutPastItsShareArrivesThroughTheHistory(t *testing.T) {
	t.Parallel()
	const subscriptions, deposits = 100, 100
	in, receiver := harness.Serve(t, "--log-level", "warn"), harness.NewReceiver(t)
	in.API().Track("mine", wallet)
	channel := in.API().Channel(receiver.URL)
	for range subscriptions {
		in.API().Subscribe(channel, harness.OnBlock)
	}
	for range 2 {
		in.Ingest().Publish(harness.Deposits(0, deposits, wallet)...)
	}
	receiver.Await(subscriptions * deposits)
	in.Settle()
	equal(t, "ids", len(distinct(receiver.Expect(subscriptions*deposits))), subscriptions*deposits)
}
