package api

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func TestWorkspaceAndProjects(t *testing.T) {
	r := setup(t)
	workspace := " /workspaces/" + r.WorkspaceID
	r.manage("PATCH"+workspace, `{"name":"Exchange","id":"ignored"}`).want(200, r.WorkspaceID)
	r.manage("GET"+workspace, "").want(200, "Exchange")
	r.manage("POST"+workspace+"/projects", `{"name":""}`).wantInvalid("name")
	id := itemOf[model.Project](r.manage("POST"+workspace+"/projects", `{"name":"Staging"}`).want(201)).ID
	r.manage("PATCH /projects/"+id, `{"name":null}`).wantInvalid("name")
	r.manage("PATCH /projects/"+id, `{"name":"Testnet"}`).want(200)
	r.manage("GET /projects/"+id, "").want(200, "Testnet")
	equal(t, "the newest project", as[model.List[model.Project]](r.manage("GET"+workspace+"/projects", "").want(200, r.ProjectID)).Items[0].ID, id)
}

func TestDeletingAProjectRemovesAllOfIt(t *testing.T) {
	r := setup(t)
	r.subscribe(r.channel().Item.ID, `"trigger":{"kind":"block"}`).want(201)
	r.api("PUT /webhooks/outbound", `{"url":"`+hook+`"}`).want(200)
	r.api(importPath, alice+"\n"+bob).want(200)
	r.manage("DELETE /projects/"+r.ProjectID, "").want(204)

	r.manage("GET /projects/"+r.ProjectID, "").want(404)
	r.api("GET /channels", "").want(401)
	r.publish("POST /ingest/events", event(r.ProjectID)).wantInvalid("[0].projectId")
	equal(t, "what is left", len(r.catalog.Keys.Of(r.ProjectID))+len(r.catalog.Subscriptions.All())+r.catalog.Addresses.Count(r.ProjectID), 0)
	equal(t, "a channel is left", slices.ContainsFunc(r.catalog.Channels.All(), func(c *catalog.Channel) bool { return !c.Deleted }), false)
}

func TestKeyLife(t *testing.T) {
	r := setup(t)
	other := r.start()
	path := " /projects/" + r.ProjectID + "/keys"
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	created := as[model.CreatedKey](r.manage("POST"+path, `{"name":"CI","permissions":["api:channel:read"],"expires_at":"`+expiry+`","allowed_cidrs":["127.0.0.1","10.2.3.4/8"]}`).
		want(201, expiry, `["127.0.0.1/32","10.0.0.0/8"]`))
	equal(t, "the key is well formed", secret.WellFormed(created.Key) && strings.HasPrefix(created.Key, "vilna_api_"), true)
	other.send(created.Key, "GET /channels", "").want(200)
	other.send(created.Key, "GET /addresses", "").want(403)
	r.manage("GET"+path, "").want(200, created.Item.ID, secret.Mask(created.Key)).without(created.Key, secret.Hash(created.Key))
	r.manage("DELETE /workspaces/"+r.WorkspaceID+"/keys/"+created.Item.ID, "").want(404)

	r.manage("DELETE"+path+"/"+created.Item.ID, "").want(204)
	r.send(created.Key, "GET /channels", "").want(401)
	eventually(t, "the other replica refuses the key", func() bool { return other.send(created.Key, "GET /channels", "").status == 401 })
}

func TestKeyFaults(t *testing.T) {
	r := setup(t)
	project, workspace := "POST /projects/"+r.ProjectID+"/keys", "POST /workspaces/"+r.WorkspaceID+"/keys"
	for _, tc := range []struct{ request, body, field string }{
		{project, `{"name":"everything"}`, "permissions"},
		{project, `{"permissions":["api:address:read","mgt:key:write"]}`, "permissions[1]"},
		{project, `{"type":"management","permissions":["mgt:key:write"]}`, "type"},
		{workspace, `{"permissions":["mgt:key:read"]}`, "type"},
		{workspace, `{"type":"ingest"}`, "type"},
		{workspace, `{"type":"rpc","expires_at":"2020-01-01T00:00:00Z"}`, "expires_at"},
		{workspace, `{"type":"rpc","expires_at":"soon"}`, "expires_at"},
		{workspace, `{"type":"rpc","allowed_cidrs":["office"]}`, "allowed_cidrs[0]"},
	} {
		r.manage(tc.request, tc.body).wantInvalid(tc.field)
	}
	issuer := r.key(catalog.KeyManagement, func(k *catalog.Key) { k.Permissions = []string{"mgt:key:write"} })
	r.send(issuer, workspace, `{"type":"management","permissions":["mgt:key:write","mgt:member:write"]}`).want(403, "mgt:member:write")
	r.send(issuer, workspace, `{"type":"management","permissions":["mgt:key:write"]}`).want(201, `"key":"vilna_mgt_`)
	r.send(issuer, workspace, `{"type":"rpc"}`).want(201, `"key":"vilna_rpc_`, `["rpc:call"]`)
}

func TestMemberLife(t *testing.T) {
	r := setup(t)
	path := " /workspaces/" + r.WorkspaceID + "/members"
	const ada = `{"email":"Ada@example.com","role":"viewer"}`
	invited := as[model.InvitedMember](r.manage("POST"+path, ada).want(201, `"status":"invited"`))
	id := invited.Item.ID
	token := strings.TrimPrefix(invited.InvitationURL, r.url+"/invitations/"+id+".")
	equal(t, "what is stored of the token", r.catalog.Members.Get(id).InvitationHash, secret.Hash(token))
	equal(t, "the link's life", invited.Item.InvitationExpiresAt.Sub(invited.Item.CreatedAt), 7*24*time.Hour)
	r.manage("GET"+path, "").want(200, "Ada@example.com").without(token, secret.Hash(token))

	r.manage("POST"+path, strings.ToLower(ada)).want(409)
	r.manage("POST"+path, `{"email":"Ada <a@example.com>","role":"viewer"}`).wantInvalid("email")
	r.manage("POST"+path, `{"email":"a@example.com","role":"owner"}`).wantInvalid("role")
	r.manage("PATCH"+path+"/"+id, `{"role":"admin"}`).want(200, `"role":"admin"`)
	r.manage("PATCH"+path+"/"+id, `{"email":"eve@example.com"}`).wantInvalid("email")
	r.manage("DELETE"+path+"/"+id, "").want(204)

	public := r.start(func(cfg *Config) { cfg.PublicURL = "https://bell.example.com/" })
	public.manage("POST"+path, ada).want(201, `"https://bell.example.com/invitations/`).without(id)
	r.manage("POST"+path, ada).want(409)
}

func TestConcurrentInvitationsMakeOneMember(t *testing.T) {
	r := setup(t)
	replicas, statuses := []*replica{r, r.start()}, make([]int, 6)
	var invitations sync.WaitGroup
	for i := range statuses {
		invitations.Go(func() {
			statuses[i] = replicas[i%2].manage("POST /workspaces/"+r.WorkspaceID+"/members", `{"email":"ada@example.com","role":"admin"}`).status
		})
	}
	invitations.Wait()
	slices.Sort(statuses)
	equal(t, "the statuses", [6]int(statuses), [6]int{201, 409, 409, 409, 409, 409})
}
