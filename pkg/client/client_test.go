package client_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/client"
)

func setup(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	api, err := client.New(server.URL+"/behind/v1/", "key\n")
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func errOf[T any](_ T, err error) error { return err }

func TestRequests(t *testing.T) {
	requests := make(chan string, 1)
	api, ctx := setup(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.TrimSpace(fmt.Sprintln(r.Header.Get("X-Api-Key")+r.Header.Get("Idempotency-Key"), r.Method, r.RequestURI, string(body)))
		fmt.Fprint(w, "{}")
	}), t.Context()
	for want, call := range map[string]func() error{
		"key DELETE /behind/v1/addresses/a%2Fb%3F": func() error { return api.DeleteAddress(ctx, "a/b?") },
		"key GET /behind/v1/notifications?limit=5&since=2026-01-02T03%3A04%3A05%2B01%3A00": func() error {
			return errOf(api.ListNotifications(ctx, client.ListNotificationsParams{Limit: 5, Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.FixedZone("", 3600))}))
		},
		"key+once POST /behind/v1/channels/c/actions/enable": func() error { return errOf(api.EnableChannel(ctx, "c", client.IdempotencyKey("+once"))) },
		`key PATCH /behind/v1/subscriptions/s {"enabled":false}`: func() error {
			return errOf(api.UpdateSubscription(ctx, "s", client.SubscriptionPatch{Enabled: new(false)}))
		},
		`key PATCH /behind/v1/channels/c {"config":{"rate_limit":null},"name":""}`: func() error {
			return errOf(api.UpdateChannel(ctx, "c", client.ChannelPatch{Name: new("")}, client.Unset("config", "rate_limit")))
		},
		`key PUT /behind/v1/webhooks/outbound {"subscribedEventTypes":[],"url":"u"}`: func() error {
			return errOf(api.PutOutbound(ctx, client.OutboundInput{URL: "u", SubscribedEventTypes: []string{}}))
		},
	} {
		if err := call(); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got != want {
			t.Errorf("sent %s; want %s", got, want)
		}
	}
	for _, id := range []string{"", ".."} {
		if err := api.RevokeProjectKey(ctx, "p", id); err == nil {
			t.Errorf("the id %q was sent: %s", id, <-requests)
		}
	}
}

func TestAnswersOfAProxy(t *testing.T) {
	for _, status := range []int{http.StatusTemporaryRedirect, http.StatusServiceUnavailable} {
		api := setup(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("the key followed a redirect")
			}
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "2")
			http.Error(w, "<html>", status)
		})
		_, err := api.GetOutbound(t.Context())
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != status || p.RetryAfter != 2*time.Second {
			t.Errorf("a %d gave %#v", status, err)
		}
	}
}

func TestNewQuotesNoKey(t *testing.T) {
	if _, err := client.New("vilna_api_secret", "https://example.com"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("New() = %v", err)
	}
}

// A nil that was sent as null would remove what the caller meant to leave, so a new patch type needs its line in the overlay.
func TestPatchesLeaveNilOut(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "api.gen.go", nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok && strings.HasSuffix(spec.Name.Name, "Patch") {
			for _, field := range spec.Type.(*ast.StructType).Fields.List {
				checked++
				if !strings.Contains(field.Tag.Value, ",omit") {
					t.Errorf("%s.%s is sent when it is not set", spec.Name, field.Names[0])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no patch type")
	}
}
