// Package console_test uses the console in headless Chromium, against the real binary.
package console_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

func TestMain(m *testing.M) { harness.Main(m) }

// browser is one tab. It finds things as a person does, by their words.
type browser struct {
	t     *testing.T
	ctx   context.Context
	close func()
}

func findChromium(t *testing.T) string {
	t.Helper()
	// The headless shell has no browser's window to draw, and so needs far less of the processor.
	for _, name := range []string{"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing.Program(t, "chromium is not on PATH")
	return ""
}

// openBrowser fails the test if any page breaks its security policy, throws, or asks another origin for anything.
func openBrowser(t *testing.T, chromium string, origins ...string) *browser {
	t.Helper()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(harness.Timeout),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// Chromium's own errands then reach nothing beyond this machine.
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// The tests' own HTTPS servers have made-up certificates, and a frame in this process can be looked into.
		chromedp.IgnoreCertErrors, chromedp.Flag("disable-site-isolation-trials", true),
		// It refuses to start as root otherwise.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	ctx, closeTab := chromedp.NewContext(ctx)

	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		closeTab()
		stop()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *log.EventEntryAdded:
			if event.Entry.Source == log.EntrySourceSecurity {
				faults = append(faults, event.Entry.Text)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, "a script threw: "+event.ExceptionDetails.Text)
		case *network.EventRequestWillBeSent:
			url := event.Request.URL
			if strings.HasPrefix(url, "http") && !slices.ContainsFunc(origins, func(origin string) bool { return strings.HasPrefix(url, origin+"/") }) {
				faults = append(faults, "a page asked for "+url)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	b := &browser{t, ctx, closeTab}
	b.open(origins[0])
	return b
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do("open "+url, chromedp.Navigate(url))
}

// tab opens another tab, which has the same cookies.
func (b *browser) tab(url string) *browser {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	// A tab lives as long as the context of its first step, so that one has no time limit.
	if _, err := chromedp.Run(ctx, chromedp.Navigate(url)); err != nil {
		b.t.Fatal(err)
	}
	return &browser{b.t, ctx, closeTab}
}

// show brings the tab to the front, where it takes clicks.
func (b *browser) show() {
	b.t.Helper()
	b.do("come to the front", chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, page.BringToFront, cdp.Empty{})
		return err
	}))
}

func get[T any](b *browser, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", what, err, b.text())
	}
	return value
}

func (b *browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	get(b, what, chromedp.Steps(steps...))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	return get(b, expression, chromedp.Evaluate[T](expression))
}

// text is what the page shows, or nothing while it is loading.
func (b *browser) text() string {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`))
	return text
}

// see waits until the page shows all the texts.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	var shown string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page shows:\n%s", shown)
		}
	}()
	harness.Eventually(b.t, fmt.Sprintf("the page to show %q", texts), func() bool {
		shown = b.text()
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return false
			}
		}
		return true
	})
}

// miss checks that the page shows none of the texts.
func (b *browser) miss(texts ...string) {
	b.t.Helper()
	var shown string
	harness.Eventually(b.t, "the page to load", func() bool { shown = b.text(); return shown != "" })
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("the page shows %q:\n%s", text, shown)
		}
	}
}

func (b *browser) search(text string) {
	b.t.Helper()
	b.do("type "+text, chromedp.SendKeys(chromedp.CSS("[name=q]"), text))
	b.leave("search", chromedp.KeyEvent(kb.Enter))
}

// leave runs a step that loads another page, and waits for that page.
func (b *browser) leave(what string, step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, step); err != nil {
		b.t.Fatalf("%s: %v\n%s", what, err, b.text())
	}
}

// control is the first visible link or button with these words. One in an open dialog goes first.
func control(words string) chromedp.JSPath {
	return chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll(":popover-open button"), ...document.querySelectorAll("a, button")]
		.find((e) => e.checkVisibility() && e.textContent.trim() == %q)`, words))
}

func field(label string) chromedp.JSPath {
	return chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll("label")].find((e) => e.textContent.trim() == %q)?.control`, label))
}

func (b *browser) follow(words string) {
	b.t.Helper()
	b.leave("follow "+words, chromedp.Click(control(words)))
}

// confirm presses a button that asks first.
func (b *browser) confirm(words string) {
	b.t.Helper()
	b.do("press "+words, chromedp.Click(control(words)), chromedp.WaitVisible(chromedp.CSS(":popover-open")))
	b.follow(words)
}

func (b *browser) fill(label, text string) {
	b.t.Helper()
	// Typing replaces what is selected.
	evaluate[bool](b, fmt.Sprintf("(%s.select(), true)", field(label)))
	b.do("fill in "+label, chromedp.SendKeys(field(label), text))
}

// tick clicks the box or the radio button whose label starts with these words.
func (b *browser) tick(words string) {
	b.t.Helper()
	b.do("tick "+words, chromedp.Click(chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll(".choices label")].find((e) => e.textContent.trim().startsWith(%q))?.control`, words))))
}

func (b *browser) signIn(key string) {
	b.t.Helper()
	b.fill("API key or management key", key)
	b.follow("Sign in")
}

// secret is the one that the page reveals.
func (b *browser) secret() string {
	b.t.Helper()
	b.see("it is not shown again")
	return get(b, "read the secret", chromedp.Text(chromedp.CSS(".secret code")))
}

func (b *browser) cookies(url string) []*http.Cookie {
	b.t.Helper()
	return get(b, "read the cookies", func(ctx context.Context, target *chromedp.Target) (cookies []*http.Cookie, _ error) {
		found, err := cdp.Call(ctx, target, network.GetCookies, network.GetCookiesParams{URLs: []string{url}})
		for _, cookie := range found.Cookies {
			cookies = append(cookies, &http.Cookie{Name: cookie.Name, Value: cookie.Value})
		}
		return cookies, err
	})
}

// download returns the file that a link would save.
func (b *browser) download(url string) string {
	b.t.Helper()
	req, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, url, nil)
	if err != nil {
		b.t.Fatal(err)
	}
	for _, cookie := range b.cookies(url) {
		req.AddCookie(cookie)
	}
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		b.t.Fatal(err)
	}
	defer answer.Body.Close()
	file, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		b.t.Fatalf("download %s: %d %s, %v", url, answer.StatusCode, file, err)
	}
	return string(file)
}
