package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chainbell/chainbell/test/harness"
)

func TestOldPagesAskBeforeTheyShutAnyoneOut(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	workspace := "/workspaces/" + in.WorkspaceID
	link := in.Management().Must(201, "POST", workspace+"/members", `{"email":"ada@example.com","role":"viewer"}`).Get("invitation_url").Str
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.ManagementKey)
	b.follow("Members")

	ada := openBrowser(t, chromium, in.URL)
	ada.open(link)
	ada.fill("Password", password)
	ada.fill("The same again", password)
	ada.follow("Join")
	b.follow("New link")
	b.see("Reset the password of ada@example.com?", "They have joined since", "Nothing has been changed yet")
	ada.open(in.URL)
	ada.see("Overview")
	b.follow("Reset password")
	b.see("Link for a new password")
	ada.open(in.URL)
	ada.see("With a key")

	// A second key goes after the page was loaded, so the page's own question is the ordinary one.
	second := in.Management().Must(201, "POST", workspace+"/keys", `{"type":"management","permissions":["mgt:key:write"]}`).Get("item.id").Str
	b.follow("Keys")
	in.Management().Must(204, "DELETE", workspace+"/keys/"+second, "")
	b.do("press Revoke", chromedp.Click(chromedp.CSS("tr:last-child .danger")))
	b.see("Revoke First management key?")
	b.follow("Revoke")
	b.see("Lock everyone out?", "the last way into the workspace")
	b.follow("Cancel")
	b.do("press Revoke", chromedp.Click(control("Revoke")))
	b.see("Lock everyone out?", "chainbell workspaces new-key")
	b.follow("Revoke")
	in.Management().Must(401, "GET", workspace, "")
}

func TestAFormInASecondTabSurvivesANewSignIn(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	form := b.tab(in.URL + "/p/" + in.ProjectID + "/addresses")
	form.fill("Address", harness.Address(1))
	form.fill("Label", "Typed before")
	b.show()
	b.follow("Sign out")
	b.signIn(in.APIKey)
	form.show()
	form.follow("Track")
	form.see("The address is now tracked", "Typed before")
}

func TestThreeHundredProjects(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t, "--sync-interval", "1s")
	workspace := "/workspaces/" + in.WorkspaceID
	for i := range 300 {
		in.Management().Must(201, "POST", workspace+"/projects", fmt.Sprintf(`{"name":"Customer number %d"}`, i))
	}
	b := openBrowser(t, chromium, in.URL)
	b.open(in.Management().Must(201, "POST", workspace+"/members", `{"email":"ada@example.com","role":"admin"}`).Get("invitation_url").Str)
	b.fill("Password", password)
	b.fill("The same again", password)
	b.follow("Join")
	b.see("ACTIVITY\nOverview\nTransactions\nBalances\nNotifications\nInvoices\nPayouts\nDELIVERY\nChannels")

	b.follow("Keys")
	if top := evaluate[float64](b, `document.querySelector("table").getBoundingClientRect().top`); top > 300 {
		t.Errorf("the keys start %.0f px down", top)
	}
	b.do("type", chromedp.SendKeys(chromedp.CSS("main [name=q]"), "NUMBER 217"))
	b.leave("search", chromedp.KeyEvent(kb.Enter))
	b.see("Customer number 217")
	if b.rows() != 1 {
		t.Errorf("the search finds %d projects", b.rows())
	}
	b.follow("API keys")
	b.see("Project: Customer number 217", "No keys yet")

	b.do("open the menu", chromedp.Click(chromedp.CSS(".switcher summary")), chromedp.SendKeys(chromedp.CSS(".menu [name=q]"), "number 299"))
	b.leave("search", chromedp.KeyEvent(kb.Enter))
	b.follow("Customer number 299")
	b.see("Default\nCustomer number 299", "Next steps")
}

// The platform and the console are on different sites, as they would be, so the frame's cookies are a third party's.
func TestAPortalInAFrameOverHTTPS(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	var link atomic.Value
	platform := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<body style="margin:0"><iframe src=%q width="1200" height="500" style="display:block;border:0"></iframe><input id="pasted">`, link.Load())
	}))
	defer platform.Close()
	proxy := httptest.NewUnstartedServer(nil)
	platformURL := strings.Replace(platform.URL, "127.0.0.1", "platform.test", 1)
	consoleURL := strings.Replace("https://"+proxy.Listener.Addr().String(), "127.0.0.1", "console.test", 1)
	in := harness.Serve(t, "--portal-origins", platformURL, "--public-url", consoleURL)
	target, _ := url.Parse(in.URL)
	proxy.Config.Handler = httputil.NewSingleHostReverseProxy(target)
	proxy.StartTLS()
	defer proxy.Close()
	customer, api := in.NewProject()
	newLink := func() string {
		body := `{"permissions":["api:address:read","api:address:write"]}`
		return in.Management().Must(201, "POST", "/projects/"+customer+"/portal-links", body).Get("item.url").Str
	}
	link.Store(newLink())

	b := openBrowser(t, chromium, platformURL, consoleURL)
	b.seeInFrame("No addresses yet")
	b.clickInFrame("#field-value")
	b.do("type an address", chromedp.KeyEvent(harness.Address(7)+kb.Enter))
	b.seeInFrame("The address is now tracked.")
	holds(api, "/addresses", "items.0.value", harness.Address(7))

	b.clickInFrame("td .copy")
	b.seeInFrame("Copied")
	b.do("click outside the frame", chromedp.Click(chromedp.CSS("#pasted")))
	b.paste()
	if got := evaluate[string](b, `document.getElementById("pasted").value`); got != harness.Address(7) {
		t.Errorf("the clipboard holds %q", got)
	}

	b.clickInFrame(".account button")
	b.seeInFrame("Go back to the site that sent you here")

	// Outside a frame too, whichever page the customer asks for.
	b.open(newLink())
	b.see(harness.Address(7))
	in.Management().Must(204, "DELETE", "/projects/"+customer, "")
	for _, path := range []string{"/", "/p/" + customer + "/addresses"} {
		b.open(consoleURL + path)
		b.see("Your visit has ended", "Go back to the site that sent you here")
		b.miss("credentials.json")
	}
}
