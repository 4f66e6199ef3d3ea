package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// stallTimeout is how long the bench waits for any sign of progress.
const stallTimeout = time.Minute

// client is lean, since it shares the machine with what it measures.
type client struct {
	transport *http.Transport
	// pushedBack counts the answers 429 and 503.
	pushedBack atomic.Int64
}

func newClient() *client {
	return &client{transport: &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true, WriteBufferSize: 8 << 10}}
}

// statusError is an answer that is not a success.
type statusError struct {
	status int
	text   string
}

func (e statusError) Error() string { return e.text }

// call sends a request, again while it is pushed back, and decodes the answer if there is somewhere to put it.
func (c *client) call(ctx context.Context, method, url string, header http.Header, body []byte, into any) error {
	for began := time.Now(); ; {
		req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header = header
		res, err := c.transport.RoundTrip(req)
		if err != nil {
			return fmt.Errorf("%s %s: %w", method, req.URL.Path, err)
		}
		answer, err := io.ReadAll(res.Body)
		res.Body.Close()
		busy := res.StatusCode == http.StatusTooManyRequests || res.StatusCode == http.StatusServiceUnavailable
		switch {
		case err != nil:
			return fmt.Errorf("%s %s: %w", method, req.URL.Path, err)
		case busy && time.Since(began) < stallTimeout:
			c.pushedBack.Add(1)
			broker.Sleep(ctx, 250*time.Millisecond)
		case res.StatusCode/100 != 2:
			return statusError{res.StatusCode, fmt.Sprintf("%s %s answered %d: %.500s", method, req.URL.Path, res.StatusCode, answer)}
		case into != nil:
			return json.Unmarshal(answer, into)
		default:
			return nil
		}
	}
}

func jsonHeader(name, value string) http.Header {
	return http.Header{"Content-Type": {"application/json"}, name: {value}}
}

// each calls do for 0 to count-1, in order, from several goroutines. Each has a buffer of its own to use.
func each(ctx context.Context, workers, count int, do func(ctx context.Context, i int, buffer *[]byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range workers {
		group.Go(func() error {
			var buffer []byte
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				if err := do(ctx, i, &buffer); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
