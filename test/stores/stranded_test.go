package stores_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	oldNotifications, oldLanes, oldChecks = "CHAINBELL_NOTIFICATIONS", "CHAINBELL_LANES", "CHAINBELL_CHECKS"
	oldOutcomes, oldRetries, oldChains    = "CHAINBELL_OUTCOMES", "CHAINBELL_RETRIES", "CHAINBELL_CHAINS"
	lanePrefix                            = "chainbell.v1.lane."

	// side is a second chain, which confirms at depth 2.
	side = "eip155:56"
	// fannedOut is more subscriptions than a producer of format 2 notifies at once.
	fannedOut = 70
)

// onlySide is tracked, and has no subscription.
var onlySide = harness.Address(6)

func registerSide(s *site) {
	s.ingest().Must(200, "PUT", "/ingest/blockchains/"+side, `{"name":"bsc","short_name":"bsc","family":"evm","confirmation":{"after_blocks":2}}`)
}

func onSide(records ...string) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(records, "\n"), harness.Ethereum, side), "\n")
}

// place is an endpoint whose notifications wait in one of the places that an earlier release had.
type place struct {
	name, address, channel string
	receiver               *harness.Receiver
	// owed is how many notifications it must get after the upgrade, and before is how many requests it had by then.
	owed, before int
}

// stranded is work that a release leaves in each of its places.
type stranded struct {
	s       *site
	release harness.Release
	js      jetstream.JetStream
	places  map[string]*place
	paused  [][2]string
	records []string

	cursor, retryAt string
	mended          atomic.Bool
}

func (w *stranded) place(name string, owed int, answer harness.Answer) *place {
	p := &place{name: name, owed: owed, address: harness.Address(500 + len(w.places)), receiver: harness.NewReceiver(w.s.t)}
	p.receiver.Answering(func(rw http.ResponseWriter, r *http.Request, got harness.Request) {
		if answer != nil && !w.mended.Load() {
			answer(rw, r, got)
		}
	})
	p.channel = w.s.api().Watch(p.address, p.receiver.URL).ID
	w.places[name] = p
	return p
}

// deposit publishes one of some size, and returns its txid.
func (w *stranded) deposit(p *place, padding int, createdAt time.Time) string {
	tx := harness.Tx{Txid: harness.Txid(50_000 + len(w.records)), Address: p.address, Block: harness.Block{Height: 103}, CreatedAt: createdAt}
	if padding > 0 {
		tx.Extra = `"memo":"` + strings.Repeat("é ", padding/3) + `",`
	}
	w.records = append(w.records, tx.String())
	w.s.ingest().Publish(tx.String())
	return tx.Txid
}

func (w *stranded) switchChannel(p *place, action string) {
	w.s.api().Must(200, "POST", "/channels/"+p.channel+"/actions/"+action, "")
}

// pause stops one stage of the release, whichever process runs it.
func (w *stranded) pause(stream, consumer string) {
	_, err := w.js.PauseConsumer(w.s.t.Context(), stream, consumer, time.Now().Add(time.Hour))
	check(w.s.t, err)
	w.paused = append(w.paused, [2]string{stream, consumer})
}

func (w *stranded) stream(name string) jetstream.Stream {
	stream, err := w.js.Stream(w.s.t.Context(), name)
	check(w.s.t, err)
	return stream
}

func (w *stranded) await(stream, subject string, count int) {
	w.s.t.Helper()
	harness.Eventually(w.s.t, fmt.Sprint(count, " messages on ", subject), func() bool {
		info, err := w.stream(stream).Info(w.s.t.Context(), jetstream.WithSubjectFilter(subject))
		check(w.s.t, err)
		var found uint64
		for _, n := range info.State.Subjects {
			found += n
		}
		return found >= uint64(count)
	})
}

// move puts a disabled channel's waiting delivery, as the release wrote it, where only rare events would.
func (w *stranded) move(p *place, subject string, header nats.Header) {
	t := w.s.t
	w.switchChannel(p, "disable")
	w.deposit(p, 0, time.Time{})
	w.await(oldLanes, lanePrefix+p.channel, 1)
	msg, err := w.stream(oldLanes).GetLastMsgForSubject(t.Context(), lanePrefix+p.channel)
	check(t, err)
	if encoding := msg.Header.Get("Chainbell-Encoding"); encoding != "" {
		header.Set("Chainbell-Encoding", encoding)
	}
	_, err = w.js.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: header, Data: msg.Data})
	check(t, err)
	check(t, w.stream(oldLanes).DeleteMsg(t.Context(), msg.Sequence))
}

