package api

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// atOnce runs requests side by side, and returns their statuses in order.
func atOnce(count int, request func(i int) reply) string {
	statuses := make([]int, count)
	var running sync.WaitGroup
	for i := range statuses {
		running.Go(func() { statuses[i] = request(i).status })
	}
	running.Wait()
	slices.Sort(statuses)
	return fmt.Sprint(statuses)
}

func TestAStaleIfMatchChangesNothing(t *testing.T) {
	r := setup(t)
	replicas, channel := []*replica{r, r.start()}, r.channel().Item.ID
	subscription := itemOf[model.Subscription](r.subscribe(channel, `"trigger":{"kind":"block"}`).want(201)).ID
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
	for _, tc := range []struct{ path, member string }{
		{" /subscriptions/" + subscription, "name"}, {" /addresses/" + alice, "label"}, {" /channels/" + channel, "name"},
	} {
		set := func(value any) string { return fmt.Sprintf(`{%q:"%v"}`, tc.member, value) }
		etag := func(on *replica) string { return on.api("GET"+tc.path, "").want(200).header.Get("ETag") }
		old := etag(r)
		equal(t, "another replica's ETag", etag(replicas[1]), old)
		equal(t, "rival changes of"+tc.path, atOnce(6, func(i int) reply {
			return replicas[i%2].api("PATCH"+tc.path, set(i), "If-Match", old)
		}), "[200 412 412 412 412 412]")
		r.api("DELETE"+tc.path, "", "If-Match", old).want(412, "/errors/precondition-failed")

		changed := r.api("PATCH"+tc.path, set("weak"), "If-Match", old+", W/"+etag(r)).want(200)
		equal(t, "the ETag of a change's answer", changed.header.Get("ETag"), etag(r))
		r.api("PATCH"+tc.path, set("any"), "If-Match", "*").want(200)
		r.api("DELETE"+tc.path, "", "If-Match", etag(r)).want(204)
		r.api("PATCH"+tc.path, set("gone"), "If-Match", old).want(404)
	}
}

func TestIfMatchGuardsAChannelsSecrets(t *testing.T) {
	r := setup(t)
	id := r.channel().Item.ID
	path := " /channels/" + id
	r.api("POST"+path+"/webhook-secrets/actions/rotate", "").want(200)
	old := r.api("GET"+path, "").header.Get("ETag")
	for range 2 {
		// The repeat gets the stored answer, though the ETag is stale by then.
		r.api("POST"+path+"/webhook-secrets/actions/rotate", "", "If-Match", old, "Idempotency-Key", "once").want(200)
	}
	r.api("DELETE"+path+"/webhook-secrets/previous", "", "If-Match", old).want(412)
	equal(t, "the previous secret still signs", r.destination(id).Previous != nil, true)
}

// joined invites a member and gives them a password.
func (r *replica) joined(email, role string) string {
	id := itemOf[model.Member](r.manage("POST /workspaces/"+r.WorkspaceID+"/members", `{"email":"`+email+`","role":"`+role+`"}`).want(201)).ID
	must(r.catalog.Members.Update(r.t.Context(), id, func(m *catalog.Member) error {
		m.PasswordHash, m.InvitationHash = "set", ""
		return nil
	}))
	return " /workspaces/" + r.WorkspaceID + "/members/" + id
}

