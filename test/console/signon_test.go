package console_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

const clientSecret = "the-console's-own-secret"

// signOn is an installation with a real OpenID Connect provider.
type signOn struct {
	*harness.Installation
	provider *harness.Process
	issuer   string
}

// serveWithSignOn starts Chainbell first, which must not need the provider to start.
func serveWithSignOn(t *testing.T) signOn {
	program, err := exec.LookPath("test-oidc-provider")
	if err != nil {
		missing.Program(t, "test-oidc-provider is not on PATH: .ci/install-tools installs it")
	}
	addr := harness.FreeAddr(t)
	s := signOn{issuer: "http://" + addr}
	s.Installation = harness.Serve(t, "--oidc-issuer", s.issuer, "--oidc-client-id", "console", "--oidc-client-secret", clientSecret)
	s.provider = harness.Start(t, program, nil, addr, "console", clientSecret, s.URL+"/sign-in/sso/callback")
	s.provider.Printed(`listening on (\S+)\n`)
	return s
}

func (s signOn) members() string { return "/workspaces/" + s.WorkspaceID + "/members" }

func (s signOn) invite(email, role string) harness.Reply {
	return s.Management().Must(201, "POST", s.members(), `{"email":"`+email+`","role":"`+role+`"}`)
}

func (b *browser) signOn(email, button string) {
	b.t.Helper()
	b.follow("Use single sign-on")
	b.fill("Your email", email)
	b.follow(button)
}

// signOnCookie is that of the sign-in which the browser has under way.
func (b *browser) signOnCookie(origin string) *http.Cookie {
	b.t.Helper()
	cookies := b.cookies(origin)
	i := slices.IndexFunc(cookies, func(c *http.Cookie) bool { return strings.HasPrefix(c.Name, "chainbell_sso_") })
	if i < 0 {
		b.t.Fatal("the browser has no sign-in under way")
	}
	return cookies[i]
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	chromium, s := findChromium(t), serveWithSignOn(t)
	kate := s.invite("Kate@example.com", "admin")
	viewer := s.invite("viewer@example.com", "viewer").Get("item.id").Str
	b := openBrowser(t, chromium, s.URL, s.issuer)

	// None of these is Kate, and none makes a member.
	b.open(s.URL + "/p/" + s.ProjectID + "/channels")
	b.signOn("kate@example.com", "Go on unverified")
	b.see("has not verified your email")
	b.signOn("\u212Aate@example.com", "Go on verified")
	b.see("No workspace has a member with the email")
	b.signOn("stranger@example.com", "Go on verified")
	b.see("No workspace has a member with the email stranger@example.com")
	b.signOn("kate@example.com", "Turn back")
	b.see("did not sign you in")
	holds(s.Management(), s.members(), "items.#.status", `["invited","invited"]`)

	// She lands on the page that she asked for, and has joined without a password.
	b.signOn("kate@EXAMPLE.com", "Go on verified")
	b.see("No channels yet", "New channel", "Kate@example.com", "Admin")
	b.miss("Password")
	holds(s.Management(), s.members(), `items.#(role=="admin").status`, "active")
	s.Management().Must(409, "DELETE", s.members()+"/"+kate.Get("item.id").Str, "")
	holds(s.Management(), "/workspaces/"+s.WorkspaceID+"/audit-log", "items.0.[action,actor.name,after.method]", `["console.sign_in","Kate@example.com","single_sign_on"]`)
	b.open(kate.Get("invitation_url").Str)
	b.see("This link has been used")

	// A reset ends her sign-in, though she has no password.
	s.Management().Must(200, "POST", s.members()+"/"+kate.Get("item.id").Str+"/actions/reset", "")
	b.open(s.URL)

	b.signOn("viewer@example.com", "Go on verified")
	b.see("viewer@example.com", "Viewer")
	s.Management().Must(204, "DELETE", s.members()+"/"+viewer, "")
	b.leave("reload", chromedp.Reload())
	b.signOn("viewer@example.com", "Go on verified")
	b.see("No workspace has a member with the email viewer@example.com")

	// With the provider down a key still works, and single sign-on is back when the provider is.
	s.provider.Kill()
	b.follow("Use single sign-on")
	b.see("The identity provider can't be reached")
	b.signIn(s.APIKey)
	b.follow("Sign out")
	s.provider.Start()
	s.provider.Printed(`(?s)listening on .*listening on (\S+)\n`)
	b.signOn("kate@example.com", "Go on verified")
	b.see("Kate@example.com")
	if strings.Contains(s.Serve.Output(), clientSecret) {
		t.Error("the log has the client secret")
	}
}