func comeBackInAnHour(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
	w.Header().Set("Retry-After", "3600")
	w.WriteHeader(http.StatusServiceUnavailable)
}

// strand leaves work in every place of a running release, and ends it with stop. fill has left some in the history's table.
func strand(s *site, release harness.Release, natsURL string, stop func()) *stranded {
	t := s.t
	conn, err := nats.Connect(natsURL)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	w := &stranded{s: s, release: release, js: js, places: map[string]*place{}}
	w.leaveRecorded()
	w.leaveUnrecorded()
	w.leaveUnsent()

	// The pauses end by themselves, once the release has stopped.
	end := time.Now().Add(6 * time.Second)
	for _, paused := range w.paused {
		_, err := js.PauseConsumer(t.Context(), paused[0], paused[1], end)
		check(t, err)
	}
	stop()
	time.Sleep(time.Until(end))
	w.mended.Store(true)
	for _, p := range w.places {
		p.before = len(p.receiver.Requests())
	}
	return w
}

func (w *stranded) leaveRecorded() {
	api, isTwo := w.s.api(), w.release.Format == 2
	timer := w.place("timer", 0, comeBackInAnHour)
	w.switchChannel(timer, "disable")
	w.switchChannel(timer, "enable")
	w.deposit(timer, 0, time.Time{})
	w.retryAt = api.Await("/notifications/"+timer.receiver.Await(1)[0].EventID(), "item.status", "failed").Get("item.next_attempt_at").Str

	resent := w.place("resent", 0, comeBackInAnHour)
	w.deposit(resent, 0, time.Time{})
	path := "/notifications/" + resent.receiver.Await(1)[0].EventID()
	api.Await(path, "item.status", "failed")
	resent.receiver.Answering(harness.Status(200))
	api.Must(202, "POST", path+"/actions/resend", "")
	api.Await(path, "item.status", "delivered")

	// Its twin shows what it must get. Format 2 stores the second body apart.
	lane, twin := w.place("lane", 2, nil), w.place("twin", 0, nil)
	api.Subscribe(harness.Channel{ID: twin.channel}, harness.OnBlock, `"filter":{"addresses":["`+lane.address+`"]}`)
	w.switchChannel(lane, "disable")
	w.deposit(lane, 0, time.Time{})
	w.deposit(lane, 300<<10, time.Time{})
	api.Await("/notifications/"+twin.receiver.Await(2)[1].EventID(), "item.status", "delivered")
	w.await(oldLanes, lanePrefix+lane.channel, 2)

	w.move(w.place("aside", 1, nil), "chainbell.v1.aside", nats.Header{"Chainbell-Subject": {lanePrefix + "gone"}, "Chainbell-Reason": {"a test"}})

	registerSide(w.s)
	api.Track("side", onlySide)
	w.s.ingest().Publish(onSide(slices.Concat(block(10, onlySide, 1, 1), block(12, onlySide, 2, 1), block(0, onlySide, 3, 1))...)...)
	w.s.ingest().Heads(onSide(harness.Heads("", 10, 11)...)...)
	api.Await("/transactions/"+side+"/"+harness.Txid(1), "item.depth", "1")
	if isTwo {
		w.cursor = readFeed(api, "", func(string, string) {})
	}

	due := w.place("due", 1, harness.Status(500))
	w.pause(oldRetries, "dispatcher")
	w.deposit(due, 0, time.Time{})
	api.Await("/notifications/"+due.receiver.Await(1)[0].EventID(), "item.status", "failed")
}

