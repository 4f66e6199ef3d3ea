package broker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// listing is the broker's answer to a request for streams or consumers.
type listing struct {
	Streams   []*jetstream.StreamInfo
	Consumers []*jetstream.ConsumerInfo
	// Missing names those on a server that is lost, for which the cluster has waited 4 seconds.
	Missing []string
}

type listingPage struct {
	listing
	Total, Limit int
	Error        *jetstream.APIError
}

// list asks for each page once. The client's own lists take what is missing from a page for a further one, and ask for
// that until their time is up, so they fail for minutes after a server is lost.
func (b *Broker) list(ctx context.Context, request string) (all listing, err error) {
	for offset := 0; ; {
		page, err := b.listPage(ctx, request, offset)
		if err != nil {
			return listing{}, err
		}
		all.Streams = append(all.Streams, page.Streams...)
		all.Consumers = append(all.Consumers, page.Consumers...)
		all.Missing = append(all.Missing, page.Missing...)
		offset += page.Limit
		if offset >= page.Total || page.Limit == 0 {
			return all, nil
		}
	}
}

func (b *Broker) listPage(ctx context.Context, request string, offset int) (page listingPage, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	answer, err := b.Conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+request, fmt.Appendf(nil, `{"offset":%d}`, offset))
	if err != nil {
		return page, err
	}
	if err := json.Unmarshal(answer.Data, &page); err != nil || page.Error == nil {
		return page, err
	}
	return page, page.Error
}

// ListConsumers returns a stream's consumers, but for those on a server that is lost.
func (b *Broker) ListConsumers(ctx context.Context, stream string) ([]*jetstream.ConsumerInfo, error) {
	listed, err := b.list(ctx, "CONSUMER.LIST."+stream)
	return listed.Consumers, err
}
