package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const maxDeliveryBytes = 8 << 20

// printer verifies deliveries of either contract, and prints them.
type printer struct {
	*call
	secret string
	stop   context.CancelCauseFunc

	mu sync.Mutex
	// left counts down to the end. It starts at 0 if there is none.
	left     int
	finished bool
}

// printerError tells a fault from the signal or the count that ends a listener.
type printerError struct{ error }

func (p *printer) fail(err error) { p.stop(printerError{err}) }

func (p *printer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "This is `chainbell listen`. It takes only webhooks.", http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDeliveryBytes))
	var lines []string
	if err == nil {
		lines, err = describe(body, r.Header.Get("X-Webhook-Signature"), p.secret)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		p.note("Refused a request: %v", err)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case p.finished:
		// What isn't printed must not count as delivered.
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		if err := p.print(body, lines); err != nil {
			p.fail(err)
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		p.left--
		if p.left == 0 {
			p.finished = true
			p.stop(nil)
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (p *printer) print(body []byte, lines []string) error {
	if p.asJSON {
		return printJSON(p.cmd.OutOrStdout(), json.RawMessage(body), "")
	}
	for i, line := range lines {
		lines[i] = printable(line)
	}
	_, err := fmt.Fprintf(p.cmd.OutOrStdout(), "%s verified %s\n", time.Now().Format(time.TimeOnly), strings.Join(lines, "\n  "))
	return err
}