func (w *stranded) leaveUnrecorded() {
	t, ingest, isTwo := w.s.t, w.s.ingest(), w.release.Format == 2
	// Once a notification has left the window, an old record is checked against the history.
	first := w.stream(oldNotifications).CachedInfo().State.FirstSeq
	check(t, w.stream(oldNotifications).Purge(t.Context(), jetstream.WithPurgeSequence(first+1)))
	for _, stream := range []string{oldNotifications, oldOutcomes, oldChains, oldChecks} {
		w.pause(stream, "recorder")
	}
	w.pause(oldOutcomes, "retry-scheduler")
	if isTwo {
		w.pause(oldLanes, "recorder")
		w.move(w.place("overflow", 1, nil), lanePrefix+"overflow", nats.Header{})
	}

	// Block 10 is confirmed, block 12 is replaced, and the mempool loses one and gains one.
	ingest.Heads(onSide(harness.Block{Height: 12, Branch: "x"}.Head(""), harness.Block{Height: 13, Branch: "x"}.Head("x"))...)
	ingest.Publish(onSide(slices.Concat(block(11, onlySide, 4, 1), block(0, onlySide, 5, 1))...)...)
	if isTwo {
		ingest.Must(202, "POST", "/ingest/drops", fmt.Sprintf(`{"chain_gid":%q,"txid":%q}`, side, harness.Txid(3)))
	}

	outbound := &place{name: "outbound", owed: 6, receiver: harness.NewReceiver(t)}
	outbound.receiver.Answering(func(rw http.ResponseWriter, r *http.Request, got harness.Request) {
		if !w.mended.Load() {
			harness.Hang(rw, r, got)
		}
	})
	w.places[outbound.name] = outbound
	w.s.api().Must(200, "PUT", "/webhooks/outbound", `{"url":"`+outbound.receiver.URL+`"}`)
	memory, failure, sent, checks := w.place("memory", 1, harness.Hang), w.place("failure", 2, harness.Status(500)), w.place("sent", 0, nil), w.place("checks", 1, nil)
	w.await(oldRetries, "chainbell.v1.retry.due", 1)

	// What is finished behind a hung attempt is acknowledged out of turn.
	w.deposit(memory, 0, time.Time{})
	memory.receiver.Await(1)
	w.deposit(failure, 0, time.Time{})
	w.deposit(failure, 300<<10, time.Time{})
	w.await(oldOutcomes, "chainbell.v1.outcome.failure", 2)
	w.deposit(sent, 300<<10, time.Time{})
	sent.receiver.Await(1)
	w.publishEvents(0, 3)
	outbound.receiver.Await(1)
	w.deposit(checks, 0, time.Now().Add(-time.Hour))
	w.await(oldChecks, "chainbell.v1.check", 1)
	harness.Eventually(t, "the finished attempts to be acknowledged", func() bool {
		consumer, err := w.js.Consumer(t.Context(), oldNotifications, "dispatcher")
		check(t, err)
		// The hung ones are the deposit and up to three events.
		return consumer.CachedInfo().NumAckPending <= 4
	})
}

func (w *stranded) publishEvents(first, end int) {
	for n := first; n < end; n++ {
		w.s.ingest().Must(202, "POST", "/ingest/events", fmt.Sprintf(`{"projectId":%q,"eventType":"balance.updated","entityType":"balance",`+
			`"entityId":"v1:ETH","timestamp":%q,"data":{"vaultAccountId":"v1","assetId":"ETH","n":%d}}`, w.s.ProjectID, time.Now().UTC().Format(time.RFC3339Nano), n))
	}
}

func (w *stranded) leaveUnsent() {
	t := w.s.t
	w.pause(oldNotifications, "dispatcher")
	before := w.stream(oldNotifications).CachedInfo().State.LastSeq
	queue := w.place("queue", 2, nil)
	w.deposit(queue, 0, time.Time{})
	w.deposit(queue, 200<<10, time.Time{})
	w.publishEvents(3, 6)
	harness.Eventually(t, "the queue to fill", func() bool { return w.stream(oldNotifications).CachedInfo().State.LastSeq >= before+5 })
	if w.release.Format == 1 {
		return
	}
	// A queue has one reader for each subject, so this keeps the producer from the project's lane.
	_, err := w.js.CreateConsumer(t.Context(), oldLanes, jetstream.ConsumerConfig{Durable: "in-the-way", FilterSubject: lanePrefix + w.s.ProjectID})
	check(t, err)
	fanOut := w.place("fan-out", fannedOut, nil)
	for range fannedOut - 1 {
		w.s.api().Subscribe(harness.Channel{ID: fanOut.channel}, harness.OnBlock, `"filter":{"addresses":["`+fanOut.address+`"]}`)
	}
	w.deposit(fanOut, 6<<10, time.Time{})
	w.await(oldLanes, lanePrefix+w.s.ProjectID, 2)
}

// readFeed reads to the feed's end, and returns the cursor there.
func readFeed(api harness.Client, cursor string, each func(txid, state string)) string {
	for {
		page := api.Must(200, "GET", "/transactions/changes?limit=1000&after="+cursor, "")
		cursor = page.Get("meta.next_cursor").Str
		if page.Get("items.#").Int() == 0 {
			return cursor
		}
		for _, item := range page.Get("items").Array() {
			each(item.Get("chain_gid").Str+"/"+item.Get("txid").Str, item.Get("state").Str)
		}
	}
}

