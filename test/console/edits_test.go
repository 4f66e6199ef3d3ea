package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chainbell/chainbell/test/harness"
)

// holds checks a field of what the API has at a path.
func holds(api harness.Client, path, field, want string) {
	api.T.Helper()
	if got := api.Must(200, "GET", path, "").Get(field).String(); got != want {
		api.T.Errorf("%s of %s is %s, want %s", field, path, got, want)
	}
}

func TestFormsLoseNobodysWork(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	api, project := in.API(), in.URL+"/p/"+in.ProjectID
	// Nothing is sent to these.
	channel := "/channels/" + api.Channel("http://127.0.0.1:9/hook?token=t0ps3cret", `"headers":{"X-Token":"kept"}`).ID
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	// Two tabs change different fields, and then the same one.
	b.open(project + channel + "/edit")
	other := b.tab(project + channel + "/edit")
	other.fill("Attempts", "3")
	other.follow("Save")
	other.close()
	b.fill("Name", "Mine")
	b.follow("Save")
	b.see("Mine", "3 attempts", "token=****")
	b.miss("t0ps3cret")
	b.follow("Edit")
	api.Must(200, "PATCH", channel, `{"name":"Theirs"}`)
	b.fill("Name", "Mine again")
	b.follow("Save")
	b.see("changed this to “Theirs”")

	// Stored headers follow to another host only when asked to.
	b.fill("Endpoint URL", "http://127.0.0.2:9/hook")
	b.follow("Save")
	holds(api, channel, "item.name", "Theirs")
	b.tick("Send them to 127.0.0.2:9")
	b.follow("Save")
	b.see("Mine again", "127.0.0.2", "X-Token")

	// A reload doesn't show a secret again, and an old page can't stop a newer secret.
	b.confirm("Rotate")
	secret := b.secret()
	b.leave("reload", chromedp.Reload())
	b.see("Previous secret")
	b.miss(secret)
	api.Must(200, "POST", channel+"/webhook-secrets/actions/rotate", "")
	b.confirm("Stop now")
	b.see("changed elsewhere", "Previous secret")

	// Incoming USDC above 100, with a bad number left in a field that is then hidden.
	b.open(project + "/subscriptions/new")
	b.see("Ethereum after 12 blocks", "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48")
	b.tick("In a block")
	b.fill("Blocks on top of its own", "-x")
	b.tick("Confirmed")
	b.do("choose the direction", chromedp.SetValue(field("Direction"), "in"))
	b.tick("USDC on Ethereum")
	b.fill("Least amount of USDC on Ethereum", "100")
	b.fill("Addresses", harness.Address(1))
	b.follow("Save")
	b.see("at least 100 USDC", "Check the filter", "until the project tracks it")
	holds(api, "/subscriptions", "items.0.filter.min_amount", "100000000")
	b.do("press Pause", chromedp.Click(control("Pause")))
	b.see("Deposits are skipped")
	for range 3 {
		b.do("press Tab", chromedp.KeyEvent(kb.Tab))
		if !evaluate[bool](b, `document.activeElement.closest(":popover-open") != null`) {
			t.Error("Tab leaves an open question")
		}
	}
	b.do("press Escape", chromedp.KeyEvent(kb.Escape))
	b.miss("Deposits are skipped")

	// An import is previewed, and a blank keeps a label.
	api.Track("Alice", harness.Address(1))
	b.open(project + "/addresses/import")
	b.fill("Or paste rows", fmt.Sprintf("ETH Address,Customer,Balance\n%s,,1\n%s,Bob,2", harness.Address(1), harness.Address(2)))
	b.follow("Preview")
	b.see("ETH Address", "Customer", "Balance", "1 new, 0 relabelled, 1 unchanged")
	holds(api, "/addresses", "items.#", "1")
	b.follow("Import")
	b.see("Alice", "Bob")

	// Relabelling comes back to the search.
	b.search("ali")
	b.follow("Edit")
	b.fill("Label", "Alicia")
	b.follow("Save")
	b.see("Alicia")
	b.miss("Bob")
}

func TestAPortalInAFrameShowsOneProject(t *testing.T) {
	t.Parallel()
	var link string
	platform := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<iframe src=%q width="1200" height="700"></iframe>`, link)
	}))
	origin := "http://" + platform.Listener.Addr().String()
	chromium, in := findChromium(t), harness.Serve(t, "--portal-origins", origin)
	customer, api := in.NewProject()
	api.Must(201, "POST", "/channels", `{"name":"The customer's own","config":{"url":"http://127.0.0.1:9/"}}`)
	newLink := func() string {
		return in.Management().Must(201, "POST", "/projects/"+customer+"/portal-links", `{"permissions":["api:channel:read"]}`).Get("item.url").Str
	}
	link = newLink()
	platform.Start()
	defer platform.Close()

	b := openBrowser(t, chromium, in.URL, origin)
	b.open(origin)
	b.seeInFrame("The customer's own")

	b.open(link)
	b.see("has been used")
	b.open(newLink())
	b.see("The customer's own")
	b.miss("New channel", "Members", "Addresses")
	for path, want := range map[string]string{"/p/" + in.ProjectID + "/channels": "Not Found", "/workspace/projects": "Forbidden"} {
		b.open(in.URL + path)
		b.see(want)
	}
}
