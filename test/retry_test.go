package test_test

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

func TestExhaustionDisablesAndHolds(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "700ms")
	api, receiver := in.API(), harness.NewReceiver(t).Answering(harness.Status(500))
	channel := api.Watch(wallet, receiver.URL, `"max_attempts":4`)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	receiver.Await(2)
	in.Serve.Restart()

	equal(t, "reason", api.Await("/channels/"+channel.ID, "item.status", "disabled").Get("item.disabled_reason").Str, "attempts_exhausted")
	requests, deliveryIDs := receiver.Expect(4), map[string]bool{}
	for _, r := range requests {
		deliveryIDs[r.Header.Get("X-Webhook-Delivery-Id")] = true
		if !bytes.Equal(r.Body, requests[0].Body) || r.EventID() != requests[0].EventID() {
			t.Errorf("a retry differs from the first attempt: %s", r.Body)
		}
	}
	equal(t, "delivery ids", len(deliveryIDs), 4)
	dead := api.Await("/notifications/"+requests[0].EventID(), "item.status", "dead")
	equal(t, "attempt numbers", dead.Get("item.attempts.#.number").Raw, "[1,2,3,4]")

	receiver.Answering(harness.Status(200))
	in.Ingest().Publish(harness.Deposits(2, 7, wallet)...)
	api.Await("/notifications?status=held", "items.#", "5")
	in.Serve.Restart()
	in.Settle()
	receiver.Expect(4)

	api.Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
	api.Await("/notifications?status=delivered", "items.#", "5")
	in.Settle()
	equal(t, "notifications", len(distinct(receiver.Expect(9))), 6)

	equal(t, "replayed", api.Must(202, "POST", "/channels/"+channel.ID+"/actions/replay", "{}").Get("accepted").Int(), 1)
	equal(t, "replayed body", string(receiver.Expect(10)[9].Body), string(requests[0].Body))
	api.Await("/notifications/"+requests[0].EventID(), "item.status", "delivered")
}