// finish expects a site of this release to send what was stranded, once and with the same bytes, and nothing else.
func (w *stranded) finish(s *site, isRestored bool) {
	w.s = s
	t, api := s.t, s.api()
	s.ingest().Publish(w.records...)
	equal(t, "requeued", s.must("aside", "requeue", "--all"), "Requeued 1.\n")
	for _, name := range []string{"lane", "aside", "overflow", "resent"} {
		if p := w.places[name]; p != nil {
			w.switchChannel(p, "disable")
			w.switchChannel(p, "enable")
		}
	}
	for _, p := range w.places {
		harness.Eventually(t, "the work in: "+p.name, func() bool { return len(p.news()) >= p.owed })
	}
	w.checkTransactions(isRestored)
	api.Await("/notifications?status=pending", "items.#", "0")
	api.Await("/notifications?channel_id="+w.places["sent"].channel, "items.0.status", "delivered")
	for _, p := range w.places {
		p.checkRequests(t)
	}
	// On a slow machine the first one has timed out meanwhile, and only first attempts are in order.
	var places []int64
	for _, r := range w.places["outbound"].news() {
		places = append(places, r.Get("data.n").Int())
	}
	places = slices.DeleteFunc(places, func(n int64) bool { return n == 0 })
	equal(t, fmt.Sprint("the events ", places, " are in order"), len(places) > 1 && slices.IsSorted(places), true)
	contents := func(p *place) (all []string) {
		for _, r := range p.receiver.Requests() {
			all = append(all, string(r.Body[strings.Index(string(r.Body), `"item":`):]))
		}
		return slices.Sorted(slices.Values(all))
	}
	equal(t, "the lane has its twin's bytes", slices.Equal(contents(w.places["lane"]), contents(w.places["twin"])), true)
	for _, r := range slices.Concat(w.places["fan-out"].news(), w.places["queue"].news()) {
		published := slices.IndexFunc(w.records, func(record string) bool { return strings.Contains(record, r.Get("item.txid").Str) })
		equal(t, "the record came whole", strings.Contains(w.records[published], `"memo":`+r.Get("item.memo").Raw) == r.Get("item.memo").Exists(), true)
	}

	timer := w.places["timer"]
	path := "/notifications/" + timer.receiver.Requests()[0].EventID()
	equal(t, "the retry's time", api.Must(200, "GET", path, "").Get("item.next_attempt_at").Str, w.retryAt)
	equal(t, "the retry has a time", w.retryAt != "", true)
	w.switchChannel(timer, "disable")
	w.switchChannel(timer, "enable")
	timer.owed++
	equal(t, "the attempts", api.Await(path, "item.status", "delivered").Get("item.attempts.#.number").Raw, "[1,2]")
	timer.checkRequests(t)
	equal(t, "set aside", s.must("aside", "list", "--json"), "[]\n")
}

func (p *place) news() []harness.Request {
	if p == nil {
		return nil
	}
	return p.receiver.Requests()[p.before:]
}

func (p *place) checkRequests(t *testing.T) {
	t.Helper()
	bodies, ids := map[string]string{}, map[string]bool{}
	for _, r := range p.receiver.Requests()[:p.before] {
		bodies[r.EventID()] = string(r.Body)
	}
	for _, r := range p.news() {
		ids[r.EventID()] = true
		if frozen := bodies[r.EventID()]; frozen != "" && frozen != string(r.Body) {
			t.Errorf("%s: the bytes of %s have changed", p.name, r.EventID())
		}
		delete(bodies, r.EventID())
	}
	equal(t, p.name+": requests", len(p.news()), p.owed)
	equal(t, p.name+": ids", len(ids), p.owed)
	if p.owed > 0 {
		equal(t, p.name+": ids that failed and never came again", len(bodies), 0)
	}
}

func (w *stranded) checkTransactions(isRestored bool) {
	t, api := w.s.t, w.s.api()
	states := map[int]string{1: "confirmed", 2: "orphaned", 3: "dropped", 4: "confirmed", 5: "mempool"}
	if w.release.Format == 1 {
		states[3] = "mempool"
	}
	for n, state := range states {
		api.Await("/transactions/"+side+"/"+harness.Txid(n), "item.state", state)
	}
	api.Await("/transactions/"+side+"/"+harness.Txid(1), "item.depth", "3")
	switch {
	case w.cursor == "":
	case isRestored:
		api.Must(410, "GET", "/transactions/changes?after="+w.cursor, "")
	default:
		news := map[string]string{}
		readFeed(api, w.cursor, func(txid, state string) { news[txid] = state })
		for n, state := range states {
			equal(t, fmt.Sprint("the feed's news of ", n), news[side+"/"+harness.Txid(n)], state)
		}
		equal(t, "the feed repeats what was read", news[harness.Ethereum+"/"+harness.Txid(100)], "")
	}
}
