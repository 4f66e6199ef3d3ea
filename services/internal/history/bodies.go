package history

import (
	"cmp"
	"context"
	"fmt"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// maxBodyInRow is the largest Body that each notification's row repeats. A larger one is stored once, as a record.
const maxBodyInRow = 1024

// body is a Body as a batch brings it, for all the notifications that share it.
type body struct {
	cut    *pb.Body
	record *txdata.Source
	// Once it is encoded it has one of these.
	inRow []byte
	own   *txdata.Source
}

// storedBody is the columns that give a notification its body.
type storedBody struct {
	recordSerial, bodySerial int64
	inRow                    string
}

// keep stores what the body needs, for one more notification, and returns that row's columns. transaction may be nil.
func (b *body) keep(
	ctx context.Context,
	t *sqldb.Tx,
	records *txdata.RecordChanges,
	transaction *revision,
) (recordSerial, bodySerial int64, err error) {
	if transaction != nil {
		recordSerial, err = records.KeepOnce(ctx, t, transaction.txidKey, b.record)
	} else {
		recordSerial, err = records.Keep(ctx, t, b.record)
	}
	if err != nil {
		return 0, 0, err
	}
	if b.inRow == nil {
		b.inRow, err = sqldb.AppendMessage([]byte{}, &pb.Body{Cuts: b.cut.GetCuts(), Text: b.cut.GetText()})
		if err != nil {
			return 0, 0, err
		}
		if len(b.inRow) > maxBodyInRow {
			b.own = &txdata.Source{Record: &pb.Record{Data: b.inRow}}
			b.inRow = []byte{}
		}
	}
	if b.own != nil {
		bodySerial, err = records.Keep(ctx, t, b.own)
	}
	records.Use(recordSerial, +1)
	records.Use(bodySerial, +1)
	return recordSerial, bodySerial, err
}

// bodyLoader reads notifications' bodies. Those that share a body or a record in the history get the same pointers.
type bodyLoader struct {
	records map[int64]*pb.Record
	bodies  map[storedBody]*batch.Body
}

func newBodyLoader() *bodyLoader {
	return &bodyLoader{map[int64]*pb.Record{}, map[storedBody]*batch.Body{}}
}

// load returns bodies by their notifications' serials.
func (l *bodyLoader) load(ctx context.Context, t *sqldb.Tx, serials []int64) (map[int64]*batch.Body, error) {
	rows, err := t.Bodies(ctx, serials)
	if err != nil {
		return nil, err
	}
	var wanted []int64
	for _, row := range rows {
		for _, serial := range []int64{row.RecordSerial, row.BodySerial} {
			if serial != 0 && l.records[serial] == nil {
				wanted = append(wanted, serial)
			}
		}
	}
	records, err := txdata.LoadRecords(ctx, t, wanted)
	if err != nil {
		return nil, err
	}
	for serial, record := range records {
		l.records[serial] = record
	}
	found := make(map[int64]*batch.Body, len(rows))
	for _, row := range rows {
		stored := storedBody{row.RecordSerial, row.BodySerial, string(row.Body)}
		if l.bodies[stored] == nil {
			l.bodies[stored], err = l.decode(stored)
			if err != nil {
				return nil, err
			}
		}
		found[row.Serial] = l.bodies[stored]
	}
	return found, nil
}

func (l *bodyLoader) decode(stored storedBody) (*batch.Body, error) {
	record, own := l.records[stored.recordSerial], l.records[stored.bodySerial]
	if record == nil || stored.bodySerial != 0 && own == nil {
		return nil, fmt.Errorf("%w: a notification's record is missing", sqldb.ErrDamaged)
	}
	encoded := []byte(stored.inRow)
	if own != nil {
		encoded = own.GetData()
	}
	var cut pb.Body
	err := sqldb.Decode(encoded, &cut)
	return &batch.Body{Record: record, Cuts: cut.GetCuts(), Text: cut.GetText()}, err
}

// Body returns the bulk of a notification that the history has given, as payload.Render takes it.
func (s *Store) Body(ctx context.Context, n Notification) (whole []byte, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		bodies, err := newBodyLoader().load(ctx, t, []int64{n.Serial})
		if err != nil || len(bodies) == 0 {
			return cmp.Or(err, sqldb.ErrNotFound)
		}
		record, err := txdata.RecordBytes(ctx, t, bodies[n.Serial].Record)
		if err == nil {
			whole = bodies[n.Serial].Bytes(record)
		}
		return err
	})
	return whole, err
}

// RecordPart returns a part of a record that is stored apart, or ErrNotFound.
func (s *Store) RecordPart(ctx context.Context, key string, index uint32) (part *pb.RecordPart, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.RecordPart(ctx, sqldb.Text(key), int64(index))
		if err != nil || len(rows) == 0 {
			return cmp.Or(err, sqldb.ErrNotFound)
		}
		data, err := txdata.Decompress(rows[0].Data)
		part = &pb.RecordPart{Key: key, Index: index, Count: uint32(rows[0].Parts), Data: data}
		return err
	})
	return part, err
}