func TestRetries(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "2s,1h")
	// start publishes one deposit to a channel of its own, and returns its first attempt.
	start := func(t *testing.T, n int, answer harness.Answer, config ...string) (harness.Client, *harness.Receiver, harness.Channel, string) {
		t.Parallel()
		api, ingest := in.API(), in.Ingest()
		api.T, ingest.T = t, t
		receiver := harness.NewReceiver(t).Answering(answer)
		channel := api.Watch(harness.Address(n), receiver.URL, config...)
		ingest.Publish(harness.Deposit(n, harness.Address(n)))
		return api, receiver, channel, "/notifications/" + receiver.Await(1)[0].EventID()
	}
	// pastRetry waits until a first retry would have been made.
	pastRetry := func() {
		time.Sleep(2500 * time.Millisecond)
		in.Settle()
	}

	t.Run("410 disables at once", func(t *testing.T) {
		api, receiver, channel, path := start(t, 1, harness.Status(410))
		api.Await(path, "item.status", "dead")
		equal(t, "reason", api.Must(200, "GET", "/channels/"+channel.ID, "").Get("item.disabled_reason").Str, "gone")
		api.Must(409, "POST", path+"/actions/resend", "")
		receiver.Expect(1)
	})

	t.Run("Retry-After lengthens the wait", func(t *testing.T) {
		api, _, _, path := start(t, 2, func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		item := api.Await(path, "item.status", "failed").Get("item")
		wait := item.Get("next_attempt_at").Time().Sub(item.Get("attempts.0.attempted_at").Time())
		equal(t, "wait", wait.Truncate(time.Minute), 10*time.Minute)
	})

	t.Run("each subscription retries on its own", func(t *testing.T) {
		t.Parallel()
		api, good, bad := in.API(), harness.NewReceiver(t), harness.NewReceiver(t).Answering(harness.Status(503))
		api.Watch(harness.Address(3), good.URL)
		api.Watch(harness.Address(3), bad.URL)
		in.Ingest().Publish(harness.Deposit(3, harness.Address(3)))
		if bad.Await(2)[1].EventID() == good.Expect(1)[0].EventID() {
			t.Error("two subscriptions share an event id")
		}
	})

	// The endpoint keeps its first reply back until the change has been made, so that the retry can't come before it.
	change := func(t *testing.T, n int, config string, act func(harness.Client, *harness.Receiver, harness.Channel, string)) (harness.Client, *harness.Receiver, harness.Channel, string) {
		changed := make(chan struct{})
		api, receiver, channel, path := start(t, n, func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
			<-changed
			w.WriteHeader(http.StatusInternalServerError)
		}, config)
		defer close(changed)
		act(api, receiver.Answering(harness.Status(200)), channel, path)
		return api, receiver, channel, path
	}

	t.Run("deleting cancels", func(t *testing.T) {
		api, receiver, _, path := change(t, 4, `"max_attempts":5`, func(api harness.Client, _ *harness.Receiver, channel harness.Channel, _ string) {
			api.Must(204, "DELETE", "/channels/"+channel.ID, "")
		})
		pastRetry()
		api.Await(path, "item.status", "cancelled")
		receiver.Expect(1)
	})

	t.Run("disabling holds a retry", func(t *testing.T) {
		api, receiver, channel, path := change(t, 5, `"max_attempts":5`, func(api harness.Client, _ *harness.Receiver, channel harness.Channel, _ string) {
			api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
		})
		pastRetry()
		api.Await(path, "item.status", "held")
		receiver.Expect(1)
		api.Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
		equal(t, "attempts", api.Await(path, "item.status", "delivered").Get("item.attempt_count").Int(), 2)
	})

	t.Run("a resend that succeeds cancels the retry", func(t *testing.T) {
		api, receiver, _, path := change(t, 6, `"max_attempts":5`, func(api harness.Client, _ *harness.Receiver, _ harness.Channel, path string) {
			api.Await(path, "item.is_test", "false")
			api.Must(202, "POST", path+"/actions/resend", "")
			api.Await(path, "item.status", "delivered")
		})
		pastRetry()
		api.Await(path, "item.attempt_count", "2")
		equal(t, "status", api.Must(200, "GET", path, "").Get("item.status").Str, "delivered")
		receiver.Expect(2)
	})

	t.Run("a failure from before a new URL disables nothing", func(t *testing.T) {
		api, _, channel, path := change(t, 7, `"max_attempts":1`, func(api harness.Client, receiver *harness.Receiver, channel harness.Channel, _ string) {
			api.Must(200, "PATCH", "/channels/"+channel.ID, `{"config":{"url":"`+receiver.URL+`/new"}}`)
		})
		api.Await(path, "item.status", "dead")
		equal(t, "status", api.Must(200, "GET", "/channels/"+channel.ID, "").Get("item.status").Str, "active")
	})

	t.Run("the version freezes, and the URL and headers don't", func(t *testing.T) {
		api, receiver, _, path := change(t, 8, `"payload_version":"v1"`, func(api harness.Client, receiver *harness.Receiver, channel harness.Channel, _ string) {
			api.Must(200, "PATCH", "/channels/"+channel.ID, `{"config":{"payload_version":"v2","url":"`+receiver.URL+`/new","headers":{"X-New":"1"}}}`)
		})
		api.Await(path, "item.status", "delivered")
		api.Must(202, "POST", path+"/actions/resend", "")
		requests := receiver.Expect(3)
		for _, r := range requests[1:] {
			equal(t, "body", string(r.Body), string(requests[0].Body))
			equal(t, "version", r.Header.Get("X-Webhook-Version"), "v1")
			equal(t, "event", r.Header.Get("X-Webhook-Event"), "transaction.detected")
			equal(t, "path and header", r.URI+r.Header.Get("X-New"), "/new1")
		}
		equal(t, "members", requests[0].Get("@keys").Raw, `["event_id","item","references","is_test_message"]`)
		in.Ingest().Publish(harness.Deposit(80, harness.Address(8)))
		equal(t, "a new notification's version", receiver.Expect(4)[3].Get("version").Str, "v2")
	})

	t.Run("a test gets one attempt, even when disabled, and disables nothing", func(t *testing.T) {
		t.Parallel()
		api, receiver := in.API(), harness.NewReceiver(t).Answering(harness.Status(410))
		channel := api.Channel(receiver.URL)
		for i, family := range []string{"evm", "bitcoin", "solana", "tron"} {
			if i == 2 {
				equal(t, "tests replayed", api.Must(202, "POST", "/channels/"+channel.ID+"/actions/replay", "{}").Get("accepted").Int(), 0)
				equal(t, "status", api.Must(200, "GET", "/channels/"+channel.ID, "").Get("item.status").Str, "active")
				api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
			}
			id := api.Must(202, "POST", "/channels/"+channel.ID+"/actions/test", `{"family":"`+family+`"}`).Get("notification_id").Str
			api.Await("/notifications/"+id, "item.status", "dead")
			r := receiver.Expect(i + 1)[i]
			equal(t, "test", strings.Join([]string{r.EventID(), r.Get("is_test").Raw, r.Get("subscription_id").Raw, r.Get("item.details.family").Str}, " "), id+" true null "+family)
		}
	})
}

