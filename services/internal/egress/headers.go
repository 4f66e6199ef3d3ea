package egress

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The limits of a channel's own headers.
const (
	MaxHeaders          = 20
	MaxHeaderNameBytes  = 128
	MaxHeaderValueBytes = 4096
)

// reserved are the headers that Chainbell sets, and those that steer HTTP itself.
var reserved = []string{
	"x-webhook-signature", "x-webhook-event", "x-webhook-version", "x-webhook-event-id", "x-webhook-delivery-id",
	"webhook-id", "webhook-timestamp", "webhook-signature", "traceparent", "tracestate",
	"content-type", "content-length", "content-encoding", "transfer-encoding", "host", "connection", "keep-alive",
	"te", "trailer", "upgrade", "expect", "proxy-authorization", "proxy-connection",
}

// CheckHeader refuses one of a channel's own headers, given all of them. Its errors never quote a value.
func CheckHeader(name string, headers map[string]string) error {
	value := headers[name]
	switch {
	case !httpguts.ValidHeaderFieldName(name) || len(name) > MaxHeaderNameBytes:
		return fmt.Errorf("is not a valid header name of up to %d bytes", MaxHeaderNameBytes)
	case slices.Contains(reserved, strings.ToLower(name)):
		return errors.New("is a header that Chainbell sets itself")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("must have no line break or control character in its value")
	case len(value) > MaxHeaderValueBytes:
		return fmt.Errorf("has a value past the limit of %d bytes", MaxHeaderValueBytes)
	}
	for other := range headers {
		if other != name && strings.EqualFold(other, name) {
			return fmt.Errorf("differs from %s only in case", other)
		}
	}
	return nil
}
