package console

import (
	"bytes"
	"fmt"
	"html"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func beside(name, fault string) string { return `id="notes-` + name + `"><p class="fault">` + fault }

func TestFaultsStandBesideTheirFields(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	b.post(n.base+"/channels/new", url.Values{
		"name": {`"typed"`}, "config.url": {"ftp://example.com"}, "config.headers": {"Content-Type: x"}, "config.extra_signatures": {"standard"},
	}).want(400, beside("config.url", ""), beside("config.headers", "Content-Type is a header"), `value="&#34;typed&#34;"`, `value="standard" checked`)
	b.post(n.base+"/channels/new", url.Values{"config.url": {hook}, "config.max_attempts": {"0"}, "config.headers": {"no colon"}}).
		want(400, beside("config.max_attempts", "Must be a whole number"), beside("config.headers", "Line 1"))
	b.post(n.base+"/subscriptions/new", url.Values{"channel_id": {n.channel}, "trigger.kind": {"network"}, "filter.chain_gids": {"eip155:1\r\nwrong"}}).
		want(400, beside("filter.chain_gids", "Entry 2 must be"))
	b.post(n.base+"/addresses", url.Values{"value": {n.address}}).want(409, beside("value", ""))
	b.post(n.base+"/addresses/import", url.Values{"rows": {n.address + "\nnot an address!"}}).want(400, beside("rows", "Line 2"))
	b.get(n.base+"/notifications?since=yesterday").want(400, beside("since", "Must be a date"))
	b.get(n.base+"/notifications?cursor=wrong").want(400, "so this is its first page")
	b.post(n.base+"/addresses", url.Values{"label": {strings.Repeat("x", maxForm)}}).want(413)
}

func TestAFormSentTwiceMakesOneObject(t *testing.T) {
	n := setup(t).tenant("acme")
	b, form := n.signedIn(n.APIKey), url.Values{"once": {"the same"}, "config.url": {hook}}
	secrets := make([]string, 4)
	statuses := together(len(secrets), func(i int) int {
		got := b.on(n.replica).post(n.base+"/channels/new", form)
		secrets[i] = regexp.MustCompile(`vilna_whsec_\w{30}`).FindString(got.want(200, "vilna_whsec_").body)
		return got.status
	})
	equal(t, "outcomes", statuses, map[int]int{200: 4})
	equal(t, "secrets shown", len(slices.Compact(secrets)), 1)
	n.advance(2 * time.Minute)
	b.post(n.base+"/channels/new", form).want(409, "was carried out").without("vilna_whsec_")
	form.Set("name", "another")
	b.post(n.base+"/channels/new", form).want(422, "already sent once").without(`value="the same"`)
	equal(t, "channels", len(api[model.List[model.Channel]](n.replica, n.APIKey, "GET /channels", "").Items), 2)
}

func TestAnEditClearsWhatWasBlankedAndKeepsWhatIsMasked(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	b.get(n.base+"/channels/"+n.channel+"/edit").want(200, "X-Keep: ****").without("kept")
	b.post(n.base+"/channels/"+n.channel+"/edit", url.Values{"config.url": {hook}, "config.headers": {"X-Keep: ****\r\nX-New: a:b"}}).want(303)
	channel := n.catalog.Channels.Get(n.channel)
	equal(t, "headers", must(channel.Open(n.box)).Headers, map[string]string{"X-Keep": "kept", "X-New": "a:b"})
	equal(t, "name", channel.Name, "")
	equal(t, "rate limit", channel.RateLimit, 0)

	form := url.Values{"channel_id": {n.channel}, "trigger.kind": {"network"}, "trigger.after_blocks": {"3"}, "enabled": {"false"}}
	b.post(n.base+"/subscriptions/"+n.subscription+"/edit", form).want(303)
	s := n.catalog.Subscriptions.Get(n.subscription)
	equal(t, "trigger", s.Trigger, catalog.Trigger{Kind: "network"})
	equal(t, "direction", s.Filter.Direction, "")
	equal(t, "enabled", s.Enabled, false)

	b.post(n.base+"/addresses/"+n.address+"/edit", nil).want(303)
	equal(t, "label", api[model.One[model.Address]](n.replica, n.APIKey, "GET /addresses/"+n.address, "").Item.Label, "")

	b.post(n.base+"/outbound/edit", url.Values{"url": {hook}, "types": {"chosen"}}).want(400, beside("subscribedEventTypes", "Tick at least one"))
	b.post(n.base+"/outbound/edit", url.Values{"url": {hook}, "types": {"chosen"}, "subscribedEventTypes": {"wallet.created"}}).want(200, "Signing secret")
	equal(t, "event types", api[model.Outbound](n.replica, n.APIKey, "GET /webhooks/outbound", "").SubscribedEventTypes, &[]string{"wallet.created"})
}

func TestImportOfAFileAndPaging(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	check(form.WriteField("csrf", b.token()))
	file := must(form.CreateFormFile("file", "wallets.csv"))
	fmt.Fprintf(file, "address;label\r\n%s;renamed\r\n", n.address)
	for i := range 30 {
		fmt.Fprintf(file, "0x%040x;wallet %d\r\n", i+1, i)
	}
	check(form.Close())
	b.send(http.MethodPost, n.base+"/addresses/import", form.FormDataContentType(), body.String()).want(200, "30 new, 1 relabelled", "was acme").submit(b, nil).want(303)
	first := b.get(n.base+"/addresses").want(200, "30 new, 1 relabelled").without("renamed")
	older := regexp.MustCompile(`href="([^"]+)" rel="next"`).FindStringSubmatch(first.body)[1]
	b.get(n.base+"/addresses"+html.UnescapeString(older)).want(200, "renamed", "Newest").without("Older", "30 new")
	b.get(n.base+"/addresses?q="+n.address).want(200, "renamed").without("wallet 1")
	b.get(n.base+"/addresses?q=..").want(200, "No address starts")
}

func TestNotifications(t *testing.T) {
	n := setup(t).tenant("acme")
	b, list := n.signedIn(n.APIKey), n.base+"/notifications"
	b.get(list).want(200, n.notification, n.event)
	b.get(list+"?q=acme").want(200, n.notification).without(n.event)
	b.get(list+"?kind=event").want(200, n.event).without(n.notification)
	b.get(list+"?status=delivered").want(200, "Nothing matches")
	b.get(list+"?until=2020-01-01T00:00").want(200, "Nothing matches")
	equal(t, "a search by event id", b.get(list+"?q="+strings.ToUpper(n.event)).header.Get("Location"), list+"/"+n.event)

	path := list + "/" + n.notification
	b.get(path).want(200, ">1.50E&#43;3<", "503 Service Unavailable", "acme is down", "Next attempt", `href="https://traces.example.com/`+traceID)
	for query, want := range map[string]string{"?await=2": "1; url=" + path + "?await=2&reloads=1", "?await=1": "", "?await=2&reloads=20": ""} {
		equal(t, "Refresh of "+query, b.get(path+query).header.Get("Refresh"), want)
	}
	b.get(list+"/"+uuid.NewString()+"?await=1").want(200, "Queued")
}

func TestOverviewSaysWhatNeedsAttention(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	b.get(n.base).want(200, "retries are scheduled", "Outbound endpoint", "Failed attempts over the last 15 min: 2", "Connect a chain")
	b.post(n.base+"/channels/"+n.channel+"/disable", nil).want(303)
	b.get(n.base+"?period=30d").want(200, "switched off by hand", "1 held", "Failed attempts over the last 30 days: 2")
}

func TestChannelsWorkWithoutTheHistory(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	check(n.history.Close())
	b.get(n.base+"/channels/"+n.channel).want(200, hook, "again shortly")
	b.get(n.base).want(503, "again shortly")
}
