package console_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

const password = "correct horse battery"

func refusing(status int, body string) harness.Answer {
	return func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestANewUserFindsWhyAWebhookFailedAndMendsIt(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	wrong, right := harness.NewReceiver(t).Answering(refusing(404, "no route for /hooks")), harness.NewReceiver(t)
	b := openBrowser(t, chromium, in.URL)

	b.signIn("vilna_api_mistyped")
	b.see("Sign in", "key")
	b.signIn(in.APIKey)
	b.see("Next steps")
	b.inspect("empty-overview")

	b.follow("Channels")
	b.follow("New channel")
	b.fill("Name", "Deposits")
	b.fill("Endpoint URL", "ftp://127.0.0.1/hooks")
	b.follow("Create channel")
	if kept := get(b, "read the name", chromedp.Value(field("Name"))); kept != "Deposits" {
		t.Errorf("after a refusal the name is %q", kept)
	}
	// The refused field has the focus, and its fault describes it.
	const fault = `document.getElementById(document.activeElement.getAttribute("aria-describedby"))?.querySelector(".fault")?.innerText ?? ""`
	harness.Eventually(t, "the URL's fault", func() bool { return strings.Contains(evaluate[string](b, fault), "http") })
	b.fill("Endpoint URL", wrong.URL+"/hooks")
	b.follow("Create channel")
	secret := b.secret()
	b.follow("Continue")

	b.follow("Send a test")
	b.see("Attempt 1", "404", "no route for /hooks", "mend the cause")
	notification := get(b, "read the address", chromedp.Location())

	b.follow("Edit channel")
	b.fill("Endpoint URL", right.URL+"/webhooks")
	b.follow("Save")
	b.do("go back", chromedp.Navigate(notification))
	b.follow("Resend")
	b.see("Delivered", "Attempt 2", "200", "no route for /hooks")

	failed, delivered := wrong.Expect(1)[0], right.Expect(1)[0]
	if failed.EventID() != delivered.EventID() {
		t.Errorf("the resend has the event id %s, want %s", delivered.EventID(), failed.EventID())
	}
	if err := webhook.Verify(delivered.Body, delivered.Header.Get("X-Webhook-Signature"), secret, time.Now()); err != nil {
		t.Errorf("the secret that the console showed does not verify the delivery: %v", err)
	}
}

func TestMarkupShowsAsText(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	const label, token, reply = `<b id="planted">label</b>`, `<i id="planted">token</i>`, `</pre><h1 id="planted">reply</h1>`
	wallet := harness.Address(1)
	in.API().Watch(wallet, harness.NewReceiver(t).Answering(refusing(500, reply)).URL)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	asText := func(texts ...string) {
		t.Helper()
		b.see(texts...)
		if evaluate[bool](b, `document.getElementById("planted") != null`) {
			t.Errorf("one of %q became an element", texts)
		}
	}

	file := filepath.Join(t.TempDir(), "addresses.csv")
	if err := os.WriteFile(file, []byte("address,label\n"+wallet+`,"`+strings.ReplaceAll(label, `"`, `""`)+"\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.follow("Addresses")
	b.follow("Import")
	b.do("choose the file", chromedp.SetUploadFiles(field("CSV file"), []string{file}))
	b.follow("Preview")
	asText(label)
	b.inspect("import-preview")
	b.follow("Import")
	asText(label)

	tokens := `"references":{"tokens":{"` + harness.Ethereum + `/slip44:60":{"name":` + harness.Quote(token) + `,"symbol":"ETH","decimals":18}}},`
	// Only a token that is not listed is shown under the name that it gives itself.
	in.Ingest().Publish(strings.ReplaceAll("{"+tokens+harness.Deposit(1, wallet)[1:], "slip44:60", "erc20:"+harness.Address(9)))
	id := in.API().Await("/notifications", "items.0.status", "failed").Get("items.0.id").Str
	b.follow("Notifications")
	b.search(id)
	asText(label, token, reply, "Next attempt")
}

func TestAMemberJoinsByKeyboardAndIsRemoved(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	admin := openBrowser(t, chromium, in.URL)
	admin.signIn(in.ManagementKey)
	admin.follow("Members")
	admin.fill("Email", "viewer@example.com")
	admin.follow("Invite")
	invitation := admin.secret()
	admin.follow("Continue")

	viewer := openBrowser(t, chromium, in.URL)
	viewer.do("open the invitation", chromedp.Navigate(invitation))
	for presses := 0; evaluate[string](viewer, `document.activeElement.name ?? ""`) != "password"; presses++ {
		viewer.do("press Tab", chromedp.KeyEvent(kb.Tab))
		if presses == 5 {
			t.Fatal("Tab does not lead to the password")
		}
	}
	viewer.do("type the password twice", chromedp.KeyEvent(password+kb.Tab+password))
	viewer.leave("join", chromedp.KeyEvent(kb.Enter))
	viewer.follow("Channels")
	viewer.see("No channels yet", "Viewer")
	if strings.Contains(viewer.text(), "New channel") {
		t.Error("a viewer is offered a new channel")
	}
	if cookies := evaluate[string](viewer, "document.cookie"); cookies != "" {
		t.Errorf("a script can read the cookies %q", cookies)
	}

	// Two projects with one name can be told apart, in a menu that Escape closes.
	for range 2 {
		in.Management().Must(201, "POST", "/workspaces/"+in.WorkspaceID+"/projects", `{"name":"Twin"}`)
	}
	viewer.follow("Overview")
	viewer.do("open the menu", chromedp.Click(chromedp.CSS(".switcher summary")))
	viewer.see("Twin (")
	viewer.do("press Escape", chromedp.KeyEvent(kb.Escape))
	viewer.miss("Twin")

	// Reloading a new key leads to the list, and makes no other.
	admin.open(in.URL + "/workspace/keys/new")
	admin.tick("RPC")
	admin.follow("Create key")
	key := admin.secret()
	admin.leave("reload", chromedp.Reload())
	admin.miss(key, "Idempotency")
	holds(in.Management(), "/workspaces/"+in.WorkspaceID+"/keys", "items.#", "2")

	admin.follow("Members")
	admin.confirm("Remove")
	admin.see("No members yet")
	viewer.follow("Addresses")
	viewer.see("With a key", "As a member")
}