func TestSIGTERMDrainsSends(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	release := make(chan struct{})
	receiver := harness.NewReceiver(t).Answering(func(http.ResponseWriter, *http.Request, harness.Request) { <-release })
	in.API().Watch(wallet, receiver.URL, `"max_in_flight":5`)
	in.Ingest().Publish(harness.Deposits(0, 20, wallet)...)
	receiver.Expect(5)
	go func() {
		for in.Serve.Probe("/readyz") == http.StatusOK {
			time.Sleep(10 * time.Millisecond)
		}
		close(release)
	}()
	in.Serve.Stop()
	receiver.Expect(5)

	in.Serve.Start()
	in.Serve.AwaitReady()
	reply := in.API().Await("/notifications?status=delivered", "items.#", "20")
	equal(t, "notifications with one attempt", len(reply.Get("items.#(attempt_count==1)#").Array()), 20)
	equal(t, "notifications", len(distinct(receiver.Expect(20))), 20)
}

func TestHeldNotificationsWaitInTheHistory(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api, receiver := in.API(), harness.NewReceiver(t)
	channel := api.Watch(wallet, receiver.URL)
	api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
	in.Ingest().Publish(harness.Deposits(0, 700, wallet)...)
	in.Settle()
	harness.Eventually(t, "the history to hold them", func() bool { return in.Serve.Metric("chainbell_history_held") == 700 })
	in.Serve.Restart()

	api.Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
	receiver.Await(700)
	in.Settle()
	equal(t, "notifications", len(distinct(receiver.Expect(700))), 700)
}

func TestEnablingAChannelSendsItsWaitingRetriesAtOnce(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t, "--retry-schedule", "10h"), harness.NewReceiver(t).Answering(harness.Status(500))
	api := in.API()
	channel := api.Watch(wallet, receiver.URL)
	in.Ingest().Publish(harness.Deposits(0, 30, wallet)...)
	api.Await("/notifications?status=failed&limit=100", "items.#", "30")
	api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
	receiver.Answering(harness.Status(200))
	api.Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
	delivered := api.Await("/notifications?status=delivered&limit=100", "items.#", "30")
	equal(t, "notifications with two attempts", len(delivered.Get("items.#(attempt_count==2)#").Array()), 30)
	in.Settle()
	equal(t, "retries left on the timer", in.Serve.Metric("chainbell_retries_waiting"), 0)
	receiver.Expect(60)
}

func TestAReplayLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const count = 1000
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, []string{"CHAINBELL_OUTBOUND_MAX_ATTEMPTS=1"}, harness.AllServices...)
	receiver := harness.NewReceiver(t).Answering(harness.Status(500))
	setOutbound(in.API(), receiver.URL)
	var events []string
	for entity := range count {
		events = append(events, balanceEvent(in.ProjectID, entity, 0))
	}
	in.Ingest().Must(202, "POST", "/ingest/events", strings.Join(events, "\n"))
	in.API().Await("/stats", "item.backlog.dead", strconv.Itoa(count))
	in.Settle()
	before := storedMessages(t, url)

	receiver.Answering(harness.Status(200))
	in.API().Must(202, "POST", "/webhooks/deliveries/replay", "{}")
	in.API().Await("/stats", "item.backlog.dead", "0")
	in.Settle()
	receiver.Expect(2 * count)
	equal(t, "parked", in.Services["recorder"][0].Metric("chainbell_history_parked"), 0)
	if grown := storedMessages(t, url) - before; grown > 20 {
		t.Errorf("the broker holds %d more messages", grown)
	}
}

// storedMessages counts those of every stream and bucket.
func storedMessages(t *testing.T, url string) (count int) {
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	for info := range js.ListStreams(t.Context()).Info() {
		count += int(info.State.Msgs)
	}
	return count
}
