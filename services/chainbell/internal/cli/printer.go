package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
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

// describe verifies a delivery, and returns a heading and its details.
func describe(body []byte, signature, secret string) ([]string, error) {
	// An outbound secret is bare base64.
	if !strings.HasPrefix(secret, "vilna_whsec_") {
		if err := webhook.VerifyOutbound(body, signature, secret); err != nil {
			return nil, err
		}
		event, err := webhook.ParseOutbound(body)
		lines := []string{event.EventType + " " + event.EntityID}
		t := event.Transaction
		if t != nil {
			lines = append(lines, fmt.Sprintf("%s of %s %s: %s", t.Type, t.Amount, t.AssetSymbol, t.Status))
		}
		return lines, err
	}
	if err := webhook.Verify(body, signature, secret, time.Now()); err != nil {
		return nil, err
	}
	n, err := webhook.ParseNotification(body)
	heading, where := "notification "+n.EventID, "in the mempool"
	if n.IsTest {
		heading = "test " + heading
	}
	block := n.Item.Details.Block
	if block != nil {
		where = fmt.Sprint("in block ", block.Height)
	}
	lines := []string{heading, n.Item.TxID + " on " + n.Item.ChainGID + ", " + where}
	for _, entry := range n.Item.Activity {
		amount := entry.Delta.Base + " base units of " + entry.AssetGID
		if entry.Delta.Formatted != "" {
			amount = entry.Delta.Formatted + " " + cmp.Or(n.References.Tokens[entry.AssetGID].Symbol, entry.AssetGID)
		}
		line := fmt.Sprintf("%-3s %s  %s  %s", entry.Direction, amount, entry.Address, n.References.Addresses[entry.Address])
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines, err
}
