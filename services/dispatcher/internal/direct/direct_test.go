//go:build unix

package direct

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	okReply     = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	failedReply = "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n"
)

// endpoint answers with whatever bytes its script writes.
type endpoint struct {
	*Destination
	url         *url.URL
	transport   *http.Transport
	connections atomic.Int64
}

// script is given each request with its number, counted from 1.
type script func(n int64, req *http.Request, c net.Conn)

func listen(t *testing.T, scheme, path string, answer script) *endpoint {
	t.Helper()
	// The server only lends its listener and its certificate.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if scheme == "https" {
		listener = tls.NewListener(listener, lender.TLS)
	}
	e := &endpoint{transport: &http.Transport{
		DialContext: new(net.Dialer).DialContext, TLSClientConfig: lender.Client().Transport.(*http.Transport).TLSClientConfig,
		MaxResponseHeaderBytes: 8 << 10, DisableCompression: true,
	}}
	if e.url, err = url.Parse(scheme + "://" + listener.Addr().String() + path); err != nil {
		t.Fatal(err)
	}
	e.Destination = new(Pool).To(e.url, listener.Addr().(*net.TCPAddr).Port, e.transport)
	t.Cleanup(func() {
		listener.Close()
		e.pool.CloseIdle(0)
		e.transport.CloseIdleConnections()
	})
	var requests atomic.Int64
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			e.connections.Add(1)
			go func() {
				defer c.Close()
				in := bufio.NewReader(c)
				for req, err := http.ReadRequest(in); err == nil; req, err = http.ReadRequest(in) {
					body, _ := io.ReadAll(req.Body)
					req.Body = io.NopCloser(strings.NewReader(string(body)))
					answer(requests.Add(1), req, c)
				}
			}()
		}
	}()
	return e
}

func say(c net.Conn, text string) { _, _ = io.WriteString(c, text) }

// told is a reply's status and body, or "error".
func told(res *http.Response, err error) string {
	if err != nil {
		return "error"
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		body = append(body, " (cut)"...)
	}
	return strings.TrimSpace(fmt.Sprint(res.StatusCode, " ", string(body)))
}

func (e *endpoint) post(ctx context.Context) (*http.Response, error) {
	return e.Post(ctx, []Field{{"User-Agent", "test"}, {"X-Name", "ü: 1"}}, [][]byte{[]byte(`{"a":`), nil, []byte("1}")})
}

func (e *endpoint) tell(ctx context.Context) string { return told(e.post(ctx)) }

func (e *endpoint) tellByTransport(ctx context.Context) string {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), strings.NewReader(`{"a":1}`))
	req.Header = http.Header{"User-Agent": {"test"}, "X-Name": {"ü: 1"}}
	return told(e.transport.RoundTrip(req))
}

func onBothSchemes(t *testing.T, name string, test func(t *testing.T, scheme string)) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(name+"/"+scheme, func(t *testing.T) { test(t, scheme) })
	}
}

func TestARequestIsWhatTheTransportWouldSend(t *testing.T) {
	for _, path := range []string{"", "/a b/ü", "/a%2Fb?x=%0d%0a&y#part", "//a?", "?q"} {
		e := listen(t, "http", path, func(_ int64, req *http.Request, c net.Conn) {
			dump, _ := httputil.DumpRequest(req, true)
			say(c, fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(dump), dump))
		})
		if got, want := e.tell(t.Context()), e.tellByTransport(t.Context()); got != want || !strings.HasSuffix(got, `{"a":1}`) {
			t.Errorf("to %q it sent\n%s\nand the transport\n%s", path, got, want)
		}
	}
}

