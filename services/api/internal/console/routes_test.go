package console

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// These tests walk the route table, so a new route is checked without being named here.

// target fills a route's path with a project and with one tenant's objects.
func target(t *testing.T, r route, projectID string, of *tenant) (method, path string) {
	t.Helper()
	method, path, _ = strings.Cut(r.pattern, " ")
	path = strings.NewReplacer(
		"{$}", "", "{project}", projectID, "{role}", auth.RoleAdmin, "{link}", "guess", "{invitation}", of.member+".guess",
		"channels/{id}", "channels/"+of.channel, "subscriptions/{id}", "subscriptions/"+of.subscription, "addresses/{id}", "addresses/"+of.address,
		"deliveries/{id}", "deliveries/"+of.event, "notifications/{id}/retry", "notifications/"+of.event+"/retry", "notifications/{id}", "notifications/"+of.notification,
		"of/{id}/{key}", "of/"+of.ProjectID+"/"+of.projectKey, "of/{id}", "of/"+of.ProjectID, "keys/{key}", "keys/"+of.workspaceKey,
		"{chain}/{id}", "eip155:1/"+of.name, "rescans/{id}", "rescans/"+of.rescan, "xpubs/{id}", "xpubs/"+of.xpub,
		"checks/{id}", "checks/"+of.balanceCheck,
		"invoices/{id}", "invoices/"+of.invoice,
		"projects/{id}", "projects/"+of.ProjectID, "members/{id}", "members/"+of.member,
	).Replace(path)
	if strings.Contains(path, "{") {
		t.Fatalf("target can't fill %s", r.pattern)
	}
	return method, path
}

// everyForm is valid for every route, so that only a check of access can refuse it.
func everyForm(of *tenant) url.Values {
	return url.Values{
		"name": {"changed"}, "label": {"changed"}, "config.url": {hook}, "url": {hook}, "channel_id": {of.channel}, "trigger.kind": {"network"},
		"value": {"0x" + strings.Repeat("1", 40)}, "rows": {"0x" + strings.Repeat("2", 40)}, "status": {"failed"},
		"chain_gid": {"eip155:1"}, "txid": {"0xab"}, "note": {"older"}, "address_type": {"tron"}, "gap_limit": {"2"},
		"address": {of.till}, "asset": {"eip155:1/slip44:60"}, "amount": {"1.5"}, "memo": {"another"},
		"email": {"new@example.com"}, "role": {auth.RoleAdmin}, "permissions": {"api:channel:read"}, "member": {of.member},
	}
}

func (b *browser) visit(method, path string, of *tenant) response {
	if method == http.MethodGet {
		return b.get(path)
	}
	form := everyForm(of)
	if strings.HasSuffix(path, "/keys/new") {
		form.Set("type", "rpc")
	}
	if strings.HasSuffix(path, "/invoices/new") {
		form.Set("expires_at", "60")
	}
	if strings.HasSuffix(path, "/xpubs/new") {
		form.Set("value", accountKey)
		form.Del("chain_gid")
	}
	if strings.HasSuffix(path, "/import") {
		form.Set("previewed", `{"items":[{"value":"`+form.Get("rows")+`"}]}`)
	}
	return b.post(path, form)
}

// written is the last sequence of every stream but that of the sessions. Any change or queued delivery moves one.
func (r *replica) written() map[string]uint64 {
	sequences := map[string]uint64{}
	streams := r.broker.JS.ListStreams(r.t.Context())
	for info := range streams.Info() {
		sequences[info.Config.Name] = info.State.LastSeq
	}
	check(streams.Err())
	delete(sequences, broker.BucketStream(broker.BucketSessions))
	return sequences
}

// ownSession holds the forms that need no permission, since they change only the session or its owner's password.
var ownSession = []string{"POST /sign-out", "POST /switch-workspace", "GET /password", "POST /password"}

func guardedRoutes() []route {
	return slices.DeleteFunc(routes(), func(r route) bool { return r.public || slices.Contains(ownSession, r.pattern) })
}

// This is the control for the tests below: the requests that they expect to be refused do work for an admin.
func TestAnAdminCanUseEveryRoute(t *testing.T) {
	r := setup(t)
	for i, each := range guardedRoutes() {
		n := r.tenant(fmt.Sprint("tenant", i))
		admin, _ := n.join("admin@example.com", auth.RoleAdmin, password)
		method, path := target(t, each, n.ProjectID, n)
		if strings.HasSuffix(path, "/enable") {
			api[struct{}](r, n.APIKey, "POST /channels/"+n.channel+"/actions/disable", "")
		} else if strings.HasSuffix(path, "/end-overlap") {
			api[struct{}](r, n.APIKey, "POST /channels/"+n.channel+"/webhook-secrets/actions/rotate", "")
		}
		before := r.written()
		got := admin.visit(method, path, n)
		if got.status != http.StatusSeeOther || method == http.MethodGet {
			got.want(200).without("<script>", "<style", " style=", "ZgotmplZ")
		}
		equal(t, each.pattern+" changes something", !maps.Equal(before, r.written()), method == http.MethodPost)
		equal(t, each.pattern+" writes an audit entry", r.written()[broker.StreamAudit] > before[broker.StreamAudit], method == http.MethodPost)
		equal(t, each.pattern+" policy", got.header.Get("Content-Security-Policy"), contentSecurityPolicy)
		equal(t, each.pattern+" caching", got.header.Get("Cache-Control"), "no-store")
	}
}

