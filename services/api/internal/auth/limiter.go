package auth

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// Limiter holds each key to a request rate, within this replica.
type Limiter struct {
	// PerSecond is also the largest burst. 0 is no limit.
	PerSecond int

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

// Allow counts a request, or refuses it.
func (l *Limiter) Allow(key *catalog.Key, now time.Time) error {
	if l.PerSecond == 0 || key.Type == catalog.KeyIngest || l.bucket(key.ID, now).AllowN(now, 1) {
		return nil
	}
	return problem.New(http.StatusTooManyRequests, "The key is past its rate limit of %d requests a second.", l.PerSecond).
		RetryAfter(time.Second)
}

func (l *Limiter) bucket(id string, now time.Time) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) > time.Minute {
		// A full bucket is the same as a new one.
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(l.PerSecond) })
		l.swept = now
	}
	if l.buckets == nil {
		l.buckets = map[string]*rate.Limiter{}
	}
	if l.buckets[id] == nil {
		l.buckets[id] = rate.NewLimiter(rate.Limit(l.PerSecond), l.PerSecond)
	}
	return l.buckets[id]
}
