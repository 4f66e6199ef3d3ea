package events

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

const sample = `{"projectId":"P","eventType":"wallet.created","entityType":"wallet","entityId":"w<1>","timestamp":"2026-01-01T03:00:00.1239+03:00",
"data":{"walletId":"w<1>","vaultId":"v","assetId":"a","label":null,"depositAddress":"\u0030x","status":"Active","createdAt":"2026-01-01T00:00:00Z", "n":1.10}}`

type none struct{}

func (none) Get(string) *catalog.EventType { return nil }
func (none) All() []*catalog.EventType     { return nil }

var noTypes none

func parse(t *testing.T, old, new string) *Event {
	t.Helper()
	event, err := Parse(noTypes, []byte(strings.Replace(sample, old, new, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return event
}

func TestTheBodyKeepsDataAsPublished(t *testing.T) {
	_, body, err := parse(t, "", "").Content()
	_, data, _ := strings.Cut(sample, `"data"`)
	want := `{"eventType":"wallet.created","entityType":"wallet","entityId":"w<1>","timestamp":"2026-01-01T00:00:00.123Z","data"` + data
	if err != nil || string(body) != want {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestAnInvalidEventNamesItsField(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`wallet.created`, `webhook.test`, "eventType: must be one of"},
		{`"projectId":"P",`, ``, "projectId: is required"},
		{`"wallet",`, `"balance",`, "entityType: must be"},
		{`"entityId":"w<1>"`, `"entityId":"w2"`, "entityId: must equal data.walletId"},
		{`"vaultId":"v",`, ``, "data.vaultId: is required"},
		{`"v"`, `null`, "data.vaultId: must be a string"},
		{`"Active"`, `"active"`, "data.status: must be one of: Active"},
		{`"2026-01-01T00:00:00Z"`, `"yesterday"`, "data.createdAt"},
	} {
		if _, err := Parse(noTypes, []byte(strings.Replace(sample, tc.old, tc.new, 1))); err == nil || !strings.HasPrefix(err.Error(), tc.want) {
			t.Errorf("with %s: got %v, want %q", tc.new, err, tc.want)
		}
	}
}

func TestIdentity(t *testing.T) {
	identity := func(old, new string) string {
		text, err := parse(t, old, new).Identity()
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for _, tc := range []struct {
		old, new string
		same     bool
	}{
		{`"vaultId":"v","assetId":"a"`, `"assetId" : "a", "vaultId":"v"`, true},
		{`03:00:00.1239+03:00`, `00:00:00.1239Z`, true},
		{`.1239`, `.1238`, false},
		{`"v"`, `"other"`, false},
		{`{`, `{"eventId":"1",`, false},
	} {
		if got := identity(tc.old, tc.new) == identity("", ""); got != tc.same {
			t.Errorf("with %s: same = %t", tc.new, got)
		}
	}
	if identity(`{`, `{"eventId":"1",`) != identity(`1.10}`, `2},"eventId":"1"`) {
		t.Error("one eventId gave two identities")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, raw []byte) {
		// Parse may respell a time in place, and the fuzzer owns raw.
		event, err := Parse(noTypes, bytes.Clone(raw))
		if err != nil {
			return
		}
		_, body, err := event.Content()
		if _, identityErr := event.Identity(); err != nil || identityErr != nil || !json.Valid(body) {
			t.Fatalf("accepted %q, then %v and %v", raw, err, identityErr)
		}
	})
}
