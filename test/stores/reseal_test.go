package stores_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/test/harness"
)

func TestResealUnderLoadKilledAndRunAgain(t *testing.T) {
	t.Parallel()
	const channels = 300
	before, after := encryptionKey(1), encryptionKey(2)
	_, url := harness.NATS(t)
	s := newSite(t, "CHAINBELL_NATS_URL="+url, "CHAINBELL_ENCRYPTION_KEY="+before).start()
	h := fill(s)
	for n := range channels {
		s.api().Must(201, "POST", "/channels", channelBody, "Idempotency-Key", fmt.Sprint(n))
	}
	both := after + "," + before
	s.refuses("reseal --encryption-key "+both, "another key first", "serve on")
	s.stop()
	s.env = append(s.env, "CHAINBELL_ENCRYPTION_KEY="+both)
	tr := startTraffic(s.start())

	conn, err := nats.Connect(url)
	check(t, err)
	defer conn.Close()
	writes, err := conn.SubscribeSync("$KV.CHAINBELL_CATALOG.channel.*")
	check(t, err)
	check(t, conn.Flush())
	reseal := harness.Start(t, s.program, s.env, "reseal")
	for range channels / 10 {
		_, err := writes.NextMsg(harness.Timeout)
		check(t, err)
	}
	reseal.Kill()
	// A kill may come late.
	if !strings.Contains(reseal.Output(), "Resealed") {
		s.refuses("dispatcher --encryption-key "+before, "--encryption-key", "reseal")
		s.refuses("dispatcher --encryption-key "+after, "--encryption-key", "reseal")
		s.must("reseal")
	}
	equal(t, "another run has no work left", strings.Contains(s.must("reseal"), "Resealed 0 "), true)
	tr.stop()
	s.stop()
	s.refuses("serve --encryption-key "+before, "--encryption-key")
	s.start("--encryption-key", after)
	h.goOn(s)
	tr.awaitDelivered(t, tr.acknowledged.Load())
	for n := range channels {
		s.api().Must(422, "POST", "/channels", strings.Replace(channelBody, "once", "twice", 1), "Idempotency-Key", fmt.Sprint(n))
	}
	for cursor := ""; ; {
		next := s.api().Must(200, "GET", "/channels?limit=100"+cursor, "").Get("meta.next_cursor").Str
		cursor = "&cursor=" + next
		if next == "" {
			break
		}
	}
}
