package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// RescanTurn is a share of a project's rescan: one txid, or a short range of heights with both ends included.
// It is the claimer's for 20 seconds from the claim or its last records. After that any indexer may claim it, and doing it twice is harmless.
type RescanTurn struct {
	ID         string  `json:"id"`
	ChainGID   string  `json:"chain_gid"`
	TxID       string  `json:"txid"`
	FromHeight *uint64 `json:"from_height"`
	ToHeight   *uint64 `json:"to_height"`
}

// RescanProgress ends a turn, which may be cut short.
type RescanProgress struct {
	FromHeight *uint64 `json:"from_height,omitempty"` // as claimed
	NextHeight *uint64 `json:"next_height,omitempty"` // the first that was not read
	Found      int     `json:"found"`
	// Waiting gives the turn back to be offered again, and Error fails the rescan. The project sees both texts.
	Waiting string `json:"waiting,omitempty"`
	Error   string `json:"error,omitempty"`
}

// ClaimRescan returns the next turn of a chain's rescans, or nil if there is none.
func (c *Client) ClaimRescan(ctx context.Context, chainGID string) (*RescanTurn, error) {
	answer, err := c.post(ctx, "rescans/actions/claim", chainField{chainGID})
	if err != nil {
		return nil, err
	}
	var wrapper struct {
		Item *RescanTurn `json:"item"`
	}
	if err := json.Unmarshal(answer, &wrapper); err != nil {
		return nil, fmt.Errorf("ingest: read a rescan's turn: %w", err)
	}
	return wrapper.Item, nil
}

// PublishRescan offers transactions to one rescan, and returns how many it was after. It sends as [Publisher.Publish]
// does. An [*Error] with status 404 or 409 says that the rescan is over.
func (c *Client) PublishRescan(ctx context.Context, id string, records ...Record) (found int, err error) {
	t := &rescanTransport{httpTransport: c.api, prefix: "rescans/" + url.PathEscape(id) + "/"}
	err = (&Publisher{transport: t, retryFor: c.retryFor}).Publish(ctx, records...)
	return t.found, err
}

// EndRescanTurn reports how far a turn got. Repeating it is safe.
func (c *Client) EndRescanTurn(ctx context.Context, id string, progress RescanProgress) error {
	_, err := c.post(ctx, "rescans/"+url.PathEscape(id)+"/progress", progress)
	return err
}

func (c *Client) post(ctx context.Context, route string, v any) ([]byte, error) {
	body, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("ingest: encode the request to %s: %w", route, err)
	}
	return c.request(ctx, http.MethodPost, route, body, nil)
}

type rescanTransport struct {
	*httpTransport
	prefix string
	found  int
}

func (t *rescanTransport) send(ctx context.Context, route string, batch []encoded) error {
	r, err := t.post(ctx, t.prefix+route, batch)
	t.found += r.Found
	return err
}
