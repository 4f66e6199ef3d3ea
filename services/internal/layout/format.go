package layout

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// formatKey is where each stream's metadata holds the format.
const formatKey = "chainbell.format"

// CheckFormat refuses what a later release stored.
func CheckFormat(what, stored string) error {
	version, err := strconv.Atoi(stored)
	if err != nil {
		return broker.Permanent(fmt.Errorf("%s has the format %q, which no chainbell wrote: restore a backup", what, stored))
	}
	if version > broker.Format {
		return broker.Permanent(fmt.Errorf("%s has format %d, and this chainbell reads up to %d: run a newer release", what, version, broker.Format))
	}
	return nil
}

// StoredFormat is the format of the installation, or 0 if there is none. It is read from the catalog, which an upgrade
// stamps last.
func StoredFormat(ctx context.Context, b *broker.Broker) (int, error) {
	stream, err := b.JS.Stream(ctx, broker.StreamCatalog)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, Explain(b, err)
	}
	stored := stream.CachedInfo().Config
	return formatOf(stored), CheckFormat("the broker", stored.Metadata[formatKey])
}

// formatOf is 0 for a stream with no stamp.
func formatOf(cfg jetstream.StreamConfig) int {
	format, _ := strconv.Atoi(cfg.Metadata[formatKey])
	return format
}

// FormatStamp is the metadata of a stream of a format.
func FormatStamp(format int) map[string]string {
	return map[string]string{formatKey: strconv.Itoa(format)}
}

const restoringKey = "chainbell.restoring"

// RestoringStamp is the metadata of a catalog that a restore has yet to fill.
func RestoringStamp(format int) map[string]string {
	stamp := FormatStamp(format)
	stamp[restoringKey] = "true"
	return stamp
}
