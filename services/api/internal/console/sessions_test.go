package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func TestASessionSpansReplicasUntilItEnds(t *testing.T) {
	n := setup(t).tenant("acme")
	other := n.start("")
	keys := "/projects/" + n.ProjectID + "/keys"
	withKey := func(more string) (*browser, string) {
		key := api[model.CreatedKey](n.replica, n.ManagementKey, "POST "+keys, `{"permissions":["api:channel:read"]`+more+`}`)
		return n.signedIn(key.Key), key.Item.ID
	}
	ends := func(what string, b *browser, end func(elsewhere *browser)) {
		t.Helper()
		elsewhere := b.on(other)
		elsewhere.get(n.base+"/channels").want(200, "acme")
		end(elsewhere)
		equal(t, "signed in after "+what, elsewhere.isSignedIn(), false)
	}

	b, _ := withKey("")
	ends("signing out", b, func(*browser) { b.post("/sign-out", nil).want(303) })
	b, id := withKey("")
	ends("revocation", b, func(*browser) { api[struct{}](n.replica, n.ManagementKey, "DELETE "+keys+"/"+id, "") })
	b, _ = withKey(`,"allowed_cidrs":["192.0.2.0/24"]`)
	ends("leaving the key's range", b, func(elsewhere *browser) { elsewhere.peer = "198.51.100.1:4000" })
	b, _ = withKey(`,"expires_at":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"`)
	ends("the key's expiry", b, func(*browser) { n.advance(time.Hour) })
	b, _ = withKey("")
	ends("a day", b, func(*browser) { n.advance(signin.SessionFor) })

	n.join("another@example.com", auth.RoleAdmin, password)
	b, id = n.join("admin@example.com", auth.RoleAdmin, password)
	member := "/workspaces/" + n.WorkspaceID + "/members/" + id
	b.on(other).get(n.base + "/channels/new").want(200)
	api[struct{}](n.replica, n.ManagementKey, "PATCH "+member, `{"role":"viewer"}`)
	b.on(other).get(n.base + "/channels/new").want(403)
	ends("removal", b, func(*browser) { api[struct{}](n.replica, n.ManagementKey, "DELETE "+member, "") })
	n.invite("admin@example.com", auth.RoleAdmin)
	equal(t, "signed in after a new invitation", b.isSignedIn(), false)
}

func TestEachKeyHasOnlyItsOwnReach(t *testing.T) {
	n := setup(t).tenant("acme")
	second := api[model.One[model.Project]](n.replica, n.ManagementKey, "POST /workspaces/"+n.WorkspaceID+"/projects", `{"name":"second"}`).Item.ID
	n.signedIn(n.APIKey).get("/p/" + second).want(404).without("second")
	n.signedIn(n.APIKey).get("/workspace/members").want(403)
	n.signedIn(n.ManagementKey).get(n.base + "/channels").want(404)
	rpc := api[model.CreatedKey](n.replica, n.ManagementKey, "POST /workspaces/"+n.WorkspaceID+"/keys", `{"type":"rpc"}`).Key
	n.browser().post("/sign-in/key", url.Values{"key": {rpc}}).want(403, "Use an API key").without(rpc)

	admin, _ := n.join("admin@example.com", auth.RoleAdmin, password)
	admin.get("/p/"+second).want(200, "Next steps", `href="`+n.base+`"`)
	equal(t, "home after a switch", admin.get("/").header.Get("Location"), "/p/"+second)
}

func TestAnInvitationWorksOnce(t *testing.T) {
	n := setup(t).tenant("acme")
	link, form := n.invite("admin@example.com", auth.RoleAdmin).InvitationURL, url.Values{"password": {password}, "again": {password}}
	n.browser().get(link).want(200, "Join acme")
	n.browser().post(link+"x", form).want(404)
	n.browser().post(link, url.Values{"password": {"short"}, "again": {"short"}}).want(400, "12 to 256")
	n.browser().post(link, url.Values{"password": {password}, "again": {"another"}}).want(400, "not the same").without(password)
	n.browser().signIn("admin@example.com", "").want(401)

	equal(t, "outcomes", together(6, func(int) int { return n.browser().post(link, form).status }), map[int]int{303: 1, 404: 5})
	n.browser().signIn("Admin@Example.com", password).want(303)

	late := n.invite("late@example.com", auth.RoleAdmin).InvitationURL
	n.advance(7 * day)
	n.browser().post(late, form).want(404)
}

// together runs requests at once, and counts their statuses.
func together(count int, request func(i int) int) map[int]int {
	results, statuses := make(chan int), map[int]int{}
	for i := range count {
		go func() { results <- request(i) }()
	}
	for range count {
		statuses[<-results]++
	}
	return statuses
}

func TestOneEmailInSeveralWorkspaces(t *testing.T) {
	r := setup(t)
	first, second, third := r.tenant("acme"), r.tenant("beta"), r.tenant("rival")
	first.join("admin@example.com", auth.RoleAdmin, password)
	_, same := second.join("admin@example.com", auth.RoleViewer, password)
	_, different := third.join("admin@example.com", auth.RoleAdmin, "somebody else's password")

	b := r.browser()
	b.signIn("admin@example.com", password).want(303)
	b.get(first.base).want(200, "beta").without("rival")
	b.post("/switch-workspace", url.Values{"member": {different}}).want(404)
	oldToken := b.token()
	b.post("/switch-workspace", url.Values{"member": {same}}).want(303)
	b.get(second.base).want(200, "Viewer")
	b.get(first.base).want(404)
	b.post("/sign-out", url.Values{"csrf": {oldToken}}).want(403)
}

