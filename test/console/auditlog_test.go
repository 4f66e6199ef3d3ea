package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func TestTheAuditLogTellsWhoDidWhat(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	operator := func(args ...string) gjson.Result {
		t.Helper()
		result := harness.Run(t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, args...)
		if result.Code != 0 {
			t.Fatalf("%q: %s", args, result.Stderr)
		}
		return gjson.Parse(result.Stdout)
	}
	workspace := "/workspaces/" + in.WorkspaceID
	channel := in.API().Channel("http://127.0.0.1:9/old?token=t0ps3cret").ID
	in.API().Track("<b>Alice</b>", harness.Address(1))
	b := openBrowser(t, chromium, in.URL)
	b.open(in.Management().Must(201, "POST", workspace+"/members", `{"email":"ada@example.com","role":"admin"}`).Get("invitation_url").Str)
	b.fill("Password", password)
	b.fill("The same again", password)
	b.follow("Join")
	b.follow("Sign out")
	b.follow("As a member")
	for _, guess := range []string{"not the password", password} {
		b.fill("Email", "ada@example.com")
		b.fill("Password", guess)
		b.follow("Sign in")
	}
	b.follow("Addresses")
	b.confirm("Remove")
	b.open(in.URL + "/p/" + in.ProjectID + "/channels/" + channel + "/edit")
	b.fill("Endpoint URL", "http://127.0.0.1:9/new?token=****")
	b.follow("Save")
	operator("workspaces", "new-key", in.WorkspaceID)

	b.follow("Audit log")
	const actions = `[...document.querySelectorAll("td.lead strong")].map((e) => e.innerText).join(" ")`
	want := "key.create channel.update address.delete console.sign_in console.sign_in_failed console.sign_in member.set_password " +
		"member.invite address.import channel.create workspace.create"
	if got := evaluate[string](b, actions); got != want {
		t.Errorf("the page lists %s\nwant %s", got, want)
	}
	b.see("ada@example.com\nMember · 127.0.0.1", "Operator", "In Default", "label: <b>Alice</b>", "method: password",
		"config.url: http://127.0.0.1:9/old?token=**** → http://127.0.0.1:9/new?token=****")
	b.miss("t0ps3cret", "not the password")
	b.follow("ada@example.com")
	b.do("choose the action", chromedp.SetValue(field("Action"), "address.delete"))
	b.follow("Search")
	if got := evaluate[string](b, actions); got != "address.delete" {
		t.Errorf("the search lists %s", got)
	}
	export := b.download(evaluate[string](b, `document.querySelector("a[download]").href`))
	if lines := strings.Split(strings.TrimSpace(export), "\n"); len(lines) != 2 || !strings.Contains(lines[1], ",ada@example.com,127.0.0.1,address.delete,"+harness.Address(1)) {
		t.Errorf("the export is %s", export)
	}

	// What concerns every tenant is in the operator's log alone, whether or not serve runs.
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/eip155:1", `{"name":"ethereum","short_name":"eth","family":"evm","confirmation":{"after_blocks":0}}`)
	in.Ingest().Heads(harness.Heads("a", 1, 3)...)
	in.Ingest().Must(204, "DELETE", "/ingest/heads/eip155:1?from_height=2", "")
	key := operator("ingest-keys", "create", "second")
	in.Serve.Printed(`"msg":"audit".*"action":"(ingest_key.create)".*` + key.Get("item.id").Str)
	holds(in.Management(), workspace+"/audit-log", "items.0.action", "key.create")
	in.Serve.Stop()
	operator("ingest-keys", "revoke", key.Get("item.id").Str)
	operator("workspaces", "reset-password", "ada@example.com")
	operator("reseal")
	operator("workspaces", "create", "Another")
	log := operator("audit-log", "--json", "--limit", "7")
	for field, want := range map[string]string{
		"#.action":                         `["workspace.create","installation.reseal","member.reset","ingest_key.revoke","ingest_key.create","blockchain.rewind","blockchain.update"]`,
		"3.[actor.type,before.name,after]": `["operator","second",null]`,
		"5.[object_id,before.block_height,after.from_height]":   `["eip155:1",3,2]`,
		"6.[actor.name,before.confirmation,after.confirmation]": `["First ingest key",{"after_blocks":12},{"after_blocks":0}]`,
	} {
		if got := log.Get(field + "|@ugly").Raw; got != want {
			t.Errorf("%s is %s, want %s", field, got, want)
		}
	}
	if got := operator("audit-log", "--json", "--action", "ingest_key.create").Get("#.after.name|@ugly").Raw; got != `["second","First ingest key"]` {
		t.Errorf("the ingest keys that were made are %s", got)
	}
	if all := operator("audit-log", "--json").Raw + in.Serve.Output(); strings.Contains(all, key.Get("key").Str) || strings.Contains(all, "t0ps3cret") {
		t.Error("a secret is in the audit log or its lines")
	}
}
