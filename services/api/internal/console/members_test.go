package console

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

func TestMembersGetBackIn(t *testing.T) {
	n := setup(t).tenant("acme")
	const email, another = "admin@example.com", "another long password"
	admin, id := n.join(email, auth.RoleAdmin, password)
	admin.post(membersPath+"/"+id+"/make/viewer", nil).want(409, "admin")

	elsewhere := n.browser()
	elsewhere.signIn(email, password).want(303)
	change := url.Values{"current": {"not the password"}, "password": {another}, "again": {another}}
	admin.post(passwordPath, change).want(400, beside("current", ""))
	change.Set("current", password)
	admin.post(passwordPath, change).want(303)
	equal(t, "signed in here and elsewhere", [2]bool{admin.isSignedIn(), elsewhere.isSignedIn()}, [2]bool{true, false})

	// Whoever is locked out gets in by a new invitation.
	_, id = n.join("locked@example.com", auth.RoleViewer, password)
	for range 10 {
		n.browser().signIn("locked@example.com", another).want(401)
	}
	n.browser().signIn("locked@example.com", password).want(429)
	admin.post(membersPath+"/"+id+"/remove", nil).want(303)
	n.join("locked@example.com", auth.RoleViewer, password)
	n.browser().signIn("locked@example.com", password).want(303)

	// Joining replaces a sign-in only when asked to.
	admin.get(n.invite("second@example.com", auth.RoleViewer).InvitationURL).want(200, "signed in as")
	admin.post(n.invite("third@example.com", auth.RoleViewer).InvitationURL, url.Values{"password": {password}, "again": {password}}).want(303)
	admin.get(n.base + "/channels/new").want(200)

	// The last page was another workspace's.
	got := n.browser().post("/sign-in/key", url.Values{"key": {n.tenant("other").APIKey}, "next": {n.base + "/channels"}})
	equal(t, "where a sign-in lands", got.header.Get("Location"), "/")

	form := url.Values{"csrf": {admin.token()}}
	admin.post(signOutPath, form).want(303)
	admin.post(signOutPath, form).want(303)
}

func TestAPortalLinkBehindAnHTTPSProxy(t *testing.T) {
	n := setup(t).tenant("acme")
	sibling := api[model.One[model.Project]](n.replica, n.ManagementKey, "POST /workspaces/"+n.WorkspaceID+"/projects", `{"name":"sibling"}`).Item.ID
	newLink := func() string {
		link := api[model.One[model.PortalLink]](n.replica, n.ManagementKey, "POST /projects/"+n.ProjectID+"/portal-links", `{"permissions":["api:channel:read"],"expires_in":600}`)
		return must(url.Parse(link.Item.URL)).Path
	}
	link, unused, b := newLink(), newLink(), n.start("").browser()
	b.peer = "10.0.0.1:4000"
	b.header.Set("X-Forwarded-Proto", "https")
	// A chat program's preview uses nothing up.
	b.get(link).want(200, "acme")
	b.post(link, nil).want(303)
	for name, cookie := range b.cookies {
		equal(t, name+" is secure", cookie.Secure, true)
	}
	n.browser().get(link).want(404, "has been used")

	b = b.on(n.replica)
	b.get(n.base+"/channels").want(200, hook).without("sibling", n.WorkspaceID)
	for _, each := range guardedRoutes() {
		for _, project := range []string{n.ProjectID, sibling} {
			method, path := target(t, each, project, n)
			isOpen := each.pattern == "GET /reference" || project == n.ProjectID && (each.operation == "listChannels" || each.operation == "getChannel")
			got := b.visit(method, path, n)
			equal(t, method+" "+path+" opens", got.status < 400, isOpen)
			equal(t, method+" "+path+" names the sibling", strings.Contains(got.body, "sibling"), false)
		}
	}
	n.advance(10 * time.Minute)
	equal(t, "signed in after the link's time", b.isSignedIn(), false)
	n.browser().get(unused).want(404)
}
