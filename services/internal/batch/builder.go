package batch

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

const (
	// MaxBytes is how much of a broker's message a batch may fill.
	MaxBytes = 800 << 10
	// MaxRows bounds a batch by the work that it makes: one for each delivery, fact and activity entry. The ids of that
	// many deliveries also fit in a message's header.
	MaxRows = 2048
	// MaxOwnSize is the largest Body.OwnSize. A body past it must be made a record of its own.
	MaxOwnSize = 64 << 10

	// framing is the most that protobuf adds to a member of a list.
	framing = 16
)

// Builder fills one batch. The zero value is empty. It tells records and bodies apart by their pointers.
type Builder struct {
	batch   *pb.Batch
	records map[*pb.Record]uint32
	bodies  map[*Body]uint32
	bytes   int
	rows    int
}

// Add adds a delivery, unless the batch is too full for it. An empty batch takes any.
func (b *Builder) Add(d Delivery) bool { return b.AddWith(d, 0) }

// AddWith is Add for a delivery that so many more bytes will travel beside.
func (b *Builder) AddWith(d Delivery, beside int) bool {
	size := proto.Size(d.Delivery) + beside + framing
	if _, hasBody := b.bodies[d.Body]; !hasBody {
		size += d.Body.OwnSize() + framing + b.sizeToAdd(d.Body.Record)
	}
	if !b.Reserve(size, 1) {
		return false
	}
	b.addDelivery(d)
	return true
}

func (b *Builder) addDelivery(d Delivery) {
	place, hasBody := b.bodies[d.Body]
	if !hasBody {
		place = uint32(len(b.batch.Bodies))
		b.bodies[d.Body] = place
		b.batch.Bodies = append(b.batch.Bodies, &pb.Body{Record: b.addRecord(d.Body.Record), Cuts: d.Body.Cuts, Text: d.Body.Text})
	}
	d.Delivery.Body = place
	b.batch.Deliveries = append(b.batch.Deliveries, d.Delivery)
}

// AddTransaction is Add for a transaction's fact, with its record and any deliveries that must be in the same batch.
// Their bodies name that record.
func (b *Builder) AddTransaction(fact *pb.TransactionFact, record *pb.Record, deliveries ...Delivery) bool {
	size := proto.Size(fact) + framing + b.sizeToAdd(record)
	for _, d := range deliveries {
		size += proto.Size(d.Delivery) + d.Body.OwnSize() + 2*framing
	}
	if !b.Reserve(size, 1+len(fact.GetEntries())+max(len(fact.GetOffers()), len(deliveries))) {
		return false
	}
	fact.Record = b.addRecord(record)
	facts := b.Facts()
	facts.Transactions = append(facts.Transactions, fact)
	for _, d := range deliveries {
		b.addDelivery(d)
	}
	return true
}

// AddBlock adds a block's fact, even to a full batch, since it must go with its transactions. A message has room for that.
func (b *Builder) AddBlock(fact *pb.BlockFact) {
	facts := b.Facts()
	facts.Blocks = append(facts.Blocks, fact)
	b.bytes += proto.Size(fact) + framing
	b.rows++
}

// IsFull reports whether the batch has reached one of its limits.
func (b *Builder) IsFull() bool { return b.bytes >= MaxBytes || b.rows >= MaxRows }

// Facts returns the batch's facts, for the caller to add to.
func (b *Builder) Facts() *pb.Facts {
	b.begin()
	if b.batch.Facts == nil {
		b.batch.Facts = &pb.Facts{}
	}
	return b.batch.Facts
}

// Reserve counts something that will travel with the batch, and reports false if there is no room for it.
func (b *Builder) Reserve(bytes, rows int) bool {
	if b.bytes > 0 && (b.bytes+bytes > MaxBytes || b.rows+rows > MaxRows) {
		return false
	}
	b.begin()
	b.bytes += bytes
	b.rows += rows
	return true
}

// Take returns the batch, or nil if nothing was added, and starts another.
func (b *Builder) Take() *pb.Batch {
	taken := b.batch
	*b = Builder{}
	return taken
}

func (b *Builder) begin() {
	if b.batch == nil {
		*b = Builder{batch: &pb.Batch{}, records: map[*pb.Record]uint32{}, bodies: map[*Body]uint32{}}
	}
}

func (b *Builder) sizeToAdd(record *pb.Record) int {
	if _, has := b.records[record]; has {
		return 0
	}
	return len(record.GetData()) + len(record.GetKey()) + framing
}

func (b *Builder) addRecord(record *pb.Record) uint32 {
	place, has := b.records[record]
	if !has {
		place = uint32(len(b.batch.Records))
		b.records[record] = place
		b.batch.Records = append(b.batch.Records, record)
	}
	return place
}

// Pack puts deliveries into as few batches as hold them, in order.
func Pack(deliveries []Delivery) (batches []*pb.Batch) {
	var b Builder
	for _, d := range deliveries {
		if !b.Add(d) {
			batches = append(batches, b.Take())
			b.Add(d)
		}
	}
	if len(deliveries) > 0 {
		batches = append(batches, b.Take())
	}
	return batches
}
