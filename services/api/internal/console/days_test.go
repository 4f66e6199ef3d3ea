package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
)

// The replicas' clock is moved on, so five days of attempts are written as a recorder would write them.
func TestSeveralDaysOnPostgreSQLWithTwoReplicas(t *testing.T) {
	n := setupOn(t, historytest.PostgresURL(t)).tenant("acme")
	replicas, channel := []*replica{n.replica, n.start("")}, n.base+"/channels/"+n.channel
	b, _ := n.join("admin@example.com", auth.RoleAdmin, password)
	now := func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())).UTC() }
	// Each day starts at noon, well clear of the chart's boundaries.
	n.advance(now().Truncate(day).Add(day + 12*time.Hour).Sub(now()))

	var bars []string
	delivered := 0
	for today := 1; today <= 5; today++ {
		here, there := replicas[today%2], replicas[1-today%2]
		b = b.on(here)
		b.signIn("admin@example.com", password).want(303)
		b.post(channel+"/rotate", nil).want(200, "vilna_whsec_")
		for range today {
			n.attempt(uuid.NewString(), now().Add(-3*time.Second), now(), true)
		}
		delivered += today
		bars = append(bars, fmt.Sprintf("<title>%s 00:00 UTC: %d</title>", now().Format("2 Jan"), today))
		b.on(there).get(n.base+"?period=30d").want(200, bars...).
			want(200, fmt.Sprintf("Deliveries over the last 30 days: %d", delivered), "Mean time to delivery over the last 30 days: 3 s")

		n.advance(day - time.Minute)
		b.on(there).get(channel).want(200, "Previous secret")
		n.advance(2 * time.Minute)
		equal(t, "signed in after a day", []bool{b.on(here).isSignedIn(), b.on(there).isSignedIn()}, []bool{false, false})
		n.signedIn(n.APIKey).on(there).get(channel).want(200, "Current secret").without("Previous secret")
	}
	b.signIn("admin@example.com", password).want(303)
	b.get(auditLogPath+"?action=webhook_secret.rotate").want(200, "5 days ago", "24 h ago", "admin@example.com").without("6 days ago")
}
