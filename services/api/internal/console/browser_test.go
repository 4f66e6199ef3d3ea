package console

import (
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// browser keeps cookies and sends forms, with no network between it and the replica.
type browser struct {
	*replica
	peer    string
	header  http.Header
	cookies map[string]*http.Cookie
}

func (r *replica) browser() *browser {
	return &browser{r, "192.0.2.1:4000", http.Header{"Accept": {"text/html"}}, map[string]*http.Cookie{}}
}

// on is a copy of the browser, cookies and all, that talks to a replica.
func (b *browser) on(r *replica) *browser {
	return &browser{r, b.peer, b.header.Clone(), maps.Clone(b.cookies)}
}

type response struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	body    string
}

func (b *browser) send(method, path, mediaType, body string) response {
	req, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.RemoteAddr, req.Header = b.peer, b.header.Clone()
	req.Header.Set("Content-Type", mediaType)
	for _, cookie := range b.cookies {
		req.AddCookie(cookie)
	}
	b.router.ServeHTTP(answer, req)
	for _, line := range answer.Header().Values("Set-Cookie") {
		cookie := must(http.ParseSetCookie(line))
		b.cookies[cookie.Name] = cookie
		if cookie.MaxAge < 0 {
			delete(b.cookies, cookie.Name)
		}
	}
	return response{b.t, method + " " + path, answer.Code, answer.Header(), answer.Body.String()}
}

func (b *browser) get(path string) response { return b.send(http.MethodGet, path, "", "") }

var tokenField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

func (b *browser) token() string { return tokenField.FindStringSubmatch(b.get("/sign-in").body)[1] }

// post adds the browser's own token, unless the form has one.
func (b *browser) post(path string, form url.Values) response {
	values := url.Values{"csrf": {b.token()}}
	maps.Copy(values, form)
	return b.send(http.MethodPost, path, "application/x-www-form-urlencoded", values.Encode())
}

func (b *browser) signIn(email, password string) response {
	return b.post("/sign-in/member", url.Values{"email": {email}, "password": {password}})
}

func (b *browser) isSignedIn() bool { return b.get("/").status == http.StatusSeeOther }

func (r response) want(status int, texts ...string) response {
	r.t.Helper()
	_, content, _ := strings.Cut(r.body, "<main")
	if r.status != status {
		r.t.Errorf("%s: got %d, want %d: %.900s", r.request, r.status, status, content)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Errorf("%s lacks %q: %.900s", r.request, text, content)
		}
	}
	return r
}

var (
	mainForm = regexp.MustCompile(`(?s)<main.*?<form class="(?:card|actions)[^>]* method="post"[^>]*>(.*?)</form>`)
	control  = regexp.MustCompile(`(?s)<input [^>]*>|<textarea [^>]*>\n(.*?)</textarea>|<select [^>]*>.*?</select>`)
	named    = regexp.MustCompile(` name="([^"]*)"`)
	valued   = regexp.MustCompile(` value="([^"]*)"`)
	selected = regexp.MustCompile(` value="([^"]*)" selected`)
)

// submit sends the page's form as it was shown, with some fields changed.
func (r response) submit(b *browser, changes url.Values) response {
	values := url.Values{}
	for _, match := range control.FindAllStringSubmatch(mainForm.FindStringSubmatch(r.body)[1], -1) {
		tag, value := match[0], match[1]
		isBox := strings.Contains(tag, `type="checkbox"`) || strings.Contains(tag, `type="radio"`)
		if isBox && !strings.Contains(tag, " checked") {
			continue
		}
		for _, pattern := range []*regexp.Regexp{valued, selected} {
			if found := pattern.FindStringSubmatch(tag); found != nil {
				value = found[1]
			}
		}
		values.Add(html.UnescapeString(named.FindStringSubmatch(tag)[1]), strings.ReplaceAll(html.UnescapeString(value), "\n", "\r\n"))
	}
	maps.Copy(values, changes)
	_, path, _ := strings.Cut(r.request, " ")
	return b.post(path, values)
}

func (r response) without(texts ...string) response {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			r.t.Errorf("%s shows %q", r.request, text)
		}
	}
	return r
}