func TestARivalMembershipGivesNoFreeGuessAndNoAddress(t *testing.T) {
	r := setup(t)
	victim, rival := r.tenant("acme"), r.tenant("rival")
	const guess = "somebody else's password"
	victim.join("admin@example.com", auth.RoleAdmin, password)
	rival.join("admin@example.com", auth.RoleAdmin, guess)
	for range signin.AccountFailures {
		r.browser().signIn("admin@example.com", guess).want(303)
	}
	r.browser().signIn("admin@example.com", password).want(429)
	entries, err := r.broker.Subjects(t.Context(), broker.StreamAudit, ">")
	r.browser().signIn("admin@example.com", password).want(429)
	after, afterErr := r.broker.Subjects(t.Context(), broker.StreamAudit, ">")
	equal(t, "the errors", errors.Join(err, afterErr), nil)
	equal(t, "audit entries after a sign-in that only the rival's membership was tried for", after, entries)
}

func TestFailedSignInsAreLimitedByAccount(t *testing.T) {
	n := setup(t).tenant("acme")
	replicas := []*replica{n.replica, n.start("")}
	n.join("admin@example.com", auth.RoleAdmin, password)
	for _, email := range []string{"admin@example.com", "nobody@example.com"} {
		statuses := together(signin.AccountFailures+4, func(i int) int {
			b := replicas[i%2].browser()
			b.peer = fmt.Sprintf("198.51.100.%d:4000", i)
			return b.signIn(email, "a wrong password").status
		})
		equal(t, "outcomes for "+email, statuses, map[int]int{401: signin.AccountFailures, 429: 4})
	}
	n.browser().signIn("ADMIN@example.com", password).want(429, "Try again in 15 min")
	n.advance(signin.Window)
	for range signin.AccountFailures + 1 {
		n.browser().signIn("admin@example.com", password).want(303)
	}
}

func TestFailedSignInsAreLimitedBySource(t *testing.T) {
	n := setup(t).tenant("acme")
	replicas := []*replica{n.replica, n.start("")}
	try := func(r *replica, source, key string) response {
		b := r.browser()
		b.peer = "10.0.0.1:4000"
		b.header.Set("X-Forwarded-For", source)
		return b.post("/sign-in/key", url.Values{"key": {key}})
	}
	for i := range signin.SourceFailures {
		try(replicas[i%2], fmt.Sprintf("2001:db8::%x", i), secret.NewKey("vilna_api_")).want(401, "The key is unknown")
	}
	try(n.replica, "2001:db8::ffff", n.APIKey).want(429)
	try(n.replica, "2001:db8:1::1", n.APIKey).want(303)
}

func TestCookies(t *testing.T) {
	n := setup(t).tenant("acme")
	for name, tc := range map[string]struct {
		publicURL, peer string
		secure          bool
	}{
		"a stranger's word for TLS": {peer: "192.0.2.1:4000"},
		"a trusted proxy's":         {peer: "10.0.0.1:4000", secure: true},
		"an https public URL":       {peer: "192.0.2.1:4000", publicURL: "https://chainbell.example.com", secure: true},
	} {
		b := n.start(tc.publicURL).browser()
		b.peer = tc.peer
		b.header.Set("X-Forwarded-Proto", "https")
		b.post("/sign-in/key", url.Values{"key": {n.APIKey}}).want(303)
		equal(t, name+": cookies", len(b.cookies), 2)
		for _, c := range b.cookies {
			got := []bool{c.HttpOnly, c.SameSite == http.SameSiteLaxMode, c.Secure, strings.HasPrefix(c.Name, "__Host-")}
			equal(t, name+": HttpOnly, Lax, Secure and __Host- of "+c.Name, got, []bool{true, true, tc.secure, tc.secure})
		}
	}
}

func TestNoCredentialIsStored(t *testing.T) {
	n := setup(t).tenant("acme")
	member, id := n.join("admin@example.com", auth.RoleAdmin, password)
	n.browser().signIn(password, password).want(401)
	credentials := []string{password, n.APIKey, n.signedIn(n.APIKey).cookies[sessionCookie].Value, member.cookies[sessionCookie].Value}
	for _, name := range []string{broker.BucketSessions, broker.BucketCatalog} {
		bucket := n.broker.Bucket(name)
		for _, key := range must(bucket.Keys(t.Context())) {
			response{t: t, request: name, body: key + string(must(bucket.Get(t.Context(), key)).Value())}.without(credentials...)
		}
	}
	equal(t, "the hash is argon2id", strings.HasPrefix(n.catalog.Members.Get(id).PasswordHash, "$argon2id$v=19$"), true)
}

func TestSignInRedirectsOnlyWithinTheSite(t *testing.T) {
	n := setup(t).tenant("acme")
	for next, want := range map[string]string{
		"/reference?x=1": "/reference?x=1", "": "/", "https://other.example.com": "/", "//other.example.com": "/", `/\other.example.com`: "/",
		"/\t/other.example.com": "/", `/a/../\other.example.com`: "/", "/.//other.example.com": "/other.example.com",
	} {
		equal(t, "after "+next, n.browser().post("/sign-in/key", url.Values{"key": {n.APIKey}, "next": {next}}).header.Get("Location"), want)
	}
}
