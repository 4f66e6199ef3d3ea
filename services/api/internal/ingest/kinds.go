package ingest

import (
	"go.opentelemetry.io/otel/metric"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// kind is what differs between the kinds of record.
type kind struct {
	labels metric.MeasurementOption
	// syncs says that parse reads the catalog, which must then be up to date.
	syncs bool
	parse func(c *catalog.Catalog, raw []byte) (parsed, error)
	// find looks up the owner that ownerField names, and unknown is what to say if there is none.
	find                func(c *catalog.Catalog, id string) (owner, bool)
	ownerField, unknown string
	pack                func(records [][]byte) proto.Message
}

// parsed is a valid record.
type parsed struct {
	ownerID string
	tx      *record.Transaction
	head    *record.Head
}

// owner is the chain or the project that a record is for.
type owner struct{ subject, family string }

// doubt names what looks wrong in a record that is taken all the same.
func (p parsed) doubt(of owner, doubt func(error)) {
	if p.tx != nil {
		p.tx.Doubts(of.family, doubt)
	}
	if p.head != nil && p.head.OverstatesFinality() {
		doubt(record.Invalid("finalized_height", "is ignored, since it is above the head's own height of %d", p.head.Height))
	}
}

var (
	transactions = chainKind("transaction", "item.chain_gid", func(raw []byte) (parsed, error) {
		tx, err := record.ParseTransaction(raw)
		if err != nil {
			return parsed{}, err
		}
		return parsed{ownerID: tx.ChainGID, tx: tx}, nil
	}, func(raw []byte) *chainbellv1.ChainRecord {
		return &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: raw}}
	})

	heads = chainKind("head", "chain_gid", func(raw []byte) (parsed, error) {
		head, err := record.ParseHead(raw)
		if err != nil {
			return parsed{}, err
		}
		return parsed{ownerID: head.ChainGID, head: head}, nil
	}, func(raw []byte) *chainbellv1.ChainRecord {
		return &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Head{Head: raw}}
	})

	drops = chainKind("drop", "chain_gid", func(raw []byte) (parsed, error) {
		drop, err := record.ParseDrop(raw)
		if err != nil {
			return parsed{}, err
		}
		return parsed{ownerID: drop.ChainGID}, nil
	}, func(raw []byte) *chainbellv1.ChainRecord {
		return &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Drop{Drop: raw}}
	})

	outboundEvents = &kind{
		labels: telemetry.Labels("kind", "event"), ownerField: "projectId", unknown: "is not a known project",
		syncs: true,
		parse: func(c *catalog.Catalog, raw []byte) (parsed, error) {
			event, err := events.Parse(c.EventTypes, raw)
			if err != nil {
				return parsed{}, err
			}
			return parsed{ownerID: event.ProjectID}, nil
		},
		find: func(c *catalog.Catalog, id string) (owner, bool) {
			return owner{subject: broker.SubjectEvents}, c.Projects.Get(id) != nil
		},
		pack: func(records [][]byte) proto.Message { return &chainbellv1.Events{Events: records} },
	}

	accepted = telemetry.Counter(
		"chainbell.ingest.records",
		"Records accepted over HTTP.",
		transactions.labels,
		heads.labels,
		drops.labels,
		outboundEvents.labels,
	)
)

func chainKind(name, field string, parse func([]byte) (parsed, error), wrap func([]byte) *chainbellv1.ChainRecord) *kind {
	return &kind{
		labels: telemetry.Labels("kind", name), ownerField: field,
		parse:   func(_ *catalog.Catalog, raw []byte) (parsed, error) { return parse(raw) },
		unknown: "is not a known chain; add it with PUT /v1/ingest/blockchains/{gid}",
		find: func(c *catalog.Catalog, gid string) (owner, bool) {
			chain := c.Chain(gid)
			if chain != nil {
				return owner{broker.PrefixIngestChain + chain.GID, chain.Family}, true
			}
			return owner{}, false
		},
		pack: func(records [][]byte) proto.Message {
			message := &chainbellv1.ChainRecords{Records: make([]*chainbellv1.ChainRecord, len(records))}
			for i, raw := range records {
				message.Records[i] = wrap(raw)
			}
			return message
		},
	}
}