func TestNobodyGivesMoreThanTheyHold(t *testing.T) {
	r := setup(t)
	members, keys := "POST /workspaces/"+r.WorkspaceID+"/members", "POST /workspaces/"+r.WorkspaceID+"/keys"
	admin, viewer := r.joined("admin@example.com", "admin"), r.joined("viewer@example.com", "viewer")
	inviter := r.key(catalog.KeyManagement, func(k *catalog.Key) { k.Permissions = []string{"mgt:member:write", "mgt:project:write"} })
	r.send(inviter, members, `{"email":"eve@example.com","role":"admin"}`).want(403, "mgt:key:write")
	r.send(inviter, members, `{"email":"eve@example.com","role":"viewer"}`).want(403)
	r.send(inviter, "PATCH"+viewer, `{"role":"admin"}`).want(403)
	r.send(inviter, "POST"+admin+"/actions/reset", "").want(403)
	r.send(inviter, "POST /projects/"+r.ProjectID+"/portal-links", "").want(403)
	r.manage("GET /workspaces/"+r.WorkspaceID+"/members", "").want(200).without("invited")

	end := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	limited := r.key(catalog.KeyManagement, func(k *catalog.Key) { k.ExpiresAt = end })
	const key = `{"type":"management","permissions":["mgt:key:read"]`
	r.send(limited, keys, key+`}`).want(201, end.Format(time.RFC3339))
	r.send(limited, keys, key+`,"expires_at":"2999-01-01T00:00:00Z"}`).want(403, "outlast")
	r.send(limited, "POST /projects/"+r.ProjectID+"/portal-links", `{"expires_in":86400}`).want(201, end.Format(time.RFC3339))
	local := as[model.CreatedKey](r.manage(keys, `{"type":"management","permissions":["mgt:key:read","mgt:key:write"],"allowed_cidrs":["127.0.0.0/8"]}`).want(201)).Key
	r.send(local, keys, key+`}`).want(201, "127.0.0.0/8")
	r.send(local, keys, key+`,"allowed_cidrs":["0.0.0.0/0"]}`).want(403, "more addresses")
}

func TestTheLastAdminStays(t *testing.T) {
	r := setup(t)
	replicas, first := []*replica{r, r.start()}, r.joined("first@example.com", "admin")
	r.manage("POST /workspaces/"+r.WorkspaceID+"/members", `{"email":"invited@example.com","role":"admin"}`).want(201)
	r.manage("PATCH"+first, `{"role":"viewer"}`).want(409, "last admin")
	r.manage("DELETE"+first, "").want(409, "last admin")

	admins := []string{first, r.joined("second@example.com", "admin")}
	got := atOnce(2, func(i int) reply { return replicas[i].manage("PATCH"+admins[i], `{"role":"viewer"}`) })
	equal(t, "one of two rival demotions is refused, in "+got, strings.Contains(got, "409"), true)
}

func TestAResetGivesOneLink(t *testing.T) {
	r := setup(t)
	member := r.joined("admin@example.com", "admin")
	reset := as[model.PasswordReset](r.manage("POST"+member+"/actions/reset", "", "Idempotency-Key", "a").want(200, r.url+"/invitations/"))
	equal(t, "the password", r.catalog.Members.Get(reset.Item.ID).PasswordHash, "")
	r.manage("POST"+member+"/actions/reset", "", "Idempotency-Key", "a").want(200, reset.ResetURL)
	r.manage("POST"+member+"/actions/reset", "").want(200).without(reset.ResetURL)
	r.manage("POST"+member+"/actions/reset", "", "Idempotency-Key", "a").want(409)
}

func TestPortalLinkInput(t *testing.T) {
	r := setup(t)
	request := "POST /projects/" + r.ProjectID + "/portal-links"
	link := itemOf[model.PortalLink](r.manage(request, "").want(201, r.url+"/portal/", "api:channel:read").without("write"))
	equal(t, "minutes that it lasts", time.Until(link.ExpiresAt).Round(10*time.Minute), time.Hour)
	r.manage(request, `{"expires_in":86401}`).wantInvalid("expires_in")
	r.manage(request, `{"expires_in":0}`).wantInvalid("expires_in")
	r.manage(request, `{"permissions":[]}`).wantInvalid("permissions")
	r.manage(request, `{"permissions":["mgt:key:write"]}`).wantInvalid("permissions[0]")
	r.manage("POST /projects/"+must(r.catalog.CreateWorkspace(t.Context(), "other")).ProjectID+"/portal-links", "").want(404)
}
