package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/request"
)

// cachedBytes bounds the large records that a dispatcher keeps.
const cachedBytes = 64 << 20

var errRecordLost = errors.New("the notification's record is no longer stored")

// records reads the records that are stored apart from their batches, and keeps the latest. Their parts are recorded and
// trimmed as batches are, so one that has left the broker is in the history.
type records struct {
	broker  *broker.Broker
	loading singleflight.Group

	mu     sync.Mutex
	cached *simplelru.LRU[string, []byte]
	bytes  int
}

func newRecords(b *broker.Broker) *records {
	r := &records{broker: b}
	// It fails only for a size below 1.
	r.cached, _ = simplelru.NewLRU(cachedBytes/batch.MaxRecord, func(_ string, data []byte) { r.bytes -= len(data) })
	return r
}

// read returns the bytes of a body's record, wherever they are.
func (r *records) read(ctx context.Context, body *batch.Body) ([]byte, error) {
	record := body.Record
	if !batch.IsApart(record) {
		return record.GetData(), nil
	}
	data, err, _ := r.loading.Do(record.GetKey(), func() (any, error) {
		r.mu.Lock()
		data, ok := r.cached.Get(record.GetKey())
		r.mu.Unlock()
		if ok {
			return data, nil
		}
		data, err := r.load(ctx, record)
		if err == nil {
			r.keep(record.GetKey(), data)
		}
		return data, err
	})
	// Cuts were checked against the size that the batch gave.
	if err == nil && len(body.Cuts) > 0 && len(data.([]byte)) != batch.RecordSize(record) {
		err = errRecordLost
	}
	return data.([]byte), err
}

func (r *records) keep(key string, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cached.Add(key, data)
	r.bytes += len(data)
	for r.bytes > cachedBytes {
		r.cached.RemoveOldest()
	}
}

func (r *records) load(ctx context.Context, record *pb.Record) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var data []byte
	for index, count := uint32(0), uint32(1); index < count; index++ {
		part, err := r.loadPart(ctx, record.GetKey(), index)
		if err != nil {
			return nil, fmt.Errorf("read a notification's record: %w", err)
		}
		count = part.GetCount()
		if count == 0 {
			return nil, errRecordLost
		}
		data = append(data, part.GetData()...)
	}
	return data, nil
}

func (r *records) loadPart(ctx context.Context, key string, index uint32) (*pb.RecordPart, error) {
	part, err := r.broker.RecordPart(ctx, key, index)
	if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return part, err
	}
	part = new(pb.RecordPart)
	return part, request.AskRecorder(ctx, r.broker, broker.SubjectPart, &pb.RecordPart{Key: key, Index: index}, part)
}
