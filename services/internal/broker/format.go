package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Format is the version of everything that Chainbell stores in the broker and the data directory.
	Format = 3
	// formatKey is where each stream's metadata holds it.
	formatKey = "chainbell.format"
)

// CheckFormat refuses what a later release stored.
func CheckFormat(what, stored string) error {
	version, err := strconv.Atoi(stored)
	if err != nil {
		return Permanent(fmt.Errorf("%s has the format %q, which no chainbell wrote: restore a backup", what, stored))
	}
	if version > Format {
		return Permanent(fmt.Errorf("%s has format %d, and this chainbell reads up to %d: run a newer release", what, version, Format))
	}
	return nil
}

// StoredFormat is the format of the installation, or 0 if there is none. It is read from the catalog, which an upgrade
// stamps last.
func (b *Broker) StoredFormat(ctx context.Context) (int, error) {
	stream, err := b.JS.Stream(ctx, StreamCatalog)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, b.Explain(err)
	}
	stored := stream.CachedInfo().Config
	return formatOf(stored), CheckFormat("the broker", stored.Metadata[formatKey])
}

// formatOf is 0 for a stream with no stamp.
func formatOf(cfg jetstream.StreamConfig) int {
	format, _ := strconv.Atoi(cfg.Metadata[formatKey])
	return format
}

// Format is that of the streams, which is an earlier one only after Attach.
func (b *Broker) Format() int { return b.format }

// FormatStamp is the metadata of a stream of a format.
func FormatStamp(format int) map[string]string {
	return map[string]string{formatKey: strconv.Itoa(format)}
}
