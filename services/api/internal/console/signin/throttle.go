package signin

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// The failed sign-ins allowed in a Window, which starts at the first.
const (
	SourceFailures  = 30
	AccountFailures = 10
	Window          = 15 * time.Minute
)

// Throttle counts failed sign-ins. It counts any email alike, so a refusal doesn't tell whether one is a member's.
type Throttle struct {
	Bucket jetstream.KeyValue
	Box    *secret.Box
}

type counter struct {
	name  string
	limit int
}

type tally struct {
	Failures int       `json:"failures"`
	Until    time.Time `json:"until"`
}

// Try runs attempt unless the source has failed too often.
func (t Throttle) Try(ctx context.Context, source netip.Addr, now time.Time, attempt func() error) error {
	c := counter{"source " + network(source), SourceFailures}
	if err := t.add(ctx, c, 1, now); err != nil {
		return err
	}
	return t.settle(ctx, now, attempt(), c)
}

// TryPassword runs attempt on those of an email's members who have not failed too often, and returns those that it opened.
//
// Each member's password has its own count. So a new invitation or a reset ends a lockout, and yet nobody can end
// another's, or guess without counting, by inviting the same email to a workspace of their own.
func (t Throttle) TryPassword(
	ctx context.Context,
	email string,
	members []*catalog.Member,
	now time.Time,
	attempt func([]*catalog.Member) (opened []*catalog.Member, _ error),
) ([]*catalog.Member, error) {
	if len(members) == 0 {
		stranger := counter{"account " + strings.ToLower(email), AccountFailures}
		if err := t.add(ctx, stranger, 1, now); err != nil {
			return nil, err
		}
		_, err := attempt(nil)
		return nil, t.settle(ctx, now, err, stranger)
	}
	var tried []*catalog.Member
	var refusal error
	for _, member := range members {
		if err := t.add(ctx, counterOf(member), 1, now); err != nil {
			refusal = err
		} else {
			tried = append(tried, member)
		}
	}
	if len(tried) == 0 {
		return nil, refusal
	}
	opened, err := attempt(tried)
	if err != nil {
		// The password may be right for a member who is locked out.
		return nil, cmp.Or(refusal, t.settle(ctx, now, err, countersOf(tried)...))
	}
	return opened, t.settle(ctx, now, nil, countersOf(opened)...)
}

func counterOf(member *catalog.Member) counter {
	return counter{fmt.Sprintf("member %s %d", member.ID, member.PasswordVersion), AccountFailures}
}

func countersOf(members []*catalog.Member) (counters []counter) {
	for _, member := range members {
		counters = append(counters, counterOf(member))
	}
	return counters
}

// settle takes the failure back unless the outcome was one. It is counted before the attempt, so that guesses made in
// parallel can't pass the limit.
func (t Throttle) settle(ctx context.Context, now time.Time, outcome error, counters ...counter) error {
	refusal := (*problem.Problem)(nil)
	if errors.As(outcome, &refusal) && refusal.Status < http.StatusInternalServerError {
		return outcome
	}
	for _, c := range counters {
		_ = t.add(ctx, c, -1, now) // At worst one failure too many is counted.
	}
	return outcome
}

// network takes an IPv6 address by its /64, since one host usually has all of that.
func network(source netip.Addr) string {
	if source.Is6() {
		return netip.PrefixFrom(source, 64).Masked().String()
	}
	return source.String()
}

func (t Throttle) add(ctx context.Context, c counter, change int, now time.Time) error {
	// Keyed, because people do type their password into the email field.
	key := "failures." + hex.EncodeToString(t.Box.Digest([]byte(c.name)))
	for {
		count, revision, err := t.load(ctx, key)
		if err != nil {
			return fmt.Errorf("read the failed sign-ins: %w", err)
		}
		if count.Failures == 0 || !now.Before(count.Until) {
			count = tally{Until: now.Add(Window)}
		}
		if change > 0 && count.Failures >= c.limit {
			wait := count.Until.Sub(now)
			minutes := (wait + time.Minute - 1) / time.Minute
			return problem.New(http.StatusTooManyRequests, "Too many sign-ins have failed. Try again in %d min.", minutes).RetryAfter(wait)
		}
		count.Failures = max(0, count.Failures+change)
		data, err := json.Marshal(count)
		if err == nil {
			_, err = t.Bucket.Update(ctx, key, data, revision)
		}
		if !broker.IsConflict(err) {
			return err
		}
	}
}

func (t Throttle) load(ctx context.Context, key string) (count tally, revision uint64, err error) {
	entry, err := t.Bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return count, 0, nil
	}
	if err != nil {
		return count, 0, err
	}
	err = json.Unmarshal(entry.Value(), &count)
	return count, entry.Revision(), err
}
