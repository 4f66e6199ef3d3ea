package history

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// A deposit is worked out with the addresses that were the project's when a fact first named its own. So a row keeps
// each address's first and last fact, which come out the same in any order.

func namingAt(t *hpb.Transaction, place int) *hpb.Naming {
	return t.GetNamings()[min(place, len(t.GetNamings())-1)]
}

// withVersion returns a naming, which may be nil, once one more fact has named its address.
func withVersion(n *hpb.Naming, v *hpb.Version) *hpb.Naming {
	next := &hpb.Naming{
		FirstRevision: v.GetRevision(), RecordDigest: v.GetRecordDigest(),
		LastRevision: max(n.GetLastRevision(), v.GetRevision()), TrackedAt: n.GetTrackedAt(),
	}
	if n != nil && n.GetFirstRevision() <= v.GetRevision() {
		next.FirstRevision = n.GetFirstRevision()
		next.RecordDigest = n.GetRecordDigest()
	}
	return next
}

// mergeAddresses adds a version's addresses, which are sorted and distinct, and reports whether any was new.
func mergeAddresses(t *hpb.Transaction, named []string, v *hpb.Version) bool {
	before := len(t.GetAddresses())
	switch {
	case len(named) == 0:
		return false
	case before == 0:
		t.Addresses = named
		t.Namings = []*hpb.Naming{withVersion(nil, v)}
		return true
	case len(t.GetNamings()) == 1 && slices.Equal(t.GetAddresses(), named):
		t.Namings[0] = withVersion(t.GetNamings()[0], v)
		return false
	}
	byAddress := make(map[string]*hpb.Naming, before+len(named))
	for place, address := range t.GetAddresses() {
		byAddress[address] = proto.CloneOf(namingAt(t, place))
	}
	for _, address := range named {
		byAddress[address] = withVersion(byAddress[address], v)
	}
	t.Addresses = slices.Sorted(maps.Keys(byAddress))
	t.Namings = sqldb.Pluck(t.GetAddresses(), func(address string) *hpb.Naming { return byAddress[address] })
	return len(t.GetAddresses()) > before
}

// dateAddresses notes since when a row's addresses have been tracked, if its facts have differed.
func (w *factWriter) dateAddresses(r *revision) {
	if len(r.merged.GetNamings()) < 2 || len(r.facts) == 0 || w.tenants == nil {
		return
	}
	for place, naming := range r.merged.GetNamings() {
		at := w.tenants.TrackedAt(r.ProjectID, r.merged.GetAddresses()[place])
		if naming.GetTrackedAt() == 0 && !at.IsZero() {
			naming.TrackedAt = at.UnixNano()
		}
	}
}