var (
	postForm  = regexp.MustCompile(`<form[^>]* method="post"[^>]*>`)
	localLink = regexp.MustCompile(`<a [^>]*href="(/(?:p/|workspace)[^"]*)"`)
)

func TestAViewerCanChangeNothing(t *testing.T) {
	n := setup(t).tenant("acme")
	viewer, _ := n.join("viewer@example.com", auth.RoleViewer, password)
	before := n.written()
	for _, each := range guardedRoutes() {
		method, path := target(t, each, n.ProjectID, n)
		got := viewer.visit(method, path, n)
		if method == http.MethodPost {
			got.want(403, "This needs the permission")
		}
		for _, form := range postForm.FindAllString(got.body, -1) {
			equal(t, each.pattern+" offers only to sign out, in "+form, strings.Contains(form, `action="/sign-out"`), true)
		}
	}
	equal(t, "the streams", n.written(), before)
}

func TestNoLinkLeadsToARefusal(t *testing.T) {
	n := setup(t).tenant("acme")
	viewer, _ := n.join("viewer@example.com", auth.RoleViewer, password)
	browsers := []*browser{viewer, n.signedIn(n.APIKey), n.signedIn(n.ManagementKey)}
	for _, permission := range slices.Concat(catalog.KeyAPI.Permissions(), catalog.KeyManagement.Permissions()) {
		request, body := "POST /projects/"+n.ProjectID+"/keys", `{"permissions":["`+permission+`"]}`
		if strings.HasPrefix(permission, "mgt:") {
			request, body = "POST /workspaces/"+n.WorkspaceID+"/keys", `{"type":"management",`+body[1:]
		}
		browsers = append(browsers, n.signedIn(api[model.CreatedKey](n.replica, n.ManagementKey, request, body).Key))
	}
	for _, b := range browsers {
		for due, i := []string{b.get("/").want(303).header.Get("Location")}, 0; i < len(due); i++ {
			for _, link := range localLink.FindAllStringSubmatch(b.get(due[i]).want(200).body, -1) {
				if path := html.UnescapeString(link[1]); !slices.Contains(due, path) {
					due = append(due, path)
				}
			}
		}
	}
}

func TestNobodySeesAnotherWorkspace(t *testing.T) {
	r := setup(t)
	ours, theirs := r.tenant("acme"), r.tenant("competitor")
	admin, _ := ours.join("admin@example.com", auth.RoleAdmin, password)
	browsers := []*browser{admin, r.signedIn(ours.APIKey), r.signedIn(ours.ManagementKey)}
	before := r.written()
	for _, each := range guardedRoutes() {
		method, own := target(t, each, ours.ProjectID, ours)
		_, inTheirProject := target(t, each, theirs.ProjectID, theirs)
		_, inOurProject := target(t, each, ours.ProjectID, theirs)
		for _, b := range browsers {
			if method == http.MethodGet {
				b.get(own).without("competitor", theirs.ProjectID)
				b.get(own + "?" + url.Values{"channel_id": {theirs.channel}, "subscription_id": {theirs.subscription}}.Encode()).without("competitor")
				b.get(own + "?q=" + theirs.notification).without("competitor")
			}
			for _, path := range []string{inTheirProject, inOurProject} {
				if path == own {
					continue
				}
				if got := b.visit(method, path, theirs).without("competitor"); got.status != http.StatusForbidden {
					got.want(404)
				}
			}
		}
	}
	admin.post("/switch-workspace", url.Values{"member": {theirs.member}}).want(404)
	admin.post(ours.base+"/subscriptions/new", everyForm(theirs)).want(404).without("competitor")
	equal(t, "the streams", r.written(), before)
}

func TestEveryFormIsRefusedCrossSiteAndSignedOut(t *testing.T) {
	n := setup(t).tenant("acme")
	admin, _ := n.join("admin@example.com", auth.RoleAdmin, password)
	othersToken := n.signedIn(n.APIKey).token()
	before := n.written()
	for _, each := range routes() {
		method, path := target(t, each, n.ProjectID, n)
		if method == http.MethodGet {
			if !each.public {
				equal(t, each.pattern+" signed out", n.browser().get(path).want(303).header.Get("Location"), "/sign-in?next="+url.QueryEscape(path))
			}
			continue
		}
		for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example.com"}} {
			elsewhere := admin.on(n.replica)
			elsewhere.header.Set(header[0], header[1])
			elsewhere.visit(method, path, n).want(403, "sent from another site")
		}
		for _, token := range []string{"", othersToken} {
			admin.post(path, url.Values{"csrf": {token}}).want(403, "opened in another workspace or browser")
			// Whoever is signed out already is only told so.
			if each.public && path != signOutPath {
				n.browser().post(path, url.Values{"csrf": {token}, "key": {n.APIKey}}).want(403, "opened in another workspace or browser")
			}
		}
		if !each.public {
			n.browser().visit(method, path, n).want(401)
		}
	}
	equal(t, "the streams", n.written(), before)
	equal(t, "still signed in", admin.isSignedIn(), true)
}

func TestUnknownPaths(t *testing.T) {
	b := setup(t).browser()
	b.get("/nowhere").want(404, "<html", "There is no such page.")
	b.get("/v1/nowhere").want(404, "/errors/not-found")
	b.get("/assets/any/..%2Ftemplates%2Ferror.html").want(404)
	b.header.Del("Accept")
	b.get("/channels").want(404, "/errors/not-found")
}
