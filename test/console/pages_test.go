package console_test

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/chainbell/chainbell/test/harness"
)

const longEmail = "an.administrator.with.a.remarkably.long.name@treasury-operations.example.com"

var identifier = regexp.MustCompile(`[a-z0-9]+(:|%3A)[^/]+/[^/]+$|[0-9a-f]{8}-[0-9a-f-]{27}|0x[0-9a-fA-F]{40}`)

// kindOf names a page without the ids in its path.
func kindOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return link
	}
	return strings.ReplaceAll(strings.Trim(identifier.ReplaceAllString(parsed.Path, "id"), "/"), "/", "-")
}

// TestEveryPageFitsAPhoneInLightAndDark follows the links of a filled installation to one page of each kind. With
// CHAINBELL_SCREENSHOTS it saves pictures of them in that directory.
func TestEveryPageFitsAPhoneInLightAndDark(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	demo := harness.Start(t, harness.Binary(t), []string{"TMPDIR=" + t.TempDir()}, "demo", "--stay", "--listen", harness.FreeAddr(t))
	origin := demo.Printed(`Console: +(\S+)\n`)
	management := harness.Client{URL: origin, Key: demo.Printed(`Management key: +(\S+)\n`), T: t}
	api := harness.Client{URL: origin, Key: demo.Printed(`API key: +(\S+)\n`), T: t}
	dead := api.Await("/notifications?limit=1&status=dead", "items.#", "1").Get("items.0.id").Str

	b := openBrowser(t, chromium, origin)
	b.inspect("sign-in")
	b.signIn(management.Key)
	b.follow("Members")
	b.fill("Email", longEmail)
	b.do("choose the role", chromedp.SetValue(field("Role"), "admin"))
	b.follow("Invite")
	b.inspect("secret")
	b.do("open the invitation", chromedp.Navigate(b.secret()))
	b.inspect("invitation")
	b.fill("Password", password)
	b.fill("The same again", password)
	b.tick("Sign out, and go on")
	b.follow("Join")

	overview := evaluate[string](b, `document.querySelector('a[href^="/p/"]').href`)
	// Only a channel that is enabled offers a replay.
	active := api.Await("/channels", `items.#(name=="Deposits").status`, "active").Get(`items.#(name=="Deposits").id`).Str
	seen := map[string]bool{"": true, "openapi.json": true, "p-id-transactions-export": true, "workspace-audit-log-export": true}
	seen["p-id-balances-export"] = true
	for due := []string{overview, overview + "/notifications/" + dead, overview + "/channels/" + active, origin + "/nowhere"}; len(due) > 0; due = due[1:] {
		if kind := kindOf(due[0]); !seen[kind] {
			seen[kind] = true
			b.do("open "+kind, chromedp.Navigate(due[0]))
			b.inspect(kind)
			due = append(due, evaluate[[]string](b, `[...document.links].map((a) => a.href).filter((href) => href.startsWith(location.origin))`)...)
		}
	}
	for _, kind := range []string{"p-id", "p-id-channels-id-edit", "p-id-channels-id-replay", "p-id-addresses-import", "p-id-outbound", "p-id-outbound-replay", "p-id-transactions-id", "p-id-balances", "p-id-balances-check", "p-id-rescans-new", "p-id-xpubs-new", "workspace-keys-new", "workspace-audit-log", "reference"} {
		if !seen[kind] {
			t.Errorf("no link leads to %s", kind)
		}
	}
}

// brokenWords lists the words in tables that stand on two lines, ids aside, and "the table" if one has to scroll.
const brokenWords = `[...document.querySelectorAll("td, td :not(code, pre)")].flatMap((e) => [...e.childNodes])
	.filter((node) => node.nodeType == Node.TEXT_NODE)
	.flatMap((node) => [...node.data.matchAll(/\b[a-z]{2,16}\b/gi)].filter((word) => {
		const range = new Range();
		range.setStart(node, word.index);
		range.setEnd(node, word.index + word[0].length);
		return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
	}).map((word) => word[0]))
	.concat([...document.querySelectorAll(".card:has(> table)")].filter((e) => e.scrollWidth > e.clientWidth).map(() => "the table"))`

// inspect looks at the page on a phone in the dark, and on a desktop in the light.
func (b *browser) inspect(kind string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, screen := range []struct {
		scheme string
		width  int64
	}{{"dark", 375}, {"light", 1280}} {
		b.do("change the screen", chromedp.EmulateViewport(screen.width, 800), chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
			features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}
			_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
			return err
		}))
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
			b.t.Errorf("%s is %d pixels wide on a screen of %d", kind, width, screen.width)
		}
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
		if dir := os.Getenv("CHAINBELL_SCREENSHOTS"); dir != "" {
			picture := get(b, "take a screenshot", chromedp.FullScreenshot(100))
			if err := os.WriteFile(filepath.Join(dir, kind+"-"+screen.scheme+".png"), picture, 0o600); err != nil {
				b.t.Fatal(err)
			}
		}
	}
	for _, width := range []int64{900, 1000, 1100, 1280} {
		b.do("change the screen", chromedp.EmulateViewport(width, 800))
		if words := evaluate[[]string](b, brokenWords); len(words) > 0 {
			b.t.Errorf("at %d pixels, %s breaks %q", width, kind, words)
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s has the same background in light and dark", kind)
	}
	const unlabelled = `[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter((e) => !e.labels.length && !e.ariaLabel).map((e) => e.name)`
	if names := evaluate[[]string](b, unlabelled); len(names) > 0 {
		b.t.Errorf("%s has no label for %q", kind, names)
	}
}
