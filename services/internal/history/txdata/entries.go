package txdata

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	// MaxKeptActivity is the most entries whose content a transaction's row repeats, to spare an export reading records.
	MaxKeptActivity = 16
	// MaxParsedEntries bounds the memory of a search, and maxParsedBytes that of a parser.
	MaxParsedEntries = 100_000
	// A correction has two records of the largest size compared.
	maxParsedBytes = 2*record.MaxTransactionBytes + 1<<20
)

// DirectionBits are those of Entries.directions.
var DirectionBits = map[string]int64{"in": 1, "out": 2}

// ActivityKey is an entry's key in the index of activity.
func ActivityKey(projectID, addressOrAsset, direction string) int64 {
	return sqldb.Key(projectID, addressOrAsset, direction)
}

// DescribeEntries sums up a project's entries. activity holds what is at each of the places.
func DescribeEntries(projectID string, places []uint32, activity []*pb.Entry) *hpb.Entries {
	e := &hpb.Entries{Places: places}
	if len(activity) <= MaxKeptActivity {
		e.Activity = activity
	}
	var digest xxhash.Digest
	digest.Reset()
	last := &pb.Entry{}
	for _, a := range activity {
		for _, part := range [...]string{a.GetAddress(), a.GetAssetGid(), a.GetDirection(), a.GetAmount(), a.GetKind()} {
			_, _ = digest.WriteString(part)
			_, _ = digest.WriteString("\xff")
		}
		// Many entries in a row share an address or an asset.
		isNewDirection := a.GetDirection() != last.GetDirection()
		if isNewDirection || a.GetAddress() != last.GetAddress() {
			e.Keys = append(e.Keys, ActivityKey(projectID, a.GetAddress(), a.GetDirection()))
		}
		if isNewDirection || a.GetAssetGid() != last.GetAssetGid() {
			e.Keys = append(e.Keys, ActivityKey(projectID, a.GetAssetGid(), a.GetDirection()))
		}
		e.Directions |= DirectionBits[a.GetDirection()]
		last = a
	}
	slices.Sort(e.Keys)
	e.Keys = slices.Compact(e.Keys)
	e.Digest = int64(digest.Sum64())
	return e
}

// AddressesOf returns the entries' addresses, sorted and distinct.
func AddressesOf(activity []*pb.Entry) []string {
	addresses := slices.Compact(sqldb.Pluck(activity, (*pb.Entry).GetAddress))
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// EntriesOn selects from all of a record's activity the entries on some addresses, which are sorted.
func EntriesOn(all []*pb.Entry, addresses []string) (places []uint32, activity []*pb.Entry) {
	for place, entry := range all {
		if _, found := slices.BinarySearch(addresses, entry.GetAddress()); found {
			places = append(places, uint32(place))
			activity = append(activity, entry)
		}
	}
	return places, activity
}

// EntriesAt selects from all of a record's activity the entries at some places.
func EntriesAt(all []*pb.Entry, places []uint32) ([]*pb.Entry, error) {
	activity := make([]*pb.Entry, len(places))
	for i, place := range places {
		if int(place) >= len(all) {
			return nil, fmt.Errorf("%w: a record lacks the activity entry %d", sqldb.ErrDamaged, place)
		}
		activity[i] = all[place]
	}
	return activity, nil
}

// Parser reads records, once for all the projects that ask, one after another. The zero value is ready.
type Parser struct {
	parsed map[recordName]*parsedRecord
	bytes  int
}

type parsedRecord struct {
	*record.Transaction
	entries []*pb.Entry
}

// Parse reads a version's record. given may be nil for a record that is stored.
func (p *Parser) Parse(
	ctx context.Context,
	t *sqldb.Tx,
	txid string,
	v *hpb.Version,
	given *pb.Record,
) (*parsedRecord, error) {
	name := recordName{sqldb.Key(txid), v.GetRecordDigest()}
	if known, ok := p.parsed[name]; ok {
		return known, nil
	}
	if given == nil {
		stored, err := LoadRecords(ctx, t, []int64{v.GetRecordSerial()})
		if err != nil {
			return nil, err
		}
		given = stored[v.GetRecordSerial()]
	}
	raw, err := RecordBytes(ctx, t, given)
	if err != nil {
		return nil, err
	}
	transaction, err := record.ParseStored(raw)
	if err != nil {
		// Not wrapped, or the API would tell it as its caller's mistake.
		return nil, fmt.Errorf("%w: the record of %s is unreadable: %s", sqldb.ErrDamaged, txid, err.Error())
	}
	if p.parsed == nil || p.bytes+len(raw) > maxParsedBytes {
		*p = Parser{parsed: map[recordName]*parsedRecord{}}
	}
	p.parsed[name] = &parsedRecord{Transaction: transaction}
	p.bytes += len(raw)
	return p.parsed[name], nil
}

// Activity returns all of a record's entries.
func (p *Parser) Activity(
	ctx context.Context,
	t *sqldb.Tx,
	txid string,
	v *hpb.Version,
	given *pb.Record,
) ([]*pb.Entry, error) {
	parsed, err := p.Parse(ctx, t, txid, v, given)
	if err != nil {
		return nil, err
	}
	if parsed.entries == nil {
		places := make([]uint32, len(parsed.Activity))
		for i := range places {
			places[i] = uint32(i)
		}
		parsed.entries, _ = parsed.Entries(places) // They are its own places.
	}
	return parsed.entries, nil
}

// OwnActivity returns a row's entries on its project's addresses. It reads the record only if the row lacks them.
func (p *Parser) OwnActivity(ctx context.Context, t *sqldb.Tx, txid string, facts *hpb.Transaction) ([]*pb.Entry, error) {
	entries := facts.GetEntries()
	if len(entries.GetActivity()) == len(entries.GetPlaces()) {
		return entries.GetActivity(), nil
	}
	all, err := p.Activity(ctx, t, txid, facts.GetVersions()[facts.GetShown()], nil)
	if err != nil {
		return nil, err
	}
	return EntriesAt(all, entries.GetPlaces())
}
