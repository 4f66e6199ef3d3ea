package destination

import (
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "120", 2 * time.Minute},
		{503, "Thu, 01 Jan 2026 00:05:00 GMT", 5 * time.Minute},
		{503, "Wed, 31 Dec 2025 00:05:00 GMT", 0},
		{429, "99999999999999999999999", (1<<32 - 1) * time.Second},
		{429, "-5", 0},
		{429, "soon", 0},
		{500, "120", 0},
	} {
		if got := Answered(tc.status, tc.header, now).RetryAfter; got != tc.want {
			t.Errorf("%d with %q: got %s, want %s", tc.status, tc.header, got, tc.want)
		}
	}
}
