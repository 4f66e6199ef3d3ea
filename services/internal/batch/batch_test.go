package batch

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

func deliveryOf(body *Body) Delivery {
	id := uuid.NewString()
	return First(&pb.Notification{Id: id, ProjectId: id, ChannelId: id, Content: &pb.Notification_Event{Event: &pb.EventContent{}}}, body)
}

func TestABodyIsCutFromItsRecordAndItsText(t *testing.T) {
	record := &pb.Record{Data: []byte("0123456789")}
	for want, body := range map[string]*Body{
		"0123456789": {Record: record},
		"89ab01c":    {Record: record, Cuts: []uint32{8, 10, 10, 12, 0, 2, 12, 13}, Text: []byte("abc")},
	} {
		if got := body.Bytes(record.GetData()); string(got) != want || !body.isValid() {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, cuts := range [][]uint32{{0}, {2, 1}, {8, 11}, {10, 14}} {
		if (&Body{Record: record, Cuts: cuts, Text: []byte("abc")}).isValid() {
			t.Errorf("the cuts %v passed", cuts)
		}
	}
}

func TestBatchesKeepTheirLimitsAndEveryBody(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var deliveries []Delivery
		var want [][]byte
		for i := range 40 {
			record := &pb.Record{Data: bytes.Repeat([]byte{byte(i)}, 10+random.IntN(MaxRecord-10))}
			for range 1 + random.IntN(3) {
				body := &Body{Record: record, Cuts: []uint32{0, random.Uint32N(10)}}
				for range []int{1, 2, 300}[random.IntN(3)] {
					deliveries, want = append(deliveries, deliveryOf(body)), append(want, body.Bytes(record.GetData()))
				}
			}
		}
		for _, b := range Pack(deliveries) {
			read, err := Read(b)
			if err != nil || proto.Size(b) > MaxBytes || len(read) > MaxRows {
				t.Fatalf("seed %d: a batch of %d bytes and %d deliveries: %v", seed, proto.Size(b), len(read), err)
			}
			for _, d := range read {
				if !bytes.Equal(d.Body.Bytes(d.Body.Record.GetData()), want[0]) {
					t.Fatalf("seed %d: a body changed", seed)
				}
				want = want[1:]
			}
		}
		if len(want) > 0 {
			t.Fatalf("seed %d: %d deliveries are missing", seed, len(want))
		}
	}
}

func TestAFanOutHoldsItsBodyOnce(t *testing.T) {
	body := Whole([]byte("{}"))
	if b := Pack([]Delivery{deliveryOf(body), deliveryOf(body)})[0]; len(b.GetRecords()) != 1 || len(b.GetBodies()) != 1 {
		t.Errorf("%d records and %d bodies", len(b.GetRecords()), len(b.GetBodies()))
	}
}

func FuzzRead(f *testing.F) {
	body := &Body{Record: &pb.Record{Data: []byte("record")}, Cuts: []uint32{1, 3, 6, 8}, Text: []byte("text")}
	seed, err := proto.Marshal(Pack([]Delivery{deliveryOf(body)})[0])
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var b pb.Batch
		if proto.Unmarshal(data, &b) != nil {
			return
		}
		deliveries, _ := Read(&b)
		for _, d := range deliveries {
			record := d.Body.Record.GetData()
			// What was accepted can be cut.
			if !IsApart(d.Body.Record) && d.Body.Pieces(record) == nil {
				t.Fatal("a body has no pieces")
			}
		}
	})
}