func TestRepliesReadAsTheyDoThroughTheTransport(t *testing.T) {
	for name, tc := range map[string]struct {
		reply, want   string
		closes, keeps bool
	}{
		"a length":              {reply: okReply, want: "200 ok", keeps: true},
		"no body":               {reply: "HTTP/1.1 204 No Content\r\n\r\n", want: "204", keeps: true},
		"chunks and a trailer":  {reply: "HTTP/1.1 202 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\nA: b\r\n\r\n", want: "202 ok", keeps: true},
		"interim replies":       {reply: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nA: b\r\n\r\n" + failedReply, want: "500", keeps: true},
		"a body past the limit": {reply: "HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n" + strings.Repeat("x", 9000), want: "200 " + strings.Repeat("x", 9000), keeps: true},
		"a wish to close":       {reply: "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", want: "200"},
		"HTTP/1.0":              {reply: "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", want: "200"},
		"another protocol":      {reply: "HTTP/1.1 101 Switching Protocols\r\n\r\n", want: "101"},
		"a body to the end":     {reply: "HTTP/1.1 200 OK\r\n\r\nok", closes: true, want: "200 ok"},
		"a short body":          {reply: "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok", closes: true, want: "200 ok (cut)"},
		"a long body":           {reply: okReply + "ay", want: "200 ok"},
		"two replies at once":   {reply: failedReply + okReply, want: "500"},
		"half a head":           {reply: "HTTP/1.1 200 OK\r\nA: b", closes: true, want: "error"},
		"nothing":               {closes: true, want: "error"},
		"not HTTP":              {reply: "220 mail\r\n", want: "error"},
		"endless headers":       {reply: "HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", 3000), want: "error"},
		"endless interims":      {reply: strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 1000), want: "error"},
	} {
		onBothSchemes(t, name, func(t *testing.T, scheme string) {
			e := listen(t, scheme, "/", func(_ int64, _ *http.Request, c net.Conn) {
				if say(c, tc.reply); tc.closes {
					c.Close()
				}
			})
			for range 2 {
				if got := e.tell(t.Context()); got != tc.want {
					t.Errorf("got %.50q, want %.50q", got, tc.want)
				}
			}
			if kept := e.connections.Load() == 1; kept != tc.keeps {
				t.Errorf("two requests took %d connections", e.connections.Load())
			}
			if got := e.tellByTransport(t.Context()); got != tc.want {
				t.Errorf("the transport got %.50q", got)
			}
		})
	}
}

// Taken for the next request's answer, a stray 200 would mark a refused notification as delivered.
func TestWhatComesWhileIdleAnswersNoRequest(t *testing.T) {
	for name, act := range map[string]func(net.Conn){
		"a second reply": func(c net.Conn) { say(c, okReply) },
		"a 408":          func(c net.Conn) { say(c, "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n") },
		"the end":        func(c net.Conn) { c.Close() },
	} {
		onBothSchemes(t, name, func(t *testing.T, scheme string) {
			conns := make(chan net.Conn, 2)
			e := listen(t, scheme, "/", func(_ int64, _ *http.Request, c net.Conn) {
				conns <- c
				say(c, failedReply)
			})
			first := e.tell(t.Context())
			act(<-conns)
			awaitReadable(t, e.pool.idle[e.peer][0])
			if second := e.tell(t.Context()); first != "500" || second != "500" {
				t.Errorf("got %q and %q from an endpoint that refuses both", first, second)
			}
		})
	}
}

