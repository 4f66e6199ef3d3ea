package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// chainbell drives an installation through its API. Each endpoint is a project with one channel and one subscription.
type chainbell struct {
	*client
	url         string
	credentials catalog.Credentials
	ingest      http.Header
	projects    []project
	// trigger is the subscriptions', as JSON.
	trigger string
}

type project struct{ id, key, channelID string }

// created is what the bench reads of any answer.
type created struct {
	Item struct {
		ID          string `json:"id"`
		BlockHeight int    `json:"block_height"`
		Buckets     []struct {
			Succeeded int `json:"succeeded"`
		} `json:"buckets"`
		Backlog struct {
			Pending int `json:"pending"`
		} `json:"backlog"`
	} `json:"item"`
	Accepted int    `json:"accepted"`
	Key      string `json:"key"`
	Secret   string `json:"webhook_secret"`
}

func (c *chainbell) api(ctx context.Context, key, method, path, body string) (answer created, err error) {
	err = c.call(ctx, method, c.url+"/v1"+path, jsonHeader("X-Api-Key", key), []byte(body), &answer)
	return answer, err
}

func (c *chainbell) begin(ctx context.Context, endpoints int) (firstHeight int, err error) {
	c.ingest = jsonHeader("X-Api-Key", c.credentials.IngestKey)
	c.projects = make([]project, endpoints)
	chain := fmt.Sprintf(`{"name":"bench","short_name":"bench","family":"evm","confirmation":{"after_blocks":%d}}`, confirmations)
	if _, err := c.api(ctx, c.credentials.IngestKey, http.MethodPut, "/ingest/blockchains/"+chainGID, chain); err != nil {
		return 0, err
	}
	tip, err := c.api(ctx, c.credentials.IngestKey, http.MethodGet, "/ingest/heads/"+chainGID, "")
	refusal := (statusError{})
	if errors.As(err, &refusal) && refusal.status == http.StatusNotFound {
		err = nil
	}
	return tip.Item.BlockHeight + 1, err
}

func (c *chainbell) add(ctx context.Context, index int, url string, addresses []int) (secret string, err error) {
	post := func(key, path, body string) (answer created) {
		if err == nil {
			answer, err = c.api(ctx, key, http.MethodPost, path, body)
		}
		return answer
	}
	p := &c.projects[index]
	p.id = post(
		c.credentials.ManagementKey,
		"/workspaces/"+c.credentials.WorkspaceID+"/projects",
		fmt.Sprintf(`{"name":"bench %d"}`, index),
	).Item.ID
	p.key = post(
		c.credentials.ManagementKey,
		"/projects/"+p.id+"/keys",
		`{"name":"bench","permissions":["api:channel:write","api:subscription:write","api:address:write","api:notification:read","api:notification:write"]}`,
	).Key
	channel := post(p.key, "/channels", fmt.Sprintf(`{"name":"bench","config":{"kind":"webhook","url":%q}}`, url))
	post(p.key, "/subscriptions", fmt.Sprintf(`{"name":"bench","channel_id":%q,"trigger":%s}`, channel.Item.ID, c.trigger))
	for p.channelID = channel.Item.ID; len(addresses) > 0; {
		count := min(len(addresses), record.MaxRecords)
		body := []byte(`{"items":[`)
		for _, n := range addresses[:count] {
			body = fmt.Appendf(body, `{"value":%q,"label":"customer %d"},`, address(n), n)
		}
		post(p.key, "/addresses/actions/import", string(body[:len(body)-1])+"]}")
		addresses = addresses[count:]
	}
	return channel.Secret, err
}

func (c *chainbell) publish(ctx context.Context, _ int, records []byte) error {
	return c.call(ctx, http.MethodPost, c.url+"/v1/ingest/transactions", c.ingest, records, nil)
}

func (c *chainbell) endBlock(ctx context.Context, height int) error {
	return c.call(ctx, http.MethodPost, c.url+"/v1/ingest/heads", c.ingest, head(height), nil)
}

func (*chainbell) verify(header http.Header, body []byte, secret string) (string, bool) {
	return header.Get("X-Webhook-Event-Id"), webhook.Verify(body, header.Get("X-Webhook-Signature"), secret, time.Now()) == nil
}

// awaitHistory returns once each project's history shows as many successful attempts as wanted, and nothing pending.
func (c *chainbell) awaitHistory(ctx context.Context, wanted []int) error {
	began := time.Now()
	return each(ctx, 4, len(wanted), func(ctx context.Context, i int, _ *[]byte) error {
		for {
			stats, err := c.api(ctx, c.projects[i].key, http.MethodGet, "/stats?step=86400", "")
			got := 0
			for _, bucket := range stats.Item.Buckets {
				got += bucket.Succeeded
			}
			if err != nil || got >= wanted[i] && stats.Item.Backlog.Pending == 0 {
				return err
			}
			if time.Since(began) > 5*stallTimeout || !broker.Sleep(ctx, 50*time.Millisecond) {
				return fmt.Errorf("the history has %d of a project's %d deliveries", got, wanted[i])
			}
		}
	})
}

func (c *chainbell) remove(ctx context.Context, index int) error {
	if c.projects[index].id == "" {
		return nil
	}
	return c.call(
		ctx,
		http.MethodDelete,
		c.url+"/v1/projects/"+c.projects[index].id,
		jsonHeader("X-Api-Key", c.credentials.ManagementKey),
		nil,
		nil,
	)
}
