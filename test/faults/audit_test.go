//go:build unix

package faults_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// tally counts notifications since the last audit.
type tally struct{ acknowledged, lost, repeated int }

// audit stops the load and checks that everything acknowledged was delivered, under one id, and that the history agrees.
func (l *load) audit(fault string) tally {
	l.t.Helper()
	l.stop()
	defer func() {
		count, missing := l.count()
		l.t.Logf("%s: %d acknowledged, %d lost, %d repeated, in %s", fault, count.acknowledged, count.lost, count.repeated, time.Since(l.since).Round(time.Second))
		for _, k := range missing[:min(len(missing), 10)] {
			l.t.Errorf("%s: never delivered: %v", fault, k)
		}
		wrong := l.complaints()
		for _, complaint := range wrong[:min(len(wrong), 10)] {
			l.t.Errorf("%s: %s", fault, complaint)
		}
		l.audited = l.snapshot()
	}()
	harness.Eventually(l.t, "every acknowledged record to be delivered", func() bool {
		count, _ := l.count()
		return count.lost == 0
	})
	if l.books != nil {
		l.books.audit(fault)
	}
	if l.queues != nil {
		l.queues.audit(fault)
	}
	// Repeats come late, so they are counted only once no work is left anywhere.
	api := l.in.Serve
	if api == nil {
		api = l.in.Services["api"][0]
	}
	harness.Eventually(l.t, "the last retry", func() bool { return api.Metric("chainbell_retries_waiting") == 0 })
	l.in.Settle()

	var disagreement error
	defer func() {
		if disagreement != nil {
			l.t.Errorf("%s: %v", fault, disagreement)
		}
	}()
	harness.Eventually(l.t, "the history to agree", func() bool {
		disagreement = l.compareHistory()
		return disagreement == nil
	})
	count, _ := l.count()
	return count
}

func (l *load) count() (count tally, missing []key) {
	for k, e := range l.snapshot() {
		before, audited := l.audited[k]
		count.repeated += max(e.successes-max(before.successes, 1), 0)
		if audited || !e.acknowledged {
			continue
		}
		count.acknowledged++
		if e.successes == 0 {
			missing = append(missing, k)
		}
	}
	count.lost = len(missing)
	return count, missing
}

// compareHistory checks that the history lists what the endpoints got since the last audit, and nothing else.
func (l *load) compareHistory() error {
	unlisted := l.snapshot()
	for k, e := range unlisted {
		if _, audited := l.audited[k]; audited || e.requests == 0 {
			delete(unlisted, k)
		}
	}
	path := "/notifications?kind=any&limit=100&since=" + url.QueryEscape(l.since.Format(time.RFC3339Nano))
	for cursor := ""; ; {
		page := l.in.API().Do("GET", path+cursor, "")
		if page.Status != http.StatusOK {
			return fmt.Errorf("the history answers %d: %s", page.Status, page.Raw)
		}
		for _, item := range page.Get("items").Array() {
			k := key{cmp.Or(l.paths[item.Get("subscription_id").Str], pathEvent), cmp.Or(item.Get("txid").Str, item.Get("entity_id").Str)}
			e, ok := unlisted[k]
			if !ok || item.Get("id").Str != e.id || item.Get("status").Str != "delivered" || item.Get("attempt_count").Int() < 1 {
				return fmt.Errorf("the endpoint took %v as %q %d times, and the history has %s", k, e.id, e.successes, item.Raw)
			}
			delete(unlisted, k)
		}
		next := page.Get("meta.next_cursor").Str
		if next == "" {
			break
		}
		cursor = "&cursor=" + url.QueryEscape(next)
	}
	for k, e := range unlisted {
		return fmt.Errorf("the history lacks %d notifications, such as %s for %v", len(unlisted), e.id, k)
	}
	return nil
}
