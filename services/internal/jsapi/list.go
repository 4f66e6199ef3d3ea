package jsapi

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Listing is the broker's answer to a request for streams or consumers.
type Listing struct {
	Streams   []*jetstream.StreamInfo
	Consumers []*jetstream.ConsumerInfo
	// Missing names those on a server that is lost, for which the cluster has waited 4 seconds.
	Missing []string
}

type listingPage struct {
	Listing
	Total, Limit int
	Error        *jetstream.APIError
}

// List asks for each page once. The client's own lists take what is missing from a page for a further one, and ask for
// that until their time is up, so they fail for minutes after a server is lost.
func List(ctx context.Context, b *broker.Broker, request string) (all Listing, err error) {
	for offset := 0; ; {
		page, err := listPage(ctx, b, request, offset)
		if err != nil {
			return Listing{}, err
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

func listPage(ctx context.Context, b *broker.Broker, request string, offset int) (page listingPage, err error) {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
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
func ListConsumers(ctx context.Context, b *broker.Broker, stream string) ([]*jetstream.ConsumerInfo, error) {
	listed, err := List(ctx, b, "CONSUMER.LIST."+stream)
	return listed.Consumers, err
}
