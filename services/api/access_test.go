package api

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/secret"
)

var keyTypes = []catalog.KeyType{catalog.KeyAPI, catalog.KeyManagement, catalog.KeyRPC, catalog.KeyIngest}

const accountKey = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"

// documented is an operation as the served document has it.
type documented struct {
	ID         string          `json:"operationId"`
	KeyType    catalog.KeyType `json:"x-key-type"`
	Permission string          `json:"x-permission"`
	// request has the first tenant's objects in its path.
	request, body string
}

// furnish gives the first tenant one of everything, and returns every operation with a request that is valid for that
// tenant, deletions last. private is what no other tenant may see.
func furnish(t *testing.T, r *replica) (operations []documented, private []string) {
	channel := r.channel().Item.ID
	subscription := itemOf[model.Subscription](r.subscribe(channel, `"trigger":{"kind":"block"}`).want(201)).ID
	r.api("POST /addresses", `{"value":"`+alice+`","label":"private label"}`).want(201)
	r.api("PUT /webhooks/outbound", `{"url":"`+hook+`"}`).want(200)
	notification := r.recordNotification(channel, failedForGood)
	delivery := r.recordEvent(failedForGood)
	r.recordTransaction(transaction("0xabc1", alice), 0, &pb.TransactionFact{State: pb.TransactionState_TRANSACTION_STATE_MEMPOOL, Entries: []uint32{0}})
	r.journalTip(1)
	// Reads of transactions wait for a recorder to take the tests that are sent.
	var recorder sync.WaitGroup
	t.Cleanup(recorder.Wait)
	recorder.Go(func() {
		r.broker.Consume(t.Context(), broker.QueueRecordBatches, 16, func(taken []jetstream.Msg) { broker.Ack(taken...) })
	})
	workspace, project := "/workspaces/"+r.WorkspaceID, "/projects/"+r.ProjectID
	projectKey := as[model.CreatedKey](r.manage("POST "+project+"/keys", `{"permissions":["api:address:read"]}`).want(201)).Item.ID
	workspaceKey := as[model.CreatedKey](r.manage("POST "+workspace+"/keys", `{"type":"rpc"}`).want(201)).Item.ID
	member := as[model.InvitedMember](r.manage("POST "+workspace+"/members", `{"email":"ada@example.com","role":"viewer"}`).want(201)).Item.ID
	rescan := itemOf[model.Rescan](r.api("POST /rescans", `{"chain_gid":"eip155:1","from_height":1,"to_height":9}`).want(201)).ID
	balanceCheck := itemOf[model.BalanceCheck](r.api("POST /balance-checks", `{"chain_gid":"eip155:1"}`).want(201)).ID
	xpub := itemOf[model.Xpub](r.api("POST /xpubs", `{"value":"`+accountKey+`","address_type":"evm","gap_limit":1}`).want(201)).ID
	// A key with an open invoice can't be removed, so the invoices have their own.
	invoiced := itemOf[model.Xpub](r.api("POST /xpubs", `{"value":"`+accountKey+`","address_type":"p2wpkh","gap_limit":1}`).want(201)).ID
	invoiceBody := `{"xpub_id":"` + invoiced + `","asset_gid":"bip122:000000000019d6689c085ae165831e93/slip44:0","amount":"1","expires_at":"2199-01-01T00:00:00Z"}`
	invoice := itemOf[ledger.Invoice](r.api("POST /invoices", invoiceBody).want(201)).ID
	payout := itemOf[ledger.Payout](r.api("POST /payouts", `{"chain_gid":"eip155:1","txid":"0xabc2"}`).want(201)).ID

	paths := strings.NewReplacer(
		"/invoices/{id}", "/invoices/"+invoice, "/payouts/{id}", "/payouts/"+payout,
		"/rescans/{id}", "/rescans/"+rescan, "/xpubs/{id}", "/xpubs/"+xpub,
		"/balance-checks/{id}", "/balance-checks/"+balanceCheck,
		"/channels/{id}", "/channels/"+channel, "/subscriptions/{id}", "/subscriptions/"+subscription, "{value}", alice,
		"/notifications/{id}", "/notifications/"+notification, "/deliveries/{id}", "/deliveries/"+delivery,
		"{chain_gid}", "eip155:1", "{gid}", "eip155:1", "{txid}", "0xabc1", "{member_id}", member, "{type}", "invoice.paid",
		"/projects/{id}/keys/{key_id}", project+"/keys/"+projectKey, "/workspaces/{id}/keys/{key_id}", workspace+"/keys/"+workspaceKey,
		"/projects/{id}", project, "/workspaces/{id}", workspace,
	)
	bodies := map[string]string{
		"createInvoice":      invoiceBody,
		"createPayout":       `{"chain_gid":"eip155:1","txid":"0xabc3"}`,
		"createChannel":      `{"config":{"url":"https://other.example.com"}}`,
		"createSubscription": `{"channel_id":"` + channel + `","trigger":{"kind":"network"}}`,
		"createAddress":      `{"value":"` + bob + `"}`,
		"importAddresses":    numbered(1),
		"putOutbound":        `{"url":"https://other.example.com"}`,
		"putEventType":       `{"entityType":"invoice","schema":{}}`,
		"createProject":      `{"name":"Second"}`,
		"createProjectKey":   `{"permissions":["api:address:read"]}`,
		"createWorkspaceKey": `{"type":"rpc"}`,
		"inviteMember":       `{"email":"grace@example.com","role":"viewer"}`,
		"putBlockchain":      `{"name":"ethereum","short_name":"eth","family":"evm","confirmation":{"finalized":true}}`,
		"ingestTransactions": "[]", "ingestHeads": "[]", "ingestEvents": "[]", "ingestDrops": "[]",
		"createRescan": `{"chain_gid":"eip155:1","txid":"0xdef"}`, "createXpub": `{"value":"` + accountKey + `","address_type":"tron"}`,
		"claimRescan": `{"chain_gid":"eip155:1"}`, "ingestRescanned": "[]", "endRescanTurn": `{"from_height":1,"next_height":2}`,
		"createBalanceCheck": `{"chain_gid":"eip155:1"}`, "acceptBalances": `{"chain_gid":"eip155:1","note":"older"}`,
		"claimBalances": `{"chain_gid":"eip155:1"}`, "ingestBalances": "[]",
		"skipBlocks": `{"from_height":1,"to_height":1}`,
		"callRPC":    `{"id":1,"method":"eth_chainId"}`,
	}

	var document struct {
		Paths map[string]map[string]documented `json:"paths"`
	}
	check(json.Unmarshal(must(OpenAPI("test")), &document))
	for path, methods := range document.Paths {
		for method, op := range methods {
			// It is the one route that takes no key.
			if op.ID == "getPublicInvoice" {
				continue
			}
			op.request = strings.ToUpper(method) + " " + paths.Replace(strings.TrimPrefix(path, "/v1"))
			if op.ID == "rewindChain" {
				op.request += "?from_height=1"
			}
			op.body = bodies[op.ID]
			if op.body == "" && method == "patch" {
				op.body = "{}"
			}
			if strings.Contains(op.request, "{") {
				t.Fatalf("give %s an object of the first tenant", op.request)
			}
			operations = append(operations, op)
		}
	}
	last := []string{"getEventType", "deleteEventType", "deleteOutbound", "cancelRescan", "deleteXpub", "disableChannel", "deleteSubscription", "deleteAddress", "deleteChannel", "revokeProjectKey", "revokeWorkspaceKey", "removeMember", "deleteProject"}
	slices.SortFunc(operations, func(a, b documented) int { return slices.Index(last, a.ID) - slices.Index(last, b.ID) })
	return operations, []string{invoice, payout, channel, subscription, alice, "private label", hook, notification, delivery, r.ProjectID, projectKey, workspaceKey, member, balanceCheck, rescan, xpub}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	r := setup(t, withNode(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"id":1,"result":"0x1"}`)) }))
	operations, private := furnish(t, r)
	stranger := must(r.catalog.CreateWorkspace(t.Context(), "Stranger"))
	siblingProject := itemOf[model.Project](r.manage("POST /workspaces/"+r.WorkspaceID+"/projects", `{"name":"Sibling"}`).want(201)).ID
	others := map[catalog.KeyType][]string{
		catalog.KeyAPI:        {stranger.APIKey, r.key(catalog.KeyAPI, func(k *catalog.Key) { k.ProjectID = siblingProject })},
		catalog.KeyManagement: {stranger.ManagementKey},
	}
	whole := map[catalog.KeyType]string{}
	for _, keyType := range keyTypes {
		whole[keyType] = r.key(keyType, nil)
	}

	for _, op := range operations {
		r.send("", op.request, op.body).want(401, "/errors/unauthorized")
		for keyType, key := range whole {
			if keyType != op.KeyType {
				r.send(key, op.request, op.body).want(403, "/errors/forbidden", op.KeyType.Prefix())
			}
		}
		lacking := r.key(op.KeyType, func(k *catalog.Key) {
			k.Permissions = slices.DeleteFunc(k.Permissions, func(p string) bool { return p == op.Permission })
		})
		r.send(lacking, op.request, op.body).want(403, op.Permission)

		namesObject := strings.Contains(op.request, "0xabc1") ||
			slices.ContainsFunc(append(private, r.WorkspaceID), func(id string) bool { return strings.Contains(op.request+op.body, id) })
		for _, key := range others[op.KeyType] {
			if answer := r.send(key, op.request, op.body).without(private...); namesObject {
				answer.want(404)
			}
		}

		// The refusals above mean something only if the request is otherwise good.
		only := r.key(op.KeyType, func(k *catalog.Key) { k.Permissions = []string{op.Permission} })
		if op.ID == "inviteMember" || strings.HasSuffix(op.request, "/actions/reset") {
			// A link gives all that the member may do, which its maker must hold.
			r.send(only, op.request, op.body).want(403, "can do more than the caller")
			only = whole[op.KeyType]
		}
		if answer := r.send(only, op.request, op.body); answer.status/100 != 2 {
			t.Errorf("%s with only %s = %d %s", op.request, op.Permission, answer.status, answer.body)
		}
	}
}

// inProcess calls the API as the console does.
func (r *replica) inProcess(principal *auth.Principal, request, body string) reply {
	method, path, _ := strings.Cut(request, " ")
	recorder := httptest.NewRecorder()
	req := httptest.NewRequestWithContext(auth.WithPrincipal(r.t.Context(), principal), method, "/v1"+path, strings.NewReader(body))
	r.service.Handler().ServeHTTP(recorder, req)
	return reply{r.t, request, recorder.Code, recorder.Header(), recorder.Body.String()}
}

func TestMembersInProcess(t *testing.T) {
	r := setup(t)
	operations, _ := furnish(t, r)
	stranger := must(r.catalog.CreateWorkspace(t.Context(), "Stranger"))
	member := func(workspaceID, role string) *auth.Principal {
		return auth.ForMember(&catalog.Member{WorkspaceID: workspaceID, Role: role}, r.ProjectID)
	}
	for _, op := range operations {
		viewer := r.inProcess(member(r.WorkspaceID, auth.RoleViewer), op.request, op.body)
		outsider := r.inProcess(member(stranger.WorkspaceID, auth.RoleAdmin), op.request, op.body)
		admin := r.inProcess(member(r.WorkspaceID, auth.RoleAdmin), op.request, op.body)
		if op.KeyType == catalog.KeyIngest || op.KeyType == catalog.KeyRPC {
			admin.want(403)
			continue
		}
		outsider.want(404)
		equal(t, "the class of an admin's "+op.request, admin.status/100, 2)
		if strings.HasPrefix(op.request, "GET") {
			viewer.want(200)
		} else {
			viewer.want(403)
		}
	}
}

func TestBadKeys(t *testing.T) {
	r := setup(t)
	expiring := r.key(catalog.KeyAPI, func(k *catalog.Key) { k.ExpiresAt = time.Now().Add(time.Hour) })
	r.send(expiring, "GET /channels", "").want(200)
	r.advance(time.Hour)
	for key, detail := range map[string]string{
		r.APIKey[:39]:                "malformed",
		"vilna_mgt_" + r.APIKey[10:]: "malformed",
		secret.NewKey("vilna_api_"):  "unknown",
		expiring:                     "expired",
		r.key(catalog.KeyAPI, func(k *catalog.Key) { k.ProjectID = "gone" }):          "unknown",
		r.key(catalog.KeyManagement, func(k *catalog.Key) { k.WorkspaceID = "gone" }): "unknown",
	} {
		r.send(key, "GET /channels", "").want(401, detail).without(key)
	}
}

func TestSourceAddress(t *testing.T) {
	direct := setup(t)
	proxied := direct.start(func(cfg *Config) {
		cfg.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("10.0.0.0/8")}
	})
	from := func(cidr string) string {
		return direct.key(catalog.KeyAPI, func(k *catalog.Key) { k.AllowedCIDRs = []netip.Prefix{netip.MustParsePrefix(cidr)} })
	}
	local, office := from("127.0.0.1/32"), from("203.0.113.0/24")
	direct.send(local, "GET /channels", "", "X-Forwarded-For", "203.0.113.9").want(200)
	direct.send(office, "GET /channels", "", "X-Forwarded-For", "203.0.113.9").want(403)
	for forwarded, status := range map[string]int{
		"203.0.113.9":                         200,
		"198.51.100.1, 203.0.113.9, 10.0.0.2": 200,
		"[::ffff:203.0.113.9]:4711":           200,
		"203.0.113.9, 198.51.100.1":           403,
		"203.0.113.9, unknown":                403,
	} {
		proxied.send(office, "GET /channels", "", "X-Forwarded-For", forwarded).want(status)
	}
}

func TestKeyRateLimit(t *testing.T) {
	start := time.Now()
	var r *replica
	r = setup(t, func(cfg *Config) {
		cfg.KeyRateLimit = 3
		cfg.now = func() time.Time { return start.Add(time.Duration(r.skew.Load())) }
	})
	for range 3 {
		r.api("GET /channels", "").want(200)
	}
	r.api("GET /channels", "").want(429, "3 requests a second").wantRetryAfter()
	r.send(r.key(catalog.KeyAPI, nil), "GET /channels", "").want(200)
	for range 5 {
		r.publish("POST /ingest/heads", "[]").want(202)
	}
	r.advance(time.Second)
	r.api("GET /channels", "").want(200)
}
