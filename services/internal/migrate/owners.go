package migrate

import (
	"context"
	"slices"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// ownerFinder names the owners of format 1's reports, which have none: the projects that track one of their addresses
// now, as in that format. There may be millions of addresses, so it loads them only when it meets such a report.
type ownerFinder struct {
	broker *broker.Broker
	box    *secret.Box
	mirror *catalog.Catalog
}

func (f *ownerFinder) find(ctx context.Context, tx *record.Transaction) (owners []*format2.Owner, err error) {
	if f.mirror == nil {
		f.mirror, err = catalog.Open(ctx, catalog.Config{Broker: f.broker, Box: f.box, WithAddresses: true, Logger: f.broker.Config.Logger})
		if err != nil {
			return nil, err
		}
	}
	for place, entry := range tx.Activity {
		for _, tracker := range f.mirror.Addresses.AppendTrackers(nil, entry.Address) {
			i := slices.IndexFunc(owners, func(o *format2.Owner) bool { return o.GetProjectId() == tracker.ProjectID })
			if i < 0 {
				i = len(owners)
				owners = append(owners, &format2.Owner{ProjectId: tracker.ProjectID})
			}
			owners[i].Entries = append(owners[i].Entries, uint32(place))
		}
	}
	return owners, nil
}

func (f *ownerFinder) close() {
	if f.mirror != nil {
		f.mirror.Close()
	}
}
