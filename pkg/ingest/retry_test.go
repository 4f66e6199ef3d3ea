package ingest

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetry(t *testing.T) {
	down := errors.New("down")
	for name, tc := range map[string]struct {
		failure          error
		limit, timeout   time.Duration
		earliest, latest time.Duration // when retry returns
		maxAttempts      int
		want             error
	}{
		"a final error is returned at once": {down, time.Minute, time.Hour, 0, 0, 1, down},
		"a zero limit means one attempt":    {temporary{down}, 0, time.Hour, 0, 0, 1, down},
		"waits grow until the limit":        {temporary{down}, time.Minute, time.Hour, 50 * time.Second, time.Minute, 18, down},
		"the context ends a wait":           {temporary{down}, time.Minute, time.Second, time.Second, time.Second, 5, context.DeadlineExceeded},
		"Retry-After sets the wait": {
			temporary{&Error{Status: 404, RetryAfter: 25 * time.Second}},
			time.Minute, time.Hour, 50 * time.Second, 50 * time.Second, 3, ErrNotFound,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
				defer cancel()
				start, attempts := time.Now(), 0
				err := retry(ctx, tc.limit, func(context.Context) error { attempts++; return tc.failure })
				if took := time.Since(start); !errors.Is(err, tc.want) || took < tc.earliest || took > tc.latest || attempts > tc.maxAttempts {
					t.Errorf("retry() = %v after %v and %d attempts", err, took, attempts)
				}
			})
		})
	}
}

func TestParseRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "99999999999999999999": 0,
		now.Add(time.Minute).Format(http.TimeFormat):  time.Minute,
		now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := parseRetryAfter(header, now); got != want {
			t.Errorf("parseRetryAfter(%q) = %v; want %v", header, got, want)
		}
	}
}
