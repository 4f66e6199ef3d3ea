package console

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/addresses"
	"github.com/chainbell/chainbell/services/api/internal/auditlog"
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/balances"
	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/invoices"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/notifications"
	"github.com/chainbell/chainbell/services/api/internal/payouts"
	"github.com/chainbell/chainbell/services/api/internal/reference"
	"github.com/chainbell/chainbell/services/api/internal/rescans"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/api/internal/subscriptions"
	"github.com/chainbell/chainbell/services/api/internal/tenants"
	"github.com/chainbell/chainbell/services/api/internal/transactions"
	"github.com/chainbell/chainbell/services/api/internal/xpubs"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const (
	password = "correct horse battery"
	// hook is never contacted: these tests run no dispatcher.
	hook = "https://hooks.example.com/chainbell"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// installation is what the replicas of a test share.
type installation struct {
	t       testing.TB
	server  *embedded.Server
	box     *secret.Box
	history *history.Store
	// skew is added to the clock.
	skew atomic.Int64
}

// replica is the API with the console mounted on it.
type replica struct {
	*installation
	router  *rest.Router
	broker  *broker.Broker
	catalog *catalog.Catalog
}

func setup(t testing.TB) *replica { return setupOn(t, historytest.SQLiteURL(t)) }

func setupOn(t testing.TB, databaseURL string) *replica {
	in := &installation{t: t, server: brokertest.Server(t), box: must(secret.NewBox(secret.NewEncryptionKey()))}
	in.history = must(history.Open(t.Context(), databaseURL))
	t.Cleanup(func() { check(in.history.Close()) })
	r := in.start("")
	// The test's context ends before its clean-ups run.
	var recording sync.WaitGroup
	recording.Go(func() { audit.Log{Broker: r.broker, Logger: brokertest.Logger(t)}.Record(t.Context(), in.history) })
	t.Cleanup(recording.Wait)
	return r
}

func (in *installation) start(publicURL string) *replica {
	log, b := brokertest.Logger(in.t), brokertest.Connect(in.t, in.server)
	c := must(catalog.Open(in.t.Context(), catalog.Config{Broker: b, Box: in.box, WithAddresses: true, Logger: log}))
	in.t.Cleanup(c.Close)
	now := func() time.Time { return time.Now().Add(time.Duration(in.skew.Load())) }
	proxies := auth.Proxies{netip.MustParsePrefix("10.0.0.0/8")}
	router := rest.New(rest.Config{Broker: b, Catalog: c, Proxies: proxies, Now: now, Logger: log})
	(&addresses.API{Catalog: c, History: in.history}).Register(router)
	(&subscriptions.API{Catalog: c}).Register(router)
	(&channels.API{Broker: b, Catalog: c}).Register(router)
	(&notifications.API{Broker: b, Catalog: c, History: in.history}).Register(router)
	(&ingest.API{Broker: b, Catalog: c}).Register(router)
	(&transactions.API{Broker: b, Catalog: c, History: in.history}).Register(router)
	(&rescans.API{Broker: b, Catalog: c, Ingest: &ingest.API{}}).Register(router)
	(&balances.API{Broker: b, Catalog: c, History: in.history}).Register(router)
	(&invoices.API{Broker: b, Catalog: c, History: in.history, Ingest: &ingest.API{Broker: b}, Now: now}).Register(router)
	(&payouts.API{Broker: b, Catalog: c, History: in.history}).Register(router)
	(&xpubs.API{Catalog: c, History: in.history}).Register(router)
	(&tenants.API{Broker: b, Catalog: c, Proxies: proxies}).Register(router)
	(&auditlog.API{Reader: audit.Reader{Broker: b, History: in.history}}).Register(router)
	reference.AddExamples(router.Document())
	router.Mount("/", must(New(Config{
		API: router, Broker: b, Catalog: c, Proxies: proxies, PublicURL: publicURL, TraceURL: "https://traces.example.com/{trace_id}", Now: now, Logger: log,
	})))
	return &replica{in, router, b, c}
}

func (in *installation) advance(d time.Duration) { in.skew.Add(int64(d)) }

// api makes a request such as "POST /channels", which must succeed.
func api[Out any](r *replica, key, request, body string) (out Out) {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, answer := httptest.NewRequest(method, "/v1"+path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set(auth.Header, key)
	r.router.ServeHTTP(answer, req)
	if answer.Code >= 300 {
		r.t.Fatalf("%s: %d %s", request, answer.Code, answer.Body)
	}
	if answer.Code != http.StatusNoContent {
		check(json.Unmarshal(answer.Body.Bytes(), &out))
	}
	return out
}

// tenant is a workspace with one of everything, each named after it.
type tenant struct {
	*replica
	catalog.Credentials
	invoice, till                                       string
	name, base                                          string
	channel, subscription, address, notification, event string
	projectKey, workspaceKey, member, rescan, xpub      string
	balanceCheck                                        string
}

const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"

func (r *replica) tenant(name string) *tenant {
	n := &tenant{replica: r, name: name, Credentials: must(r.catalog.CreateWorkspace(r.t.Context(), name))}
	create := func(key, path, body string) string {
		type identified struct {
			ID string `json:"id"`
		}
		return api[model.One[identified]](r, key, "POST "+path, `{"name":"`+name+`",`+body+`}`).Item.ID
	}
	n.base, n.address = "/p/"+n.ProjectID, "0x"+secret.Hash(name)[:40]
	api[struct{}](r, n.ManagementKey, "PATCH /projects/"+n.ProjectID, `{"name":"`+name+`"}`)
	n.channel = create(n.APIKey, "/channels", `"config":{"url":"`+hook+`","rate_limit":5,"headers":{"X-Keep":"kept","X-Drop":"dropped"}}`)
	n.subscription = create(n.APIKey, "/subscriptions", `"channel_id":"`+n.channel+`","trigger":{"kind":"block","after_blocks":3},"filter":{"direction":"in"}`)
	n.projectKey = create(n.ManagementKey, "/projects/"+n.ProjectID+"/keys", `"permissions":["api:channel:read"]`)
	n.workspaceKey = create(n.ManagementKey, "/workspaces/"+n.WorkspaceID+"/keys", `"type":"rpc"`)
	n.member = n.invite(name+"@example.com", auth.RoleViewer).Item.ID
	api[struct{}](r, n.APIKey, "POST /addresses", `{"value":"`+n.address+`","label":"`+name+`"}`)
	api[struct{}](r, n.APIKey, "PUT /webhooks/outbound", `{"url":"`+hook+`/`+name+`"}`)
	n.rescan = api[model.RescanItem](r, n.APIKey, "POST /rescans", `{"chain_gid":"eip155:1","txid":"`+name+`"}`).Item.ID
	n.xpub = api[model.One[model.Xpub]](r, n.APIKey, "POST /xpubs", `{"value":"`+accountKey+`","address_type":"evm","gap_limit":1,"label":"`+name+`"}`).Item.ID
	n.balanceCheck = api[model.One[model.BalanceCheck]](r, n.APIKey, "POST /balance-checks", `{"chain_gid":"eip155:1"}`).Item.ID
	n.deposit(name, "5")
	n.till = "0x" + secret.Hash(name + " till")[:40]
	api[struct{}](r, n.APIKey, "POST /addresses", `{"value":"`+n.till+`"}`)
	n.invoice = api[model.One[ledger.Invoice]](r, n.APIKey, "POST /invoices", `{"address":"`+n.till+`","asset_gid":"eip155:1/slip44:60",
		"amount":"5","memo":"`+name+`","expires_at":"2199-01-01T00:00:00Z"}`).Item.ID
	api[struct{}](r, n.APIKey, "POST /payouts", `{"chain_gid":"eip155:1","txid":"`+name+`","reference":"`+name+`"}`)

	now := time.Now().UnixNano()
	n.notification, n.event = uuid.NewString(), uuid.NewString()
	var batch history.Batch
	bodies := []string{`{"gas":1.50E+3},"references":{}`, `{}`}
	notifications := []*pb.Notification{
		{Id: n.notification, ChannelId: n.channel, Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
			SubscriptionId: n.subscription, ChainGid: "eip155:1", Txid: name,
		}}},
		{Id: n.event, ChannelId: catalog.OutboundID(n.ProjectID), Content: &pb.Notification_Event{Event: &pb.EventContent{
			EventType: "wallet.created", EntityType: "wallet", EntityId: name,
		}}},
	}
	for i, made := range notifications {
		made.ProjectId, made.CreatedAt, made.Traceparent = n.ProjectID, now, "00-"+traceID+"-00f067aa0ba902b7-01"
		historytest.Notify(&batch, made, bodies[i], &pb.Attempt{
			DeliveryId: uuid.NewString(), NotificationId: made.Id, ProjectId: n.ProjectID, ChannelId: made.ChannelId, Attempt: 1, Url: hook,
			StatusCode: 503, ResponseBody: []byte(name + " is down"), AttemptedAt: now, NextAttemptAt: now + int64(time.Hour),
		})
	}
	check(r.history.Write(r.t.Context(), batch))
	return n
}

func (n *tenant) invite(email, role string) model.InvitedMember {
	return api[model.InvitedMember](n.replica, n.ManagementKey, "POST /workspaces/"+n.WorkspaceID+"/members", `{"email":"`+email+`","role":"`+role+`"}`)
}

// join returns the browser of a new member, signed in, and the member's id.
func (n *tenant) join(email, role, password string) (*browser, string) {
	invited, b := n.invite(email, role), n.browser()
	b.post(invited.InvitationURL, url.Values{"password": {password}, "again": {password}}).want(303)
	return b, invited.Item.ID
}

// signedIn returns a browser that has signed in with a key.
func (r *replica) signedIn(key string) *browser {
	b := r.browser()
	b.post("/sign-in/key", url.Values{"key": {key}}).want(303)
	return b
}