func TestACodeSignsInOnceAndOnlyTheBrowserThatAsked(t *testing.T) {
	t.Parallel()
	chromium, s := findChromium(t), serveWithSignOn(t)
	s.invite("kate@example.com", "admin")
	b := openBrowser(t, chromium, s.URL, s.issuer)
	callbacks := make(chan string, 8)
	err := chromedp.Listen(b.ctx, func(event any) {
		sent, isRequest := event.(*network.EventRequestWillBeSent)
		if isRequest && strings.HasPrefix(sent.Request.URL, s.URL+"/sign-in/sso/callback?") {
			callbacks <- sent.Request.URL
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	b.follow("Use single sign-on")
	begun := b.signOnCookie(s.URL)
	b.fill("Your email", "kate@example.com")
	b.follow("Go on verified")
	b.see("kate@example.com", "Overview")
	used := <-callbacks
	b.follow("Sign out")
	b.open(used)
	b.see("This sign-in has been used")

	// Even with the cookie that the browser had then, the code is spent.
	jar, _ := cookiejar.New(nil)
	origin, _ := url.Parse(s.URL)
	jar.SetCookies(origin, []*http.Cookie{begun})
	answer, err := (&http.Client{Jar: jar}).Get(used)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	signedIn := slices.ContainsFunc(jar.Cookies(origin), func(c *http.Cookie) bool { return c.Name == "chainbell_session" })
	if answer.StatusCode != http.StatusUnauthorized || signedIn {
		t.Errorf("a replayed code gave %d, and signed in: %t", answer.StatusCode, signedIn)
	}

	// The provider goes down after it has given a code.
	b.follow("Use single sign-on")
	state := strings.TrimPrefix(b.signOnCookie(s.URL).Name, "chainbell_sso_")
	s.provider.Kill()
	b.open(s.URL + "/sign-in/sso/callback?code=any&state=" + state)
	b.see("The identity provider can't be reached")
}

func TestSingleSignOnOnly(t *testing.T) {
	t.Parallel()
	chromium, s := findChromium(t), serveWithSignOn(t)
	invitation := s.invite("kate@example.com", "admin").Get("invitation_url").Str
	b := openBrowser(t, chromium, s.URL, s.issuer)
	withKey, withPassword := b.tab(s.URL), b.tab(invitation)
	b.show()
	b.signIn(s.APIKey)
	b.see("Overview")

	s.Serve.Args = append(s.Serve.Args, "--oidc-only")
	s.Serve.Restart()
	b.open(s.URL)
	b.see("Use single sign-on")
	b.miss("Overview", "With a key", "credentials.json")

	// Forms that were loaded before are refused.
	withKey.show()
	withKey.signIn(s.APIKey)
	withKey.see("Passwords and keys don't open this console")
	withPassword.show()
	withPassword.fill("Password", password)
	withPassword.fill("The same again", password)
	withPassword.follow("Join")
	withPassword.see("Passwords and keys don't open this console", "Sign in as kate@example.com.")
	withPassword.signOn("kate@example.com", "Go on verified")
	withPassword.see("Overview", "Admin")
	withPassword.follow("Sign out")

	withPassword.open(s.Management().Must(201, "POST", "/projects/"+s.ProjectID+"/portal-links", `{}`).Get("item.url").Str)
	withPassword.see("Overview", "Visitor")
	s.API().Must(200, "GET", "/channels", "")
}
