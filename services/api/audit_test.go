package api

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// traffic are the only operations, GETs aside, that may write no entry. They set nothing up.
var traffic = []string{
	"ingestTransactions", "ingestHeads", "ingestDrops", "ingestEvents", "claimRescan", "ingestRescanned", "endRescanTurn", "callRPC",
	"claimBalances", "ingestBalances",
}

// secretInAnswer matches each kind of secret that an answer shows once.
var secretInAnswer = regexp.MustCompile(`"(?:key|\w*[sS]ecret)":"([^"*]+)"|/(?:invitations|portal)/([^"*]+)"`)

func (r *replica) auditLog(query string) []model.AuditEntry {
	r.t.Helper()
	return as[model.List[model.AuditEntry]](r.manage("GET /workspaces/"+r.WorkspaceID+"/audit-log?"+query, "").want(200)).Items
}

// furnish fails unless it has a request for every route of the router, so a route that is added later is tried here too.
func TestEveryRouteThatChangesSomethingWritesItsEntry(t *testing.T) {
	t.Parallel()
	r := setup(t, withNode(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"id":1,"result":"0x1"}`)) }))
	operations, _ := furnish(t, r)
	last := func(stream string) uint64 { return must(r.broker.Info(t.Context(), stream)).LastSeq }
	var secrets []string
	for _, op := range operations {
		var key *catalog.Key
		text := r.key(op.KeyType, func(k *catalog.Key) { key = k })
		entries, setUp := last(broker.StreamAudit), last(broker.BucketStream(broker.BucketCatalog))
		answer := r.send(text, op.request, op.body)
		if answer.status/100 != 2 {
			t.Fatalf("%s = %d %s", op.request, answer.status, answer.body)
		}
		for _, match := range secretInAnswer.FindAllStringSubmatch(answer.body, -1) {
			secrets = append(secrets, match[1]+match[2])
		}
		isRead := strings.HasPrefix(op.request, "GET ")
		if isRead {
			equal(t, op.ID+"'s changes to the catalog", last(broker.BucketStream(broker.BucketCatalog))-setUp, 0)
		}
		if isRead || slices.Contains(traffic, op.ID) {
			equal(t, op.ID+"'s entries", last(broker.StreamAudit)-entries, 0)
			continue
		}
		equal(t, op.ID+"'s entries", last(broker.StreamAudit)-entries, 1)
		var found []audit.Entry
		check(audit.Reader{Broker: r.broker, History: r.history}.EachWithWaiting(t.Context(), audit.Filter{ActorID: key.ID}, func(e audit.Entry) error {
			found = append(found, e)
			return nil
		}))
		if len(found) != 1 {
			t.Fatalf("%s wrote %d entries of its key", op.ID, len(found))
		}
		e := found[0]
		t.Logf("%s: %s %s: %.80s → %.80s", op.ID, e.Action, e.ObjectID, e.Before, e.After)
		equal(t, op.ID+"'s workspace", e.WorkspaceID, key.WorkspaceID)
		equal(t, op.ID+"'s address", e.IP, "127.0.0.1")
		equal(t, op.ID+"'s action "+e.Action+" is noun.verb", regexp.MustCompile(`^[a-z_]+\.[a-z_]+$`).MatchString(e.Action), true)
		equal(t, op.ID+" says what it did", string(e.Before) != "null" || string(e.After) != "null", true)
		if key.ProjectID != "" {
			equal(t, op.ID+"'s project", e.ProjectID, key.ProjectID)
		}
		if strings.HasPrefix(op.request, "PATCH ") {
			equal(t, op.ID+" has a before and an after", e.Before.Kind() == '{' && e.After.Kind() == '{', true)
		}
		equal(t, op.ID+" has a log line", strings.Contains(r.logs.String(), "entry_id="+e.ID), true)
	}
	if len(secrets) < 7 {
		t.Errorf("the answers showed only %d secrets", len(secrets))
	}
	r.manage("GET /workspaces/"+r.WorkspaceID+"/audit-log", "", "Accept", "text/csv").want(200).without(secrets...)
	reply{t: t, request: "the log", body: r.logs.String()}.without(secrets...)
}

func TestAnEntrySaysWhoChangedWhat(t *testing.T) {
	r := setup(t, func(cfg *Config) { cfg.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })
	var key *catalog.Key
	text := r.key(catalog.KeyAPI, func(k *catalog.Key) { key, k.Name = k, "=deploy" })
	body := `{"config":{"url":"https://user:hush@example.com/a?token=hush","headers":{"X-Token":"hush"}}}`
	id := itemOf[model.Channel](r.send(text, "POST /channels", body, "Idempotency-Key", "once").want(201)).ID
	r.send(text, "POST /channels", body, "Idempotency-Key", "once").want(201)
	r.send(text, "PATCH /channels/"+id, `{"config":{"url":"ftp://refused"}}`).want(400)
	r.advance(time.Hour)
	since := url.QueryEscape(time.Now().Add(time.Minute).Format(time.RFC3339))
	r.send(text, "PATCH /channels/"+id, `{"config":{"url":"https://other.example.com/"}}`, "X-Forwarded-For", "203.0.113.7").want(200)
	r.api("POST /addresses/actions/import", `{"items":[{"value":"`+alice+`","label":"Alice"},{"value":"`+bob+`"}]}`).want(200)
	r.api("DELETE /addresses/"+strings.ToLower(alice), "").want(204)
	stranger := must(r.catalog.CreateWorkspace(t.Context(), "Stranger"))
	r.send(stranger.APIKey, "POST /addresses", `{"value":"`+alice+`"}`).want(201)
	r.publish("PUT /ingest/blockchains/eip155:1", `{"name":"ethereum","short_name":"eth","family":"evm","confirmation":{"after_blocks":0}}`).want(200)

	for query, want := range map[string]string{
		"":                   "address.delete address.import channel.update channel.create",
		"since=" + since:     "address.delete address.import channel.update",
		"until=" + since:     "channel.create",
		"actor_id=" + key.ID: "channel.update channel.create",
		"object_id=" + id + "&action=channel.create": "channel.create",
		"object_id=" + strings.ToUpper(alice[2:]):    "address.delete",
	} {
		var actions []string
		for _, e := range r.auditLog(query) {
			actions = append(actions, e.Action)
		}
		equal(t, "the entries of "+query, strings.Join(actions, " "), want)
	}
	path := "GET /workspaces/" + r.WorkspaceID + "/audit-log"
	page := r.manage(path+"?limit=3", "").want(200).without("hush")
	for field, want := range map[string]string{
		"items.0.[object_id,before.label,after]":       `["` + alice + `","Alice",null]`,
		"items.1.[object_id,before,after.created]":     `[null,null,2]`,
		"items.2.[actor,ip,project_id]":                fmt.Sprintf(`[{"type":"key","id":%q,"name":"=deploy"},"203.0.113.7",%q]`, key.ID, r.ProjectID),
		"items.2.[before.config.url,after.config.url]": `["https://****@example.com/a?token=****","https://other.example.com/"]`,
	} {
		equal(t, field, gjson.Get(page.body, field).Raw, want)
	}
	equal(t, "the second page", r.auditLog("cursor=" + gjson.Get(page.body, "meta.next_cursor").Str)[0].Action, "channel.create")

	rows := must(csv.NewReader(strings.NewReader(r.manage(path+"?limit=1", "", "Accept", "text/csv").want(200).body)).ReadAll())
	equal(t, "rows", len(rows), 5)
	equal(t, "a row", fmt.Sprint(rows[3][2:8]), fmt.Sprintf("[key %s '=deploy 203.0.113.7 channel.update %s]", key.ID, id))
	equal(t, "its after", gjson.Get(rows[3][11], "config.url").Str, "https://other.example.com/")
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		r.manage(strings.Replace(path, "GET", method, 1), "").want(405)
	}
}

// Each entry's before must be the after of the change that came just before it, whichever replica made that.
func TestConcurrentChangesFormOneChain(t *testing.T) {
	r := setup(t)
	replicas, id := []*replica{r, r.start()}, r.channel().Item.ID
	var patches sync.WaitGroup
	for i := range 10 {
		patches.Go(func() { replicas[i%2].api("PATCH /channels/"+id, fmt.Sprintf(`{"name":"%d"}`, i)) })
	}
	patches.Wait()
	next := map[string]string{}
	for _, e := range r.auditLog("action=channel.update") {
		next[gjson.GetBytes(e.Before, "name").Str] = gjson.GetBytes(e.After, "name").Str
	}
	name := "Deposits"
	for range 10 {
		name = next[name]
	}
	equal(t, "the end of the chain", name, r.catalog.Channels.Get(id).Name)
}

func TestWhileNothingIsRecordedAProjectFillsOnlyItsShare(t *testing.T) {
	r := setup(t)
	r.stopRecording()
	stranger := must(r.catalog.CreateWorkspace(t.Context(), "Stranger"))
	sibling := itemOf[model.Project](r.manage("POST /workspaces/"+r.WorkspaceID+"/projects", `{"name":"Sibling"}`).want(201)).ID
	siblingKey := r.key(catalog.KeyAPI, func(k *catalog.Key) { k.ProjectID = sibling })
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)

	// Each of these counts as 1 MiB.
	large := audit.JSON(audit.Entry{ID: "large", Action: "test.fill", WorkspaceID: r.WorkspaceID, At: time.Now()})
	for range 32 {
		must(r.broker.Append(t.Context(), broker.Message{Subject: audit.Subject(r.WorkspaceID, r.ProjectID, 600<<10), Data: append(large, strings.Repeat(" ", 2048)...)}))
	}
	r.api("POST /addresses", `{"value":"`+bob+`"}`).want(503, "audit").wantRetryAfter()
	r.api("GET /addresses/"+bob, "").want(404)
	r.send(siblingKey, "POST /addresses", `{"value":"`+bob+`"}`).want(201)
	r.send(stranger.APIKey, "POST /addresses", `{"value":"`+bob+`"}`).want(201)
	r.api("DELETE /addresses/"+alice, "").want(204)
	// A workspace with nothing waiting doesn't wait for another's.
	quiet := must(r.catalog.CreateWorkspace(t.Context(), "Quiet"))
	r.send(quiet.ManagementKey, "GET /workspaces/"+quiet.WorkspaceID+"/audit-log", "").want(200, `"items":[]`)

	r.recordAudit()
	equal(t, "entries", len(r.auditLog("")), 5)
	r.api("POST /addresses", `{"value":"`+bob+`"}`).want(201)
}

func TestAChangeIsNotAnsweredWithoutItsEntry(t *testing.T) {
	t.Parallel()
	r := setup(t)
	stream := r.broker.Stream(broker.StreamAudit)
	cfg := stream.CachedInfo().Config
	cfg.MaxMsgSize = 1
	must(r.broker.JS.UpdateStream(t.Context(), cfg))
	r.api("POST /addresses", `{"value":"`+alice+`"}`, "Idempotency-Key", "once").want(503, "audit entry")
	equal(t, "the change has a log line", strings.Contains(r.logs.String(), "action=address.create"), true)

	cfg.MaxMsgSize = -1
	must(r.broker.JS.UpdateStream(t.Context(), cfg))
	r.api("POST /addresses", `{"value":"`+alice+`"}`, "Idempotency-Key", "once").want(201)
	equal(t, "entries", len(r.auditLog("object_id="+alice)), 1)
}

func TestChangesGoOnWhileTheDatabaseIsDown(t *testing.T) {
	r := setup(t)
	check(r.history.Close())
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
	r.manage("GET /workspaces/"+r.WorkspaceID+"/audit-log", "").want(503, "database")
	equal(t, "entries in the broker", must(r.broker.Info(t.Context(), broker.StreamAudit)).Msgs, 1)
}
