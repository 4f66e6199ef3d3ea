package txdata

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// PartsGrace keeps a record's parts for the facts and notifications that name it and are still on their way.
const PartsGrace = 2 * time.Hour

// MissingPartsError means that the parts of a record that is stored apart have not all been written. It is an
// ErrUnavailable, since they may yet come.
type MissingPartsError struct{ Key string }

func (e *MissingPartsError) Error() string { return "the history lacks parts of the record " + e.Key }
func (*MissingPartsError) Unwrap() error   { return sqldb.ErrUnavailable }

// Source is a record as a batch brings it.
type Source struct {
	*pb.Record
	// Digest tells it from the other records of its transaction.
	Digest int64
	// serial is 0 until it is known to be stored.
	serial int64
}

// NewSource works out a record's digest.
func NewSource(r *pb.Record) *Source {
	if batch.IsApart(r) {
		return &Source{Record: r, Digest: sqldb.Key(r.GetKey())}
	}
	return &Source{Record: r, Digest: int64(xxhash.Sum64(r.GetData()))}
}

// recordName names one of a transaction's records.
type recordName struct{ txidKey, digest int64 }

// RecordChanges gathers the records that one SQL transaction adds, and how the uses of the others change. Only retention
// deletes one, under every lock, so a writer may use any that it has found.
type RecordChanges struct {
	// known has the serials of transactions' records. There is no index of them: they are found through the transactions.
	known map[recordName]int64
	added []queries.AddRecordsParams
	uses  map[int64]int64
	compressor
}

// NewRecordChanges makes room for so many records.
func NewRecordChanges(size int) *RecordChanges {
	return &RecordChanges{known: make(map[recordName]int64, size), uses: make(map[int64]int64, size)}
}

// Know notes that one of a transaction's records is stored.
func (c *RecordChanges) Know(txidKey, digest, serial int64) {
	c.known[recordName{txidKey, digest}] = serial
}

// Keep returns a record's serial, and sees to it that the record is stored.
func (c *RecordChanges) Keep(ctx context.Context, t *sqldb.Tx, s *Source) (int64, error) {
	if s.serial != 0 {
		return s.serial, nil
	}
	serial, err := t.NewSerial(ctx)
	if err != nil {
		return 0, err
	}
	s.serial = serial
	c.added = append(c.added, queries.AddRecordsParams{
		Serial: serial, PartsKey: sqldb.Text(s.GetKey()), Size: int64(batch.RecordSize(s.Record)), Data: c.bytes(s.GetData()),
	})
	return serial, nil
}

// KeepOnce is Keep for a transaction's record, which may be stored already.
func (c *RecordChanges) KeepOnce(ctx context.Context, t *sqldb.Tx, txidKey int64, s *Source) (int64, error) {
	name := recordName{txidKey, s.Digest}
	s.serial = cmp.Or(s.serial, c.known[name])
	serial, err := c.Keep(ctx, t, s)
	c.known[name] = serial
	return serial, err
}

// Use counts more or fewer rows that point at a record. A serial of 0 is none.
func (c *RecordChanges) Use(serial, by int64) {
	if serial != 0 {
		c.uses[serial] += by
	}
}

// Store writes the changes, and forgets them.
func (c *RecordChanges) Store(ctx context.Context, t *sqldb.Tx) error {
	for i, row := range c.added {
		c.added[i].Uses = c.uses[row.Serial]
		delete(c.uses, row.Serial)
	}
	if err := sqldb.Insert(ctx, t.AddRecords, c.added); err != nil {
		return err
	}
	byChange := map[int64][]int64{}
	for serial, by := range c.uses {
		if by != 0 {
			byChange[by] = append(byChange[by], serial)
		}
	}
	for _, by := range slices.Sorted(maps.Keys(byChange)) {
		if err := t.CountRecordUses(ctx, by, byChange[by]); err != nil {
			return err
		}
	}
	c.added = c.added[:0]
	clear(c.uses)
	return nil
}

// LoadRecords returns records by serial. Those that are stored apart have only their key and size.
func LoadRecords(ctx context.Context, t *sqldb.Tx, serials []int64) (map[int64]*pb.Record, error) {
	rows, err := t.Records(ctx, serials)
	if err != nil {
		return nil, err
	}
	records := make(map[int64]*pb.Record, len(rows))
	for _, row := range rows {
		if row.PartsKey != "" {
			records[row.Serial] = &pb.Record{Key: row.PartsKey, Size: uint32(row.Size)}
			continue
		}
		data, err := Decompress(row.Data)
		if err != nil {
			return nil, err
		}
		records[row.Serial] = &pb.Record{Data: data}
	}
	return records, nil
}

// RecordBytes returns a record's bytes, wherever they are stored.
func RecordBytes(ctx context.Context, t *sqldb.Tx, r *pb.Record) ([]byte, error) {
	if r == nil {
		return nil, fmt.Errorf("%w: a record is missing", sqldb.ErrDamaged)
	}
	if !batch.IsApart(r) {
		return r.GetData(), nil
	}
	rows, err := t.RecordParts(ctx, sqldb.Text(r.GetKey()))
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || int64(len(rows)) != rows[0].Parts {
		return nil, &MissingPartsError{r.GetKey()}
	}
	whole := make([]byte, 0, min(batch.RecordSize(r), len(rows)*batch.MaxBytes))
	for _, row := range rows {
		data, err := Decompress(row.Data)
		if err != nil {
			return nil, err
		}
		whole = append(whole, data...)
	}
	return whole, nil
}

// WriteParts adds parts of records that are stored apart.
func WriteParts(ctx context.Context, t *sqldb.Tx, parts []*pb.RecordPart) error {
	var c compressor
	for _, part := range parts {
		if part.GetIndex() >= part.GetCount() {
			continue
		}
		err := t.AddRecordPart(ctx, queries.AddRecordPartParams{
			PartsKey: sqldb.Text(part.GetKey()), Part: int64(part.GetIndex()), Parts: int64(part.GetCount()),
			StoredAt: time.Now().UnixNano(), Data: c.bytes(part.GetData()),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
