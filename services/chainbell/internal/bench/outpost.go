package bench

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// outpost drives Hookdeck's Outpost, on its default webhook format, through its public API. Each endpoint is a tenant
// with one destination. It is given the tenant, so it has no matching of addresses to do.
type outpost struct {
	*client
	url    string
	header http.Header
	// prefix keeps this bench's tenants apart from an earlier one's.
	prefix string
}

func (o *outpost) tenant(index int) string { return o.prefix + strconv.Itoa(index) }

func (*outpost) begin(context.Context, int) (int, error) { return 1, nil }

func (o *outpost) add(ctx context.Context, index int, url string, _ []int) (string, error) {
	tenant := o.url + "/api/v1/tenants/" + o.tenant(index)
	if err := o.call(ctx, http.MethodPut, tenant, o.header, []byte("{}"), nil); err != nil {
		return "", err
	}
	var destination struct {
		Credentials struct {
			Secret string `json:"secret"`
		} `json:"credentials"`
	}
	body := fmt.Appendf(nil, `{"type":"webhook","topics":["*"],"config":{"url":%q}}`, url)
	err := o.call(ctx, http.MethodPost, tenant+"/destinations", o.header, body, &destination)
	return destination.Credentials.Secret, err
}

func (o *outpost) publish(ctx context.Context, index int, record []byte) error {
	body := fmt.Appendf(nil, `{"tenant_id":%q,"topic":"transaction","eligible_for_retry":true,"data":%s}`, o.tenant(index), record)
	return o.call(ctx, http.MethodPost, o.url+"/api/v1/publish", o.header, body, nil)
}

func (*outpost) endBlock(context.Context, int) error { return nil }

func (*outpost) verify(header http.Header, body []byte, secret string) (string, bool) {
	return header.Get("X-Outpost-Event-Id"), strings.Contains(header.Get("X-Outpost-Signature"), sign(secret, "", body))
}

func (o *outpost) remove(ctx context.Context, index int) error {
	return o.call(ctx, http.MethodDelete, o.url+"/api/v1/tenants/"+o.tenant(index), o.header, nil, nil)
}

func sign(secret, prefix string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}