func awaitReadable(t *testing.T, c *conn) {
	t.Helper()
	raw, err := c.socket.Conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = raw.Read(func(fd uintptr) bool {
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			return !errors.Is(err, syscall.EAGAIN)
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyASilentEndOfAnIdleConnectionIsErrClosedIdle(t *testing.T) {
	for name, tc := range map[string]struct {
		failing int64
		reply   string
		want    bool
	}{
		"idle and silent": {2, "", true}, "idle, with a byte of reply": {2, "H", false}, "new and silent": {1, "", false},
	} {
		onBothSchemes(t, name, func(t *testing.T, scheme string) {
			e := listen(t, scheme, "/", func(n int64, _ *http.Request, c net.Conn) {
				if n < tc.failing {
					say(c, okReply)
					return
				}
				say(c, tc.reply)
				c.Close()
			})
			for range tc.failing - 1 {
				e.tell(t.Context())
			}
			if _, err := e.post(t.Context()); err == nil || errors.Is(err, ErrClosedIdle) != tc.want { //nolint:bodyclose // There is none.
				t.Errorf("got the error %v", err)
			}
		})
	}
}

func TestALateReplyToAnAbandonedRequestAnswersNoOther(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"
	cause := errors.New("given up")
	for name, abandon := range map[string]func(*testing.T, *http.Response, context.CancelCauseFunc){
		"before the reply": nil,
		"in its body": func(t *testing.T, res *http.Response, cancel context.CancelCauseFunc) {
			if cancel(cause); told(res, nil) != "200  (cut)" {
				t.Error("the body did not end with its context")
			}
		},
		"with its body unread": func(_ *testing.T, res *http.Response, _ context.CancelCauseFunc) { res.Body.Close() },
	} {
		onBothSchemes(t, name, func(t *testing.T, scheme string) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			e := listen(t, scheme, "/", func(n int64, _ *http.Request, c net.Conn) {
				switch {
				case n != 2:
					say(c, failedReply)
				case abandon == nil:
					cancel(cause)
				default:
					say(c, head)
				}
			})
			e.tell(t.Context())
			if res, err := e.post(ctx); err == nil { //nolint:bodyclose // abandon closes it.
				abandon(t, res, cancel)
			} else if abandon != nil || !errors.Is(err, cause) {
				t.Errorf("got the error %v", err)
			}
			if got := e.tell(t.Context()); got != "500" || e.connections.Load() != 2 {
				t.Errorf("the next request got %q, with %d connections in all", got, e.connections.Load())
			}
		})
	}
}

func TestAConnectionServesOnlyItsOwnTLSSettings(t *testing.T) {
	e := listen(t, "https", "/", func(_ int64, _ *http.Request, c net.Conn) { say(c, okReply) })
	if got := e.tell(t.Context()); got != "200 ok" {
		t.Fatal(got)
	}
	distrusting := e.pool.To(e.url, e.peer.port, &http.Transport{DialContext: e.transport.DialContext})
	_, err := distrusting.Post(t.Context(), nil, nil) //nolint:bodyclose // There is none.
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("without the endpoint's authority, got the error %v", err)
	}
}

func TestUnusualRequestsAreLeftToTheTransport(t *testing.T) {
	for name, tc := range map[string]struct {
		url, value string
		size       int
		proxy      func(*http.Request) (*url.URL, error)
		want       bool
	}{
		"the usual":             {size: 8 << 10, want: true},
		"an IPv6 address":       {url: "http://[::1]:8080/", want: true},
		"a large body":          {size: maxRequest},
		"large headers":         {value: strings.Repeat("x", maxRequest)},
		"a line break":          {value: "a\r\nX-Other: b"},
		"a proxy":               {proxy: http.ProxyURL(&url.URL{})},
		"an international name": {url: "https://bücher.example/"},
		"a zone":                {url: "http://[fe80::1%25lo]/"},
	} {
		u, err := url.Parse(cmp.Or(tc.url, "https://example.com/"))
		if err != nil {
			t.Fatal(err)
		}
		if got := new(Pool).To(u, 443, &http.Transport{Proxy: tc.proxy}).Takes([]Field{{"A", tc.value}}, tc.size); got != tc.want {
			t.Errorf("%s: taken is %t", name, got)
		}
	}
}

type countedConn struct {
	net.Conn
	closed *int
}

func (c countedConn) Close() error {
	*c.closed++
	return nil
}

func TestAFullPoolMakesRoomAndOldConnectionsClose(t *testing.T) {
	var pool Pool
	var closed int
	put := func(host string) {
		pool.put(&conn{peer: peer{host: host}, socket: &socket{Conn: countedConn{closed: &closed}}})
	}
	for i := range maxIdle + 9 {
		put(fmt.Sprint(i % 1000))
	}
	put("newcomer")
	if kept := pool.idle[peer{host: "newcomer"}]; closed != 10 || len(kept) != 1 {
		t.Fatalf("%d were closed, and %d of the newcomer's kept", closed, len(kept))
	}
	pool.idle[peer{host: "newcomer"}][0].idleSince = time.Now().Add(-2 * time.Hour)
	if pool.CloseIdle(time.Hour); closed != 11 {
		t.Errorf("%d were closed, want one more", closed)
	}
	if pool.CloseIdle(0); closed != maxIdle+10 || len(pool.idle) != 0 || pool.count != 0 {
		t.Errorf("%d were closed, and %d of %d peers are left", closed, pool.count, len(pool.idle))
	}
}
